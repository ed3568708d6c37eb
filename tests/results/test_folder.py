"""A measurement stays until the user removes it, and so does whatever she has made or changed."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from tests.support import ROOT, read_csv, save
from zoo.datasets.drawn import draw_eye

EYES = [draw_eye(seed, 400)[0] for seed in (200, 201)]
OTHER_WEIGHTS = ROOT / "weights" / "unet_baseline"


def pictures():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.suffix in (".png", ".jpg")}


@pytest.mark.parametrize("second_name", ["tuesday.png", "monday.png"])
def test_an_inbox_that_is_emptied_each_day(predict, measured, second_name, monkeypatch):
    save("in/monday.png", EYES[0])
    first, kept = predict()["in/monday.png"], pictures()
    shutil.move("in", "archive")
    save(f"in/{second_name}", EYES[1])
    for module in ("job", "measuring"):
        monkeypatch.setattr(f"zoo.results.{module}.__version__", "9.9")
    predict()
    old, new = read_csv("out/measurements.csv")
    assert old == first and new["vertical_cdr"] != old["vertical_cdr"] and new["mask"] != old["mask"]
    assert kept.items() <= pictures().items()
    predict("archive", "in")
    assert [row["image"] for row in read_csv("out/measurements.csv")] == ["archive/monday.png", f"in/{second_name}"]
    assert len(measured) == 2


@pytest.mark.parametrize("keeps_our_comment", [True, False])
def test_a_corrected_mask_is_never_touched_and_blocks_nothing(zoo, predict, keeps_our_comment):
    save("in/a.png", EYES[0])
    predict()
    mask, notes = Image.open("out/masks/a.png"), PngImagePlugin.PngInfo()
    notes.add_text("comment", mask.info["comment"] if keeps_our_comment else "")
    corrected = save("out/masks/a.png", np.roll(mask, 3, 0), pnginfo=notes).read_bytes()
    own = save("out/masks/b.png", np.zeros((9, 9), np.uint8)).read_bytes()
    save("in/b.png", EYES[1])
    assert predict()["in/b.png"]["mask"] == "masks/b.png.png"
    Path("table.csv").write_text("image,eye\na,L\n")
    for rows in (predict("in", "--metadata", "table.csv"), predict(".", weights=OTHER_WEIGHTS)):
        assert (len(rows), rows["in/a.png"]["mask"], rows["in/a.png"]["review"]) == (2, "masks/a.png", "corrected")
    zoo("remove", "out", "in/a.png", "in/b.png")
    assert [path.read_bytes() for path in sorted(Path("out/masks").glob("*.png"))] == [corrected, own]


def test_other_weights_move_the_earlier_results_into_the_history(predict):
    save("in/a.png", EYES[0])
    first, kept = predict(), pictures()
    assert predict(weights=OTHER_WEIGHTS)["in/a.png"]["mask"] == "masks/a.png"
    assert read_csv("out/measurements-earlier-1.csv") == list(first.values())
    assert all(Path("out/earlier-1", path.relative_to("out")).read_bytes() == own for path, own in kept.items())
    Path("in/a.png").unlink()
    save("in/b.png", EYES[1])
    predict(status=2)
    assert "other weights" in predict.printed.err and len(read_csv("out/measurements.csv")) == 1


def test_a_photograph_that_is_damaged_later_keeps_its_measurement(predict):
    save("in/a.png", EYES[0])
    first = predict()["in/a.png"]
    for _ in range(2):
        Path("in/a.png").write_bytes(b"cut short")
        predict(status=1)
    assert [row["status"] for row in read_csv("out/measurements.csv")] == ["ok", "unreadable"]
    save("in/a.png", EYES[0])
    predict()
    assert read_csv("out/measurements.csv")[0] == first


def test_removing_takes_a_known_row_or_nothing(zoo, predict):
    save("in/a.png", EYES[0])
    predict()
    assert "no row for nobody.png" in zoo("remove", "out", "in/a.png", "nobody.png", status=2).err
    assert "no results folder" in zoo("remove", "in", "a.png", status=2).err
    zoo("remove", "out", Path("in/a.png").absolute())
    assert not read_csv("out/measurements.csv") and not pictures()
    assert "a.png" not in Path("out/.journal.jsonl").read_text() + Path("out/report.html").read_text()
