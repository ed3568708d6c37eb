from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.support import ROOT, circle, read_csv, read_dataset, save
from zoo import Contract, FundusDataModule, Masks, load
from zoo.datasets.drawn import draw_clutter, draw_eye
from zoo.imaging.geometry import Circle, Window
from zoo.imaging.photograph import Photograph, read_photograph
from zoo.packs.pack import Pack
from zoo.prediction.flags import Findings, Flag, raise_flags
from zoo.prediction.locator import SHIPPED, Detection, DiscLocator
from zoo.prediction.pipeline import Crop, Segmentation, segment, take_crops
from zoo.prediction.uncertainty import unsureness
from zoo.references.folder import MaskFolder


@pytest.fixture(scope="module")
def locator():
    return DiscLocator()


def finds(locator, pixels, disc):
    detection = locator(pixels)
    return bool(detection and disc[int(detection.circle.y), int(detection.circle.x)])


def test_a_crop_that_clips_the_disc_is_taken_again():
    disc, contract = circle(50), Contract(size=128, structures=("disc",))
    photograph = np.dstack([disc.astype(np.uint8) * 255] * 3)
    crops = take_crops(photograph, contract, Circle(100, 100, 52))
    result = segment(lambda images: images[:, :1], contract, crops, disc.shape, 3)
    assert not result.clipped
    assert (result.masks.disc != disc).sum() < 0.01 * disc.sum()
    assert len(list(crops)) == 1  # The widest crop was never needed.


def test_a_whole_frame_model_gives_no_cup_where_no_disc_was_found():
    assert not list(take_crops(np.ones((64, 64, 3), np.uint8), Contract(view="frame"), None))


def test_the_shipped_locator_is_small_and_has_a_card():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 3e6
    assert "not for commercial use" in (SHIPPED / "README.md").read_text()


def test_the_locator_copes_with_scale_borders_and_crops(locator):
    pixels, masks = draw_eye(300)
    tight = Window.around(masks.circle(), 1.3)
    views = [
        lambda a: np.asarray(Image.fromarray(a).resize((6000, 6000), Image.Resampling.NEAREST)),
        lambda a: np.pad(a, ((900, 100), (50, 1500), (0, 0))[: a.ndim]),
        lambda a: a[:, ::-1].copy(),
        lambda a: tight.cut(a, 500),
        lambda a: a[tight.top :, tight.left :].copy(),
    ]
    for view in views:
        expected, found = Circle.of(view(masks.disc.astype(np.uint8) * 255) > 127), locator(view(pixels)).circle
        assert (found.x, found.y) == pytest.approx((expected.x, expected.y), abs=0.1 * expected.diameter)
        assert found.diameter == pytest.approx(expected.diameter, rel=0.15)


def test_the_locator_finds_no_disc_in_clutter(locator):
    assert not [seed for seed in range(1000, 1060) if locator(draw_clutter(seed))]


def test_the_locator_finds_every_drishti_test_disc(locator, real_data):
    references = MaskFolder(real_data / "drishti-test-unanimous" / "masks")
    images = [sample.image for sample in read_dataset(str(real_data / "Drishti-GS1_files")).test]
    found = [
        finds(locator, read_photograph(image).pixels, references.read(image.stem.lower()).disc) for image in images
    ]
    assert found == [True] * 51


def test_the_locator_finds_the_palm_discs_that_it_has_not_seen(locator, real_data):
    pool = FundusDataModule(real_data / "palm-discs", validate=False).samples("train")
    held_out = [cached for cached in pool if cached.image_hash not in locator.provenance.image_hashes]
    assert len(held_out) >= 5
    found = [finds(locator, read_photograph(c.sample.image).pixels, c.reference(3).disc) for c in held_out]
    assert np.mean(found) >= 0.98


