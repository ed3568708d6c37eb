"""Files that a release wrote must open, whole, for ever.

Commit 00911c1 wrote released/0.2.0.zip. Commit 0894695 wrote released/0.3.0.zip, which omits only *_overlays.png.
Both ran in ORIGINAL_DIRECTORY, on demo eyes. A script made the reviews of the graders "Ana" and "Ben".
"""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import zoo as package
from tests.support import ROOT, install, read_csv, save
from zoo.api import load_recorded
from zoo.core.contract import Contract
from zoo.datasets.drawn import draw_eye
from zoo.packs.pack import Pack
from zoo.review.session import ReviewSession
from zoo.runs.folder import Run

ORIGINAL_DIRECTORY = "/tmp/released"
RELEASES = ["0.2.0", "0.3.0"]
since_0_3_0 = pytest.mark.parametrize("release", RELEASES[1:], indirect=True)


@pytest.fixture(autouse=True, params=RELEASES)
def release(request, tmp_path, with_plugin):
    shutil.unpack_archive(ROOT / f"tests/released/{request.param}.zip", tmp_path)
    journal = tmp_path / "results/.journal.jsonl"  # As if it had been written here.
    journal.write_text(journal.read_text().replace(ORIGINAL_DIRECTORY, tmp_path.as_posix()))
    return request.param


@pytest.fixture
def same_demo_files(monkeypatch, release):
    """As for a user who has kept her cache. Each version of Pillow may encode the same demo eyes as other bytes."""
    hashes = json.loads((ROOT / f"tests/released/{release}-demo-hashes.json").read_text())
    for name in ("short_hash", "file_hash"):
        monkeypatch.setattr(f"zoo.data.cached_sample.{name}", lambda path: hashes[f"{path.parent.name}/{path.name}"])


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.suffix in (".png", ".jpg")}


def assert_rows_kept(before):
    after = {row["image"]: row for row in read_csv("results/measurements.csv")}
    for old in before:
        assert {key: after[old["image"]][key] for key in old} == old | {"format": "3"}


def read_result_tables():
    """The rows of each CSV file in results/, by its path."""
    return {path: read_csv(path) for path in Path("results").rglob("*.csv")}


def assert_tables_kept(before):
    """A later release may add columns and raise `format`, but keeps every row and value."""
    for path, rows in before.items():
        for old, new in zip(rows, read_csv(path), strict=True):
            assert {key: new[key] for key in old} | {"format": None} == old | {"format": None}, path


def get_first_photograph():
    return read_csv("results/measurements.csv")[0]["image"]


def test_a_run_keeps_its_scores_and_is_tested_packed_and_resumed(zoo, same_demo_files):
    stored = json.loads(Path("run/metrics.json").read_text())
    scores = json.loads(zoo("test", "run", "--json").out)
    assert (scores["times_scored"], scores["cup_f1"]) == (2, pytest.approx(stored["test"]["cup_f1"], abs=0.02))
    now = json.loads(Path("run/metrics.json").read_text())
    assert {key: now[key] for key in stored if key not in ("format", "val", "test")}.items() <= stored.items()
    kept = {key: value for key, value in stored["val"].items() if key != "spread"}
    assert kept.items() <= now["val"].items()
    assert now["val"]["spread"]["cup_f1"]["interval"] == stored["val"]["spread"]["cup_f1"]["interval"]
    zoo("pack", "run", "--out", "again")
    epoch_count = stored["epochs"] + 1
    zoo("fit", "--resume", "run", f"--trainer.max_epochs={epoch_count}")
    assert (Run(Path("run")).read().epochs, len(read_csv("run/history.csv"))) == (epoch_count, epoch_count)
    assert Run(Path("run")).read().evaluations["val"].identity == stored["val"]["identity"]


def test_a_run_on_demo_eyes_resumes_whichever_bytes_they_are_saved_as(zoo):
    validated = [Path(row["image"]).name for row in read_csv("run/val_per_image.csv")]
    Path("run/split.json").write_text(Path("run/split.json").read_text().replace('"hash": "', '"hash": "0'))
    zoo("fit", "--resume", "run", f"--trainer.max_epochs={len(read_csv('run/history.csv')) + 1}")
    assert [Path(row["image"]).name for row in read_csv("run/val_per_image.csv")] == validated


