"""The pack in weights/onh_net, as pip installs it."""

import io
import json
import shutil
from dataclasses import astuple
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import zoo as package
from tests.support import ROOT, imported_by, install, read_csv, read_dataset, save
from zoo.datasets.drawn import draw_eye
from zoo.imaging.drawing import draw_outlines
from zoo.imaging.geometry import Window
from zoo.imaging.photograph import read_photograph

FOLDER = ROOT / "weights" / "onh_net"
PIXELS, _ = draw_eye(200)


@pytest.fixture(scope="module")
def model():
    return package.load(FOLDER)


@pytest.fixture
def installed(shared, monkeypatch):
    site = shared("onh_net", lambda folder: install(FOLDER, folder))
    monkeypatch.syspath_prepend(site)
    return site


def test_it_is_the_default_among_several_packs_and_needs_no_torch(installed, pack):
    install(pack, "site")
    imported = imported_by(
        "predict", save("eye.png", PIXELS), "--out", "out", path=[installed, Path("site").absolute()]
    )
    assert not imported & {"torch", "lightning"}
    (row,) = read_csv("out/measurements.csv")
    assert (row["weights"], row["agreement"], row["status"], row["doubtful"]) == ("onh_net", "3", "ok", "no")
    assert 0 < float(row["vertical_cdr_low"]) < float(row["vertical_cdr"]) < float(row["vertical_cdr_high"]) < 1


def test_fewer_experts_mark_more_and_the_range_stays(model):
    results = [model.predict(PIXELS, agreement=level) for level in (1, 2, 3, 4)]
    for wider, narrower in pairwise(results):
        for name in ("disc", "cup"):
            outer, inner = getattr(wider, name), getattr(narrower, name)
            assert inner.sum() < outer.sum() and (inner & ~outer).sum() < 0.01 * inner.sum()
    assert len({result.reason for result in results}) == 1
    with pytest.raises(package.ZooError, match="from 1 to 4, not '4'"):
        model.predict(PIXELS, agreement="4")
    assert results[1].vertical_cdr_range == results[2].vertical_cdr_range == model.predict(PIXELS).vertical_cdr_range


def test_a_pixel_size_that_no_eye_could_have_is_doubted(model):
    plausible = 1.8 / model.predict(PIXELS).measures["disc_height_px"]
    assert not model.predict(PIXELS, pixel_size_mm=plausible).doubtful
    for slip in (0.1, 10):
        result = model.predict(PIXELS, pixel_size_mm=plausible * slip)
        assert result.doubtful and "check the pixel size" in result.reason


def test_the_band_is_drawn_between_the_cups_of_one_and_of_four_experts(model):
    result, widest, narrowest = (model.predict(PIXELS, agreement=level) for level in (3, 1, 4))
    located = model.locator(PIXELS).circle
    window = Window.around(max(located, result.masks.circle(), key=lambda circle: circle.diameter), 1.8)
    plain = draw_outlines(window.cut(PIXELS, 384, to_show=True), window, result.masks)
    bluer = result.picture[..., 2].astype(int) - plain[..., 2] > 15
    band = window.cut((widest.cup & ~narrowest.cup).astype(np.float32), 384) > 0.5
    around = window.cut((narrowest.disc | ~widest.disc).astype(np.float32), 384) > 0.5  # all but the disc's own band
    assert bluer[band].mean() > 0.7  # The outline itself covers the rest.
    assert bluer[around & ~band].mean() < 0.01


def test_another_level_is_measured_anew_and_never_mixed_into_one_table(zoo, installed, pack, page):
    save("in/a.png", PIXELS)
    save("in/b.png", PIXELS[:, ::-1])
    zoo("predict", "in", "--out", "out")
    before = read_csv("out/measurements.csv")[0]
    assert "another agreement level" in zoo("predict", "in/a.png", "--agreement", 1, "--out", "out", status=2).err
    zoo("predict", "in", "--agreement", 1, "--out", "out")
    after = read_csv("out/measurements.csv")[0]
    assert (after["agreement"], float(after["vertical_cdr"]) > float(before["vertical_cdr"])) == ("1", True)
    assert read_csv("out/measurements-earlier-1.csv")[0] == before
    assert "agreement: 1" in Path("out/masks/masks.yaml").read_text()
    page.goto(Path("out/report.html").absolute().as_uri())
    page.click("summary")
    assert page.locator(".range").count() == 2 and page.locator("#band").is_visible()
    assert (
        "cannot give agreement 4"
        in zoo("predict", "in", "--weights", pack, "--agreement", 4, "--out", "o", status=2).err
    )