@pytest.mark.parametrize(
    ("spike", "blur", "softness", "expected"),
    [
        (-1, 0.5, 1, []),
        (12, 0.5, 1, ["the outline is far from oval"]),
        (-1, 4, 1, ["the photograph is blurred"]),
        (-1, 0.5, 5, ["the model is unsure of the outline"]),
    ],
)
def test_each_flag_has_its_own_cause(spike, blur, softness, expected):
    pixels, masks = draw_eye(300)
    photograph = cv2.GaussianBlur(Window.around(masks.circle(), 2).cut(pixels, 200), (0, 0), blur)
    disc = circle(50) | circle(spike, x=155)
    maps = {"disc": cv2.GaussianBlur(disc.astype(np.float32), (0, 0), softness)}
    result = Segmentation(Masks(disc), Crop.of(photograph, Window(0, 0, 200), 64), unsureness=unsureness(maps))
    findings = Findings(Photograph(photograph), photograph, Detection(Circle(100, 100, 100), 0.99), result, {}, 1)
    assert list(raise_flags(findings, Pack(ROOT / "weights/onh_net/zoo_weights_onh_net")).values()) == expected


@pytest.fixture(scope="module")
def real_eyes(real_data):
    """Two photographs at 1024 px, of eyes that no shipped weights have learnt from."""
    images = (Image.open(real_data / f"Drishti-GS1_files/Test/Images/drishtiGS_00{number}.jpg") for number in (6, 5))
    return [np.asarray(image.resize((1024, 880), Image.Resampling.LANCZOS)) for image in images]


ODD_PICTURES = {
    Flag.TWO_EYES: lambda eye, other: np.hstack([eye, other]),
    Flag.SIDEWAYS: lambda eye, other: np.rot90(eye),
    Flag.UNUSUAL_COLOURS: lambda eye, other: eye * np.uint8([0, 1, 0]),
    Flag.OVEREXPOSED: lambda eye, other: cv2.convertScaleAbs(eye, alpha=3.5),
}


@pytest.mark.parametrize("flag", ODD_PICTURES)
def test_an_odd_picture_is_flagged(real_eyes, flag):
    model = load(ROOT / "weights/onh_net")
    assert flag in model.predict(ODD_PICTURES[flag](*real_eyes)).flags
    assert not model.predict(real_eyes[0]).flags


def test_light_margins_change_nothing(real_eyes):
    model = load(ROOT / "weights/onh_net")
    screenshot = cv2.copyMakeBorder(real_eyes[0], 120, 80, 400, 100, cv2.BORDER_CONSTANT, value=(210, 210, 215))
    framed, plain = model.locator(screenshot).circle, model.locator(real_eyes[0]).circle
    assert (framed.x - 400, framed.y - 120, framed.diameter) == pytest.approx((plain.x, plain.y, plain.diameter), abs=4)
    # A crop that is moved by a pixel or two moves the CDR by up to 0.025.
    assert model.predict(screenshot).vertical_cdr == pytest.approx(model.predict(real_eyes[0]).vertical_cdr, abs=0.025)


def test_the_picture_tells_the_eye_and_contradicts_a_wrong_table(zoo, real_data):
    right = Image.open(next(real_data.glob("photographs/hrf/*"))).reduce(4)
    if DiscLocator()(np.asarray(right)).circle.x < right.width / 2:  # The disc lies to the side of the nose.
        right = right.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    save("in/right.png", right)
    save("in/left.png", right.transpose(Image.Transpose.FLIP_LEFT_RIGHT))
    save("in/wrong.png", right)
    Path("table.csv").write_text("image,eye\nwrong,L\n")
    zoo("predict", "in", "--metadata", "table.csv", "--weights", ROOT / "weights/onh_net", "--out", "out")
    left, right, wrong = read_csv("out/measurements.csv")
    assert [(row["eye"], row["eye_source"]) for row in (left, right, wrong)] == [
        ("left", "picture"),
        ("right", "picture"),
        ("left", "table"),
    ]
    assert right["rim_nasal_px"] == right["rim_right_px"] and "eye_conflict" not in right["flags"]
    assert "left in the metadata table, but right in the picture" in wrong["reason"]