@since_0_3_0
def test_an_interrupted_run_resumes_with_its_callback_state_and_predicts(zoo):
    history = read_csv("interrupted/history.csv")
    before = torch.load("interrupted/checkpoints/last.ckpt", weights_only=True)
    assert (len(history), Run(Path("interrupted")).read().finished) == (7, False)
    # Scores above 1 cannot be improved on, so they are in the final checkpoint only if the state was restored.
    early_stopping = "EarlyStopping{'monitor': 'val/cup_f1', 'mode': 'max'}"
    before["callbacks"][early_stopping]["best_score"] += 1
    before["callbacks"]["Checkpoints"]["best_f1"] += 1
    torch.save(before, "interrupted/checkpoints/last.ckpt")
    zoo("fit", "--resume", "interrupted")
    after, record = torch.load("interrupted/checkpoints/last.ckpt", weights_only=True), Run(Path("interrupted")).read()
    assert (record.finished, record.epochs, record.best_epoch) == (True, 12, 6)
    for old, new in zip(history, read_csv("interrupted/history.csv")[:7], strict=True):
        assert old.items() <= new.items()
    assert before["callbacks"]["Checkpoints"].items() <= after["callbacks"]["Checkpoints"].items()
    assert after["callbacks"][early_stopping]["wait_count"] == before["callbacks"][early_stopping]["wait_count"] + 5
    assert after["averaging_state"]["n_averaged"] == after["optimizer_states"][0]["state"][0]["step"] == 12 * 6
    assert record.evaluations["val"].cup_f1 == pytest.approx(float(history[5]["val/cup_f1"]), abs=0.02)
    assert package.load("interrupted/checkpoints/best.ckpt").predict(get_first_photograph()).status == "ok"


@since_0_3_0
def test_the_wheel_of_a_pack_installs_and_loads_by_name(monkeypatch, tmp_path):
    install(next(Path("pack/dist").glob("*.whl")), "site")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert package.load("tiny").pack.identity[:8] == read_csv("results/measurements.csv")[0]["weights_id"]


def test_a_checkpoint_and_a_pack_predict_and_are_fine_tuned(zoo):
    cdr = float(read_csv("results/measurements.csv")[0]["vertical_cdr"])
    for weights in ("pack", "run/checkpoints/best.ckpt"):
        assert package.load(weights).predict(get_first_photograph()).vertical_cdr == pytest.approx(cdr, abs=0.04)
    zoo("fit", "--finetune", "pack", "--trainer.max_epochs=1", "--wandb.mode=disabled", "--out", "tuned")


def test_a_leaderboard_is_written_anew_with_the_same_figures(zoo, release, same_demo_files):
    before = read_csv("leaderboard/leaderboard.csv")
    zoo("compare", "run", "tested", "--out", "leaderboard")
    after = read_csv("leaderboard/leaderboard.csv")
    keys = ("board", "rank", "images", "cup_f1", "disc_ble", "parameters", "training_seconds")
    for key in keys if release == "0.2.0" else before[0].keys() - {"format"}:
        assert [row[key] for row in after] == [row[key] for row in before]
    assert not list(Path("leaderboard").glob("*edited*"))
    # A new run on the same images stands on the same board.
    zoo("fit", "--model=tiny_net", "--trainer.max_epochs=1", "--wandb.mode=disabled", "--out=new")
    zoo("compare", "run", "new", "--split=val")
    assert [row["board"] for row in read_csv("comparison/leaderboard.csv")] == ["1", "1"]


def test_results_are_reused_and_outlast_their_photographs(predict, release, measured):
    before, pictures = read_csv("results/measurements.csv"), contents("results")
    predict("photographs", "--metadata", "table.csv", out="results", weights="pack")
    assert not measured
    shutil.rmtree("photographs")
    rows = predict(
        save(Path("next", Path(before[0]["image"]).name), draw_eye(600, 400)[0]), out="results", weights="pack"
    )
    assert len(rows) == len(before) + 1 and pictures.items() <= contents("results").items()
    assert_rows_kept(before)
    assert rows[before[0]["image"]]["flags"] == {"0.2.0": "demo_weights unsure", "0.3.0": "eye_conflict"}[release]
    assert not list(Path("results").rglob("*edited*"))


def test_results_know_their_photographs_in_a_new_place(predict, measured):
    shutil.move("photographs", "archive")
    expected = sorted(map(str, Path("archive").iterdir()))
    assert list(predict("archive", out="results", weights="pack")) == expected
    assert not measured


