"""What must hold for any geometry, convention and pair of masks. The draws are the same in every run."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.support import paint, save
from zoo.imaging.cleanup import to_masks
from zoo.imaging.geometry import Circle, Window
from zoo.imaging.masks import Masks
from zoo.imaging.metadata import Metadata
from zoo.prediction.measurements import measure
from zoo.references.folder import MaskFolder
from zoo.scoring.scores import score, vertical_cdr

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
SHAPE = (240, 300)


def oval(x, y, width, height):
    rows, columns = np.ogrid[: SHAPE[0], : SHAPE[1]]
    return np.hypot((columns - x) / width, (rows - y) / height) <= 1


@st.composite
def eyes(draw):
    """An oval disc anywhere inside the frame, and a cup anywhere inside that."""
    width = draw(st.integers(30, 80))
    height = round(width * draw(st.floats(0.8, 1.25)))
    x, y = draw(st.integers(width + 2, SHAPE[1] - width - 3)), draw(st.integers(height + 2, SHAPE[0] - height - 3))
    share = draw(st.floats(0.25, 0.8))
    right, down = (draw(st.floats(-0.4, 0.4)) * (1 - share) for _ in "xy")
    return Masks(oval(x, y, width, height), oval(x + right * width, y + down * height, share * width, share * height))


def changed(masks, change):
    return Masks(*(np.ascontiguousarray(change(mask)) for mask in (masks.disc, masks.cup)))


@quick
@given(eyes(), st.floats(1.3, 3), st.integers(96, 400), st.sampled_from(["smooth", "ellipse"]))
def test_masks_come_back_from_any_crop_to_within_one_of_its_pixels(masks, span, size, cleanup):
    window = Window.around(masks.circle(), span)
    maps = {name: window.cut(mask.astype(np.float32), size) for name, mask in masks.present().items()}
    back = to_masks(maps, window, SHAPE, cleanup)
    scores, pixel = score(back, masks), max(1, window.side / size)
    assert scores["disc_ble"] < pixel and scores["cup_ble"] < pixel
    assert not (back.cup & ~back.disc).any()


@quick
@given(st.integers(-400, 400), st.integers(-400, 400), st.integers(1, 400))
def test_a_window_at_its_own_size_is_a_slice_of_the_photograph_on_black(left, top, side):
    picture = np.random.default_rng(0).integers(1, 256, SHAPE, np.uint8)
    expected = np.pad(picture, 800)[800 + top :, 800 + left :][:side, :side]
    assert np.array_equal(Window(left, top, side).cut(picture, side), expected)


@quick
@given(eyes(), st.floats(1, 4))
def test_a_window_is_centred_on_its_disc(masks, span):
    window = Window.around(masks.circle(), span * 1.3)
    inside = Circle.of(window.cut(masks.disc.view(np.uint8), window.side) > 0)
    assert (inside.x, inside.y) == pytest.approx((window.side / 2,) * 2, abs=0.51)


_GREYS = st.sampled_from([(255, 128, 0), (0, 128, 255), (0, 1, 2), (0, 255, 128), (255, 0, 128), (0, 127, 255)])
_COLOURS = st.permutations([(0, 0, 0), (255, 0, 0), (0, 200, 0), (0, 0, 255), (255, 255, 255)]).map(lambda c: c[:3])


@quick
@given(eyes(), _GREYS | _COLOURS, st.sampled_from([".png", ".bmp", ".tif"]))
def test_any_convention_reads_as_the_same_masks(masks, values, suffix):
    with tempfile.TemporaryDirectory() as folder:
        read = MaskFolder(save(Path(folder) / f"mask{suffix}", paint(masks.disc, masks.cup, *values)).parent).read(
            "mask"
        )
    assert np.array_equal(read.disc, masks.disc) and np.array_equal(read.cup, masks.cup)


@quick
@given(eyes(), eyes())
def test_overlap_scores_are_symmetric_and_say_the_same(first, second):
    assume(not np.array_equal(first.cup, second.cup))
    there, back = score(first, second), score(second, first)
    for name in ("disc", "cup"):
        f1 = there[f"{name}_f1"]
        assert 0 <= f1 == back[f"{name}_f1"] <= 1
        assert there[f"{name}_oe"] == pytest.approx(1 - f1 / (2 - f1))
    assert there["cup_f1"] < 1 and there["vertical_cdr_error"] == back["vertical_cdr_error"]
    assert {key for key, value in score(first, first).items() if value} == {"disc_f1", "cup_f1"}


@quick
@given(eyes(), eyes(), st.integers(0, 50), st.integers(0, 50))
def test_a_border_changes_no_score(first, second, left, top):
    padded = (changed(masks, lambda mask: np.pad(mask, ((top, 7), (left, 3)))) for masks in (first, second))
    assert score(*padded) == pytest.approx(score(first, second), abs=0.2, rel=0.05)


@quick
@given(eyes())
def test_a_mirrored_right_eye_measures_as_a_left_one(masks):
    right, left = measure(masks, Metadata(eye="right")), measure(changed(masks, np.fliplr), Metadata(eye="left"))
    for key in ("vertical_cdr", "horizontal_cdr", "area_cdr", "disc_area_px2"):
        assert right[key] == left[key]
    for key in ("rim_nasal_px", "rim_temporal_px", "rim_superior_px", "rim_inferior_px"):
        assert right[key] == pytest.approx(left[key], abs=1.1)


@quick
@given(eyes(), st.integers(2, 4))
def test_a_finer_camera_changes_no_ratio_and_no_millimetre(masks, factor):
    coarse = measure(masks, Metadata(pixel_mm=(0.012, 0.012)))
    finer = changed(masks, lambda mask: mask.repeat(factor, 0).repeat(factor, 1))
    fine = measure(finer, Metadata(pixel_mm=(0.012 / factor,) * 2))
    assert 0 < fine["vertical_cdr"] == vertical_cdr(masks) < 1
    for key in ("horizontal_cdr", "area_cdr", "disc_height_mm", "cup_width_mm", "disc_area_mm2"):
        assert fine[key] == pytest.approx(coarse[key])
