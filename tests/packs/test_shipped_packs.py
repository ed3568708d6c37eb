"""The packs in weights/ that have learnt from Drishti-GS alone, as pip installs them."""

import re
from pathlib import Path

import pytest

from tests.support import ROOT, install, read_csv, save
from zoo import FundusDataModule, load
from zoo.datasets.drawn import draw_eye
from zoo.files.hashing import short_hash
from zoo.scoring.scores import KEYS, ImageScores, score
from zoo.scoring.summary import summarise

WEIGHTS = ROOT / "weights"


@pytest.fixture(params=["gl_net", "m_net", "patch_cnn", "stack_u_net", "unet_baseline"])
def name(request, shared, monkeypatch):
    monkeypatch.syspath_prepend(shared(request.param, lambda folder: install(WEIGHTS / request.param, folder)))
    return request.param


def test_it_predicts_by_name(zoo, name):
    zoo("predict", save("eye.png", draw_eye(200)[0]), "--weights", name, "--out", "out")
    (row,) = read_csv("out/measurements.csv")
    assert (row["weights"], row["agreement"], row["status"]) == (name, "3", "ok")


def test_it_reproduces_the_validation_scores_on_its_card(name, real_data):
    model, data = load(name), FundusDataModule(str(real_data / "Drishti-GS1_files"))
    assert not model.pack.folder.is_relative_to(WEIGHTS)
    assert set(model.pack.provenance.image_hashes) == {short_hash(c.sample.image) for c in data.samples("train")}
    rows = [ImageScores(**score(model.predict(c.sample.image).masks, c.reference(3))) for c in data.samples("val")]
    card, measured = (model.pack.folder / "README.md").read_text(), summarise(rows)
    assert "Validation on Drishti-GS1: 10 images, 0 failed, agreement 3 of 4, end to end" in card
    for key in KEYS:
        stated = float(re.search(rf"\| {key} +\| (\S+)", card)[1])
        assert measured[key] == pytest.approx(stated, abs=0.1 if key.endswith(("ble", "assd", "hd95")) else 0.002)


def test_the_packs_stay_within_what_git_should_hold():
    sizes = [sum(file.stat().st_size for file in Path(pack).glob("zoo_weights_*/*.*")) for pack in WEIGHTS.iterdir()]
    assert len(sizes) >= 7 and max(sizes) < 50e6 and sum(sizes) < 125e6