@since_0_3_0
def test_tables_are_rebuilt_with_their_metadata_reviews_and_calibrated_range(zoo):
    before, pictures = read_result_tables(), contents("results")
    for name in ("measurements.csv", "measurements-model.csv", "patients.csv", "reviews/Ana.csv", "reviews/Ben.csv"):
        Path("results", name).unlink()
    zoo("review", "results", "--grader=Ana", "--update")
    assert_tables_kept(before)
    assert contents("results") == pictures and not list(Path("results").rglob("*edited*"))


@since_0_3_0
@pytest.mark.parametrize("grader", ["Ana", "Ben"])
def test_each_grader_opens_her_own_decisions(grader):
    lines = Path(f"results/reviews/{grader}.jsonl").read_text().splitlines()
    decisions = [json.loads(line) for line in lines if line]
    assert {decision["verdict"] for decision in decisions} == {"accepted", "corrected", "rejected"}
    session = ReviewSession(Path("results"), grader, load_recorded)
    for decision in decisions:
        opened = json.loads(json.dumps(session.open(decision["entry"])))
        assert opened["at"] == decision["at"] and "problem" not in opened
        for key in ("verdict", "note", "outlines"):
            assert opened["decision"][key] == decision[key]


@since_0_3_0
def test_the_calibrated_range_applies_to_a_new_photograph(predict):
    stored = json.loads(Path("results/cdr_range.json").read_text())
    row = predict(save("new.jpg", draw_eye(600, 400)[0]), out="results", weights="pack")["new.jpg"]
    offsets = [float(row[f"vertical_cdr_{end}"]) - float(row["vertical_cdr"]) for end in ("low", "high")]
    assert offsets == pytest.approx([stored["below"], stored["above"]], abs=1e-5)


@since_0_3_0
def test_agreement_and_calibration_are_recomputed_with_the_same_values(zoo):
    tables = read_result_tables()
    paths = [Path("results/agreement/agreement.json"), Path("results/cdr_range.json")]
    before = [json.loads(path.read_text()) for path in paths]
    zoo("agree", "results", "grader.csv", "--calibrate")
    for old, path in zip(before, paths, strict=True):
        new = json.loads(path.read_text())
        for key in old.keys() - {"format"}:
            if isinstance(old[key], dict):
                assert {name: new[key][name] for name in old[key]} == {
                    name: pytest.approx(value) for name, value in old[key].items()
                }
            else:
                assert new[key] == pytest.approx(old[key])
    assert_tables_kept(tables)
    assert not list(Path("results").rglob("*edited*"))


@since_0_3_0
def test_other_weights_keep_the_reviews(predict):
    keys = ("review", "reviewed_by", "reviewed_at", "vertical_cdr", "patient", "visit", "iop")
    reviewed = [row for row in read_csv("results/measurements.csv") if row["review"]]
    rows = predict("photographs", out="results")
    assert len(reviewed) == 6
    for old in reviewed:
        assert rows[old["image"]]["weights_id"] != old["weights_id"]
        assert [rows[old["image"]][key] for key in keys] == [old[key] for key in keys]


@pytest.mark.parametrize("release", ["0.2.0"], indirect=True)
def test_other_weights_keep_the_earlier_results_and_a_corrected_mask(predict):
    before, untouched = read_csv("results/measurements.csv"), Path("results/masks/eye_1.png").read_bytes()
    corrected = save("results/masks/eye_0.png", np.roll(Image.open("results/masks/eye_0.png"), 2, 0)).read_bytes()
    predict("photographs", out="results")
    assert [row["vertical_cdr"] for row in read_csv("results/measurements-earlier-1.csv")] == [
        r["vertical_cdr"] for r in before
    ]
    assert Path("results/masks/eye_0.png").read_bytes() == corrected
    assert Path("results/earlier-1/masks/eye_1.png").read_bytes() == untouched


def test_a_new_field_of_the_contract_does_not_make_other_weights_of_a_pack():
    @dataclass(frozen=True)
    class Later(Contract):
        new_field: int = 1

    pack = Pack(Path("pack/zoo_weights_tiny"))
    pack.contract = Later(**vars(pack.contract))
    assert pack.identity[:8] == read_csv("results/measurements.csv")[0]["weights_id"]