def test_it_is_scored_at_the_level_of_the_references(zoo, installed, own_eyes):
    flags = ["--data.root", own_eyes, "--data.test_masks", own_eyes / "masks", "--data.test_agreement", 2, "--json"]
    scores = json.loads(zoo("test", "onh_net", *flags).out)
    assert (scores["agreement"], scores["disc_f1"] > 0.9) == (2, True)


def test_a_fine_tune_keeps_the_levels_but_claims_no_range(zoo, installed, eyes):
    budget = ["--trainer.max_epochs=1", "--model.lr=1e-5", "--wandb.mode=disabled"]
    zoo("fit", "--finetune", "onh_net", "--data.root", eyes, *budget, "--out", "tuned")
    provenance = package.create_model("onh_net", pretrained="tuned").provenance
    assert (provenance.levels, provenance.cdr_margin) == ([1, 2, 3, 4], None)
    assert list(provenance.sources) == [*package.load("onh_net").pack.provenance.sources, "own data"]


def test_results_keep_the_previous_pack_until_other_weights_are_named(zoo, installed):
    previous = ROOT / "weights/onh_net_2"
    zoo("predict", save("in/a.png", PIXELS), "--weights", shutil.copytree(previous, "pack"), "--out", "out")
    shutil.rmtree("pack")
    (before,) = read_csv("out/measurements.csv")
    zoo("predict", save("in/b.png", PIXELS[:, ::-1]).parent, "--out", "out")
    first, second = read_csv("out/measurements.csv")
    assert first == before and second["weights_id"] == before["weights_id"]
    zoo("predict", "in", "--weights", "onh_net", "--out", "out")
    assert before["weights_id"] not in {row["weights_id"] for row in read_csv("out/measurements.csv")}


def test_the_previous_pack_builds_its_network_in_torch():
    previous, images = ROOT / "weights/onh_net_2", np.float32([PIXELS[:192, :192].transpose(2, 0, 1) / 255])
    network = package.create_model("onh_net", pretrained=previous).eval()
    assert np.abs(network.infer(images) - package.load(previous).network(images)).mean() < 0.01


@pytest.mark.parametrize(
    "degrade",
    [
        lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 6),
        lambda pixels: np.uint8(0.07 * pixels + 0.93 * pixels[300:340, 300:340].mean((0, 1))),
        lambda pixels: pixels // 20,
    ],
    ids=["blurred", "hazy", "dark"],
)
def test_a_degraded_photograph_is_flagged_as_poorly_gradable(model, degrade):
    clear = model.predict(PIXELS)
    degraded = model.predict(degrade(PIXELS), disc_at=astuple(clear.masks.circle()))
    assert degraded.gradability < 0.5 < clear.gradability
    assert "low_gradability" in degraded.flags and "low_gradability" not in clear.flags
    assert model.predict(PIXELS, profile="papila").gradability == clear.gradability


def test_the_default_range_contains_every_shipped_profile(model):
    low, high = model.predict(PIXELS).vertical_cdr_range
    results = [model.predict(PIXELS, profile=name) for name in model.pack.manifest.profiles.weights]
    assert np.allclose([result.vertical_cdr_range for result in results], (low, high), atol=0.012)
    assert np.ptp([result.vertical_cdr for result in results]) > 0.03


def test_its_size_and_card(model):
    assert sum(path.stat().st_size for path in model.pack.folder.iterdir()) < 10e6
    card = (model.pack.folder / "README.md").read_text()
    assert "not for commercial use" in card and "On data sets left out" in card


def test_it_has_learnt_from_no_test_image_and_outlines_real_eyes(model, real_data):
    from zoo.files.hashing import short_hash
    from zoo.scoring.scores import score

    dataset = read_dataset(str(real_data / "Drishti-GS1_files"))
    assert not {short_hash(sample.image) for sample in dataset.test} & set(model.pack.provenance.image_hashes)
    scores = [
        score(model.predict(sample.image, profile="drishti-gs1").masks, sample.read_masks(3))
        for sample in dataset.train[:10]
    ]
    assert np.mean([row["disc_f1"] for row in scores]) > 0.975 and np.mean([row["cup_f1"] for row in scores]) > 0.92


def test_the_cdr_hardly_moves_when_a_photograph_is_changed(model, real_data):
    def cdrs(path):
        pixels = read_photograph(path).pixels
        Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=70)
        versions = (
            pixels,
            pixels[:, ::-1],
            Image.fromarray(pixels).reduce(2),
            np.uint8(pixels * 0.7),
            Image.open(jpeg),
        )
        return [model.predict(version).vertical_cdr for version in versions]

    table = np.array([cdrs(path) for path in sorted(real_data.glob("photographs/*/*"))])
    assert (np.abs(table[:, 1:] - table[:, :1]).mean(0) <= 0.02).all()
