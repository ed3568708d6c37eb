import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

from tests.support import ROOT, imported_by, read_csv
from zoo.files.tables import write_rows
from zoo.reports.comparison.entries import read_entries
from zoo.reports.comparison.plots import draw_all
from zoo.runs.folder import Run
from zoo.scoring.scores import ImageScores
from zoo.scoring.summary import summarise

HARD = np.linspace(0.6, 0.9, 20)  # Images differ far more than models do.
DRISHTI = {"name": "Drishti-GS1", "shared_name": "Drishti-GS1", "agreement": 3, "graders": 4}
WOBBLE = np.resize([0.02, -0.02], 20)


@pytest.fixture
def scored(trained_run):
    """Copies of a real run, with the cup scores, settings and summary that a test needs."""

    def make(folder, cups, first=0, label="val", seen=False, eyes=1, summary=(), data_set=(), **settings):
        run = Run(Path(shutil.copytree(trained_run, folder, ignore=shutil.ignore_patterns("checkpoints"))))
        config, real = yaml.safe_load(run.config.read_text()), run.rows("val")[0]
        for key, value in settings.items():
            config[key] = config[key] | value if isinstance(value, dict) else value
        run.config.write_text(yaml.safe_dump(config))
        stored = run.read().evaluations["val"]
        data = replace(stored.sets[0], **dict(data_set))
        rows = [
            replace(
                real,
                image=f"{n}.png",
                reference_hash=f"h{n}",
                group=f"p{n // eyes}",
                data=data.name,
                cup_f1=cup,
                seen_in_training=seen,
            )
            for n, cup in enumerate(cups, first)
        ]
        write_rows(run.per_image(label), ImageScores, rows)
        changes = vars(summarise(rows)) | {"split": label, "sets": [data], "data": [data.name]} | dict(summary)
        run.update(evaluations={label: replace(stored, **changes)})
        return run

    return make


def board(folder="comparison"):
    return {row["name"]: row for row in read_csv(f"{folder}/leaderboard.csv")}


def test_pairing_tells_a_small_steady_gain_from_noise(zoo, scored):
    for name, cups in (("base", HARD), ("steady", HARD + 0.01 + WOBBLE / 10), ("noisy", HARD + 0.002 + WOBBLE)):
        scored(name, cups, model={"lr": len(name) + (name == "noisy") / 2}, wandb={"group": name})
    out = zoo("compare", "steady", "noisy", "base", "--baseline", "base").out
    rows = board()
    assert [(name, row["rank"]) for name, row in rows.items()] == [("steady", "1"), ("noisy", "2"), ("base", "3")]
    assert float(rows["steady"]["cup_f1_low"]) < float(rows["base"]["cup_f1"])  # Unpaired, it would look like noise.
    assert float(rows["steady"]["cup_f1_difference"]) == pytest.approx(0.01, abs=1e-5)
    assert float(rows["steady"]["cup_f1_difference_low"]) > 0 > float(rows["noisy"]["cup_f1_difference_low"])
    assert (out.count(") better"), out.count(") worse")) == (1, 0)
    assert "| steady" in Path("comparison/leaderboard.md").read_text()


def test_folds_and_seeds_make_one_row_in_which_each_image_counts_once(zoo, scored):
    scored("runs/a", [0.8] * 10)
    scored("runs/b", [0.6] * 10, seed_everything=1)
    scored("runs/deeper/c", [0.9] * 10, first=10, data={"fold": 1})
    zoo("compare", "runs", "runs/a")
    (row,) = board().values()
    assert (row["runs"], row["images"], float(row["cup_f1"])) == ("3", "20", pytest.approx(0.8))
    assert float(row["cup_f1_std_of_runs"]) == pytest.approx(np.std([0.8, 0.6, 0.9], ddof=1), abs=1e-5)


def test_a_second_training_of_the_same_fold_and_seed_gets_its_own_row(zoo, scored):
    scored("runs/a", HARD)
    scored("runs/b", HARD + 0.01, summary={"weights_sha256": "other"})
    zoo("compare", "runs")
    assert set(board()) == {"tiny_net", "tiny_net repeat=2"}


