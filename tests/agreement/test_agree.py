import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support import read_csv, run_zoo, save
from zoo.agreement.statistics import agreement, range_ends
from zoo.datasets.generated import write_eyes


@pytest.fixture
def cdrs(shared, pack):
    """The model's CDRs for 24 eyes in cohort/images, whose results are in out/."""

    def build(folder):
        write_eyes(folder / "cohort", range(220, 244), 400)
        run_zoo("predict", folder / "cohort/images", "--weights", pack, "--out", folder / "out")

    shutil.copytree(shared("cohort", build), ".", dirs_exist_ok=True)
    return {Path(row["image"]).name: float(row["vertical_cdr"]) for row in read_csv("out/measurements.csv")}


def write_reference(cdrs, shift=0.05):
    noise = np.random.default_rng(0).normal(shift, 0.03, len(cdrs))
    theirs = {name: round(min(1, cdr + own), 2) for (name, cdr), own in zip(cdrs.items(), noise, strict=True)}
    lines = "".join(f"{Path(name).stem};{cdr};ok\r\n".replace(".", ",") for name, cdr in theirs.items())
    Path("grader.csv").write_text(f"Grading, März\r\n\r\nFile name;Vertical CDR;Notes\r\n{lines}", encoding="cp1252")
    return theirs


@pytest.mark.parametrize(("count", "bias"), [(5, 0.05), (60, 0.05), (200, 0)])
def test_the_icc_and_its_interval_are_pingouins(count, bias):
    import pandas
    import pingouin

    random = np.random.default_rng(count)
    theirs = random.uniform(0.2, 0.8, count)
    ours = theirs + random.normal(bias, 0.06, count)
    long = pandas.DataFrame({"eye": [*range(count)] * 2, "side": [0] * count + [1] * count, "cdr": [*ours, *theirs]})
    expected = pingouin.intraclass_corr(long, "eye", "side", "cdr").iloc[1]  # two-way, absolute, single
    found = agreement(ours, theirs, range(count))
    assert found.icc == pytest.approx(expected["ICC"])
    if not bias:  # With one, pingouin's interval also allows for other graders than these two.
        assert found.icc_interval == pytest.approx(list(expected.iloc[-1]), abs=0.012)
    differences = pandas.Series(ours - theirs)
    assert [found.lower, found.upper] == pytest.approx(differences.mean() + differences.std() * np.array([-1.96, 1.96]))


def test_a_patients_second_photograph_makes_no_interval_narrower():
    random = np.random.default_rng(0)
    theirs = random.uniform(0.2, 0.8, 60)
    ours = theirs + random.normal(0, 0.08, 60)
    once, twice = agreement(ours, theirs, range(60)), agreement(np.tile(ours, 2), np.tile(theirs, 2), [*range(60)] * 2)
    assert np.diff(twice.bias_interval) == pytest.approx(np.diff(once.bias_interval), rel=0.1)
    assert np.diff(twice.icc_interval) == pytest.approx(np.diff(once.icc_interval), rel=0.3)


def test_values_that_are_all_the_same_have_no_icc():
    assert agreement(np.full(4, 0.5), np.full(4, 0.5), range(4)).icc is None


def test_a_range_from_twenty_references_holds_four_new_ones_in_five():
    random = np.random.default_rng(0)
    ends = np.array([range_ends(random.normal(0.03, 0.08, 20), range(20))[:2] for _ in range(300)])
    new = random.normal(0.03, 0.08, (300, 100))
    assert ((ends[:, :1] <= new) & (new <= ends[:, 1:])).mean() == pytest.approx(0.81, abs=0.02)


def test_a_spreadsheet_gives_statistics_figures_and_a_methods_text(zoo, cdrs):
    theirs = write_reference(cdrs)
    Path("grader.csv").write_text(
        Path("grader.csv").read_text("cp1252").replace(f"220;{theirs['eye_220.png']}".replace(".", ","), "220;n/a")
        + "lost;0,5;\n"
    )
    result = zoo("agree", "out", "grader.csv", "--json", "--out", "paper")
    found, differences = (
        json.loads(result.out)["vertical_cdr"],
        np.array([cdrs[name] - theirs[name] for name in cdrs][1:]),
    )
    spread = 1.96 * differences.std(ddof=1)
    expected = [23, 1, differences.mean(), differences.mean() - spread, differences.mean() + spread]
    assert [found[key] for key in ("n", "left_out", "bias", "lower", "upper")] == pytest.approx(expected, abs=1e-5)
    assert "'lost' (line 28)" in result.err
    methods = Path("paper/methods.md").read_text()
    assert all(
        part in methods
        for part in (
            "in 24 photographs",
            "the 23 photographs",
            "1 more",
            f"{found['icc']:.2f}",
            "tiny",
            "own data",
        )
    )
    assert Image.open("paper/vertical_cdr.png").width == 2100 and Path(
        "paper/vertical_cdr.pdf"
    ).read_bytes().startswith(b"%PDF")
    Path("paper/methods.md").write_text("my own words")
    assert "methods-edited-1.md" in zoo("agree", "out", "grader.csv", "--out", "paper").out


