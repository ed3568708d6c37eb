from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.support import circle
from zoo.imaging.cleanup import to_masks
from zoo.imaging.drawing import as_mask_png, is_drawn_by_us
from zoo.imaging.geometry import Circle, Window, frame_window
from zoo.imaging.masks import Masks


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 599), st.integers(0, 599), st.integers(40, 280), st.sampled_from([120, 256]))
def test_a_mask_survives_the_way_into_a_crop_and_back(x, y, radius, size):
    mask = circle(radius, x, y, 600)
    window = Window.around(Circle(x, y, 2 * radius), 1.6)
    back = to_masks({"disc": window.cut(mask.astype(np.float32), size)}, window, mask.shape, "smooth").disc
    is_whole = radius <= min(x, y, 599 - x, 599 - y)
    assert (back != mask).sum() < (0.01 if is_whole else 0.04) * mask.sum()  # Smoothing rounds a cut disc's corners.


def test_smoothing_flattens_a_spur():
    spurred = (circle(50) | circle(7, x=154)).astype(np.float32)
    disc = to_masks({"disc": spurred}, Window(0, 0, 200), (200, 200), "smooth").disc
    assert not (disc & ~circle(57)).any()
    assert disc.sum() == pytest.approx(circle(50).sum(), rel=0.04)


def test_a_window_outside_the_photograph_is_black():
    assert not Window(500, -300, 100).cut(np.full((200, 200, 3), 255, np.uint8), 32).any()


def test_a_black_border_does_not_change_the_frame():
    eye = np.dstack([circle(100).astype(np.uint8) * 150] * 3)
    window = frame_window(np.pad(eye, ((50, 400), (300, 20), (0, 0))))
    assert (window.left, window.top, window.side) == pytest.approx((300, 50, 200), abs=5)


@pytest.mark.parametrize("cleanup", ["smooth", "ellipse"])
def test_masks_are_single_solid_and_nested(cleanup):
    disc = (circle(60) & ~circle(8, x=70)) | circle(10, 20, 20)
    cup = circle(35, x=135) | circle(6, x=60)
    maps = {"cup": cup.astype(np.float32), "disc": disc.astype(np.float32)}
    masks = to_masks(maps, Window(100, 100, 400), (600, 600), cleanup)
    assert masks.cup.any()
    assert not (masks.cup & ~masks.disc).any()
    for mask in (masks.disc, masks.cup):
        assert [cv2.connectedComponents(part.astype(np.uint8))[0] for part in (mask, ~mask)] == [2, 2]


def test_the_ellipse_step_rounds_off_a_square():
    square = np.pad(np.ones((80, 80), np.float32), 60)
    cup = to_masks({"cup": square}, Window(0, 0, 200), (200, 200), "ellipse").cup
    assert (cup != circle(45)).sum() < 0.08 * cup.sum()


@pytest.mark.parametrize("width", [1, 333, 600])
def test_a_mask_is_saved_as_a_plain_grey_png_with_our_mark(width):
    masks = Masks(circle(90, 80, 200, 600)[:, :width], circle(40, 30, 200, 600)[:, :width])
    (path := Path("mask.png")).write_bytes(as_mask_png(masks))
    Image.open(path).verify()
    assert Image.open(path).mode == "L" and is_drawn_by_us(path)
    np.testing.assert_array_equal(cv2.imread(path, cv2.IMREAD_UNCHANGED), masks.to_grey())