def test_folds_that_were_each_fine_tuned_from_their_own_make_one_row(zoo, scored):
    for fold in (0, 1):
        start = scored(f"first{fold}", HARD, first=20 * fold, data={"fold": fold})
        scored(f"tuned{fold}", HARD, first=20 * fold, data={"fold": fold}, finetune=str(start.folder.absolute()))
    zoo("compare", "first0", "first1", "tuned0", "tuned1")
    assert [(row["runs"], row["board"]) for row in board().values()] == [("2", "1")] * 2


@pytest.mark.parametrize("other", [{"first": 1}, {"data_set": {"agreement": 4}}, {"summary": {"crops": "reference"}}])
def test_unlike_scores_are_not_ranked_together(zoo, scored, other):
    scored("a", HARD, model={"lr": 0.1})
    scored("b", HARD, model={"lr": 0.2}, **other)
    assert "separate boards" in zoo("compare", "a", "b").out
    assert {name: (row["board"], row["rank"], row["cup_f1_difference"]) for name, row in board().items()} == {
        "tiny_net lr=0.1": ("1", "1", ""),
        "tiny_net lr=0.2": ("2", "1", ""),
    }


def test_a_model_that_has_learnt_from_the_images_gets_no_rank(zoo, scored):
    scored("fair", HARD, model={"lr": 0.1})
    scored("leaky", HARD + 0.1, seen=True, model={"lr": 0.2})
    out = zoo("compare", "fair", "leaky").out
    assert "has learnt from 20 of these images" in out and ") better" not in out
    assert [row["rank"] for row in board().values()] == ["1", ""]


def test_published_figures_stand_beside_the_drishti_test_alone(zoo, scored):
    scored("val", [0.9] * 51, data_set=DRISHTI)
    scored("test", [0.9] * 51, label="test", data_set=DRISHTI)
    assert "GL-Net (published)" not in zoo("compare", "val", "--published").out
    assert "GL-Net (published)" in zoo("compare", "test", "--published").out
    assert [board()["GL-Net"][key] for key in ("kind", "rank", "cup_f1")] == ["published", "", "0.905"]
    assert "deepdraw U-Net" not in board()  # Its figures are at another agreement level.


def test_the_row_for_posal_is_what_its_predictions_score(zoo, real_data):
    folders = (real_data / "posal-predictions", real_data / "drishti-test-unanimous" / "masks")
    measured = json.loads(zoo("score", *folders, "--json").out)
    published = yaml.safe_load((ROOT / "zoo/reports/comparison/published.yaml").read_text())
    (scores,) = (row["scores"] for row in published if (row["name"], row["agreement"]) == ("pOSAL", 4))
    assert scores == pytest.approx({key: measured[key] for key in scores}, rel=0.01)


def test_the_page_shows_plots_and_worst_cases_and_keeps_names_as_text(zoo, scored, page):
    name = "=<script>alert(1)</script> $x^$ | b"
    scored("a", HARD, model={"lr": 0.1}, wandb={"group": name})
    scored("b", HARD - 0.1, model={"lr": 0.2})
    zoo("compare", "a", "b")
    page.goto(Path(shutil.move("comparison/comparison.html", "alone.html")).absolute().as_uri())
    assert page.locator("table.figures td").nth(1).text_content() == name
    assert page.locator(".cases tr > th:first-child").all_text_contents() == ["image", *(f"{n}.png" for n in range(6))]
    widths = page.evaluate("Promise.all([...document.images].map(i => i.decode().then(() => i.naturalWidth)))")
    assert widths[3:] == [256] * 18 and min(widths[:3]) > 400
    assert page.locator(".worst b").first.text_content() == "0.png" and "also called Dice" in page.text_content(
        "#scores"
    )
    assert f"{name} has the highest cup F1" in page.text_content(".result")
    page.locator(".worst .picture").first.click()
    assert page.locator(".worst img").first.bounding_box()["height"] > 600
    assert r"\textless{}/script\textgreater{} \$x\textasciicircum{}\$" in Path("comparison/leaderboard.tex").read_text()
    assert f"'{name}" in board()
    assert "<script>" not in Path("comparison/leaderboard.md").read_text()