def test_a_folder_of_masks_gives_every_measure(zoo, cdrs):
    found = json.loads(zoo("agree", "out", "cohort/masks", "--json").out)
    scored = json.loads(zoo("score", "out/masks", "cohort/masks", "--json").out)
    assert found["vertical_cdr"]["mean_absolute_error"] == pytest.approx(scored["vertical_cdr_error"])
    assert found["disc_area_px2"]["icc"] > 0.7 and found["rim_superior_mean_share"]["n"] == 24
    write_reference(cdrs)
    zoo("agree", "out", "grader.csv")
    assert [path.name for path in Path("out/agreement").glob("*.pdf")] == ["vertical_cdr.pdf"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,CDR\neye_220,0.5", "needs a column 'vertical_cdr'"),
        ("image,vcdr\neye_220,55", "eye_220.png is '55', and not a ratio"),
        ("image,vcdr\neye_220,0.5-0.6", "is '0.5-0.6'"),
        ("image,vcdr\neye_220,0.5\neye_221,50%", "fewer than 3"),
    ],
)
def test_an_unclear_reference_is_refused(zoo, cdrs, text, message):
    Path("grader.csv").write_text(text)
    assert message in zoo("agree", "out", "grader.csv", status=2).err


def test_photographs_that_the_weights_have_learnt_from_calibrate_nothing(zoo, predict, eyes):
    write_eyes(Path("new"), range(220, 230), 400)
    rows = predict("new/images", eyes / "images")  # The weights have learnt from most of these eleven.
    assert len(rows) == 21 and "give no range" in predict.printed.out
    write_reference({Path(name).name: 0.5 for name in rows})
    assert "needs 20 photographs" in zoo("agree", "out", "grader.csv", "--calibrate", status=2).err
    assert "The weights had been trained on" in zoo("agree", "out", "grader.csv").out
    assert "higher than on new ones" in Path("out/agreement/methods.md").read_text()


def test_a_resized_copy_of_a_training_photograph_is_known(zoo, predict, eyes):
    for path in (eyes / "images").iterdir():
        save(f"in/{path.stem}.jpg", Image.open(path).resize((448, 448)), quality=95)
    write_eyes(Path("new"), range(220, 224), 400)
    write_reference({Path(name).name: 0.5 for name in predict("in", "new/images")})
    assert 6 <= json.loads(zoo("agree", "out", "grader.csv", "--json").out)["seen_in_training"] <= 9  # It learnt 9.


def test_a_calibrated_range_holds_her_references(zoo, cdrs, predict):
    theirs = write_reference(cdrs)
    assert "not used to set it, it contained" in zoo("agree", "out", "grader.csv", "--calibrate").out
    rows = predict(save("later.png", np.fliplr(Image.open("cohort/images/eye_220.png"))))
    ranges = {
        Path(name).name: (float(row["vertical_cdr_low"]), float(row["vertical_cdr_high"])) for name, row in rows.items()
    }
    assert 0.8 <= np.mean([ranges[name][0] - 1e-6 <= cdr <= ranges[name][1] + 1e-6 for name, cdr in theirs.items()]) < 1
    assert ranges["later.png"][1] - float(rows["later.png"]["vertical_cdr"]) > 0.06


def test_patients_get_a_row_for_each_visit_with_both_eyes(cdrs, predict):
    names = list(cdrs)
    rows = [
        *(("007", "1", "R", "=1+1"), ("7", "1", "R", "=1+1"), ("7", "1", "R", "=1+1"), ("7", "1", "L", "=1+1")),
        *(("7", "2", "L", "21,5"), ("8", "1", "R", "14")),
    ]
    lines = "".join(f"{name};{';'.join(row)};x\n" for name, row in zip(names, rows, strict=False))
    Path("table.csv").write_text(f"image;patient;Visit;eye;IOP;status\n{lines}")
    measured = list(
        predict(*(f"cohort/images/{name}" for name in names[:6]), "--metadata", "table.csv", out="six").values()
    )
    assert [measured[4][key] for key in ("Visit", "IOP", "table_status", "status")] == ["2", "21,5", "x", "ok"]
    first, second, other = read_csv("six/patients.csv")
    unflagged = [row for row in measured[:3] if row["doubtful"] == "no"] or measured[:3]
    right = np.median([float(row["vertical_cdr"]) for row in unflagged])
    assert float(first["vertical_cdr_asymmetry"]) == pytest.approx(abs(right - cdrs[names[3]]), abs=1e-5)
    assert (first["photographs"], first["IOP"], first["right_images"].count(";") + 1) == ("4", "'=1+1", len(unflagged))
    assert (second["visit"], second["vertical_cdr_asymmetry"], other["patient"]) == ("2", "", "8")