def test_unfinished_runs_are_named_and_no_file_of_a_user_is_lost(zoo, scored):
    scored("done", HARD)
    scored("going", HARD).update(finished=False)
    assert "going has not finished" in zoo("compare", "done", "going").out
    Path("comparison/leaderboard.csv").write_text("my notes")
    zoo("compare", "done")
    assert Path("comparison/leaderboard-edited-1.csv").read_text() == "my notes"
    Path("leaderboard.md").write_text("mine")
    assert "never overwritten" in zoo("compare", "done", "--out", ".", status=2).err
    assert "no scores" in zoo("compare", "going", status=2).err
    assert "not among" in zoo("compare", "done", "--baseline", "other", status=2).err
    Path("done/val_per_image.csv").write_text("index;image\n0;a,b,c\n")
    assert "val_per_image.csv" in zoo("compare", "done", status=2).err


def test_a_real_run_shows_its_own_scores_without_torch(trained_run):
    assert "torch" not in imported_by("compare", trained_run)
    stored, (row,) = Run(trained_run).read(), board().values()
    assert float(row["cup_f1"]) == pytest.approx(stored.evaluations["val"].cup_f1, abs=1e-5)
    assert (int(row["parameters"]), float(row["prediction_seconds"]) > 0) == (stored.parameters, True)


def test_a_pack_is_compared_with_a_run_on_the_same_images(zoo, trained_run, pack, eyes, with_plugin):
    zoo("test", pack, "--split", "val", "--data.root", eyes, "--out", "before")
    zoo("compare", "before", trained_run)
    rows = board()
    assert {name: row["board"] for name, row in rows.items()} == {"pack": "1", "tiny_net": "1"}
    assert rows["tiny_net"]["baseline"] == "pack"
    assert float(rows["tiny_net"]["cup_f1_difference"]) == pytest.approx(0, abs=0.003)


def test_twenty_images_of_ten_patients_are_too_few_to_call_a_difference(zoo, scored):
    for name, cups in (("a", HARD), ("b", HARD + 0.01 + WOBBLE / 10)):
        scored(name, cups, eyes=2, model={"lr": cups[0].item()})
    out = zoo("compare", "a", "b").out
    assert ") better" not in out and "at least 20 patients" in out


def test_test_and_compare_give_the_same_interval_and_name_their_own_hardware(zoo, trained_run, eyes, with_plugin):
    shutil.copytree(trained_run, "run")
    Path("table.csv").write_text("image,patient\n" + "".join(f"eye_{100 + n},{n // 2}\n" for n in range(11)))
    Run(Path("run")).update(hardware="a GPU far away")
    tested = json.loads(zoo("test", "run", "--data.root", eyes, "--data.metadata=table.csv", "--json").out)
    zoo("compare", "run", "--split=test")
    (row,) = board().values()
    assert tested["spread"]["cup_f1"]["groups"] == 6
    assert [float(row["cup_f1_low"]), float(row["cup_f1_high"])] == np.round(
        tested["spread"]["cup_f1"]["interval"], 6
    ).tolist()
    assert row["hardware"] == "a GPU far away" and "CPU" in row["prediction_hardware"]


def test_a_bland_altman_plot_leaves_out_what_was_not_measured(scored):
    run = scored("a", HARD)
    rows = [replace(row, vertical_cdr=0.52, reference_cdr=0.5) for row in run.rows("val")]
    rows[0] = replace(rows[0], vertical_cdr=0.0, failed=True, vertical_cdr_bias=None)
    write_rows(run.per_image("val"), ImageScores, rows)
    *_, plot = draw_all(read_entries([run], None)[0]).values()
    assert b"bias +0.020, limits +0.020 to +0.020" in plot and b"without 1 that" in plot
