"""The pictures of one prediction."""

import numpy as np

from zoo.imaging.drawing import draw_band, draw_outlines
from zoo.imaging.geometry import Circle, Window, frame_window
from zoo.prediction.band import Band
from zoo.prediction.pipeline import Segmentation

_SIDE = 384


def draw_pictures(
    pixels: np.ndarray, result: Segmentation | None, located: Circle | None = None, band: Band | None = None
) -> tuple[np.ndarray, np.ndarray, Window]:
    """Return a crop of the disc, the crop with its outlines, and its window. Without a disc, both are a thumbnail."""
    circles = list(filter(None, [located, result.circle if result else None]))
    if not result or not circles:
        window = frame_window(pixels)
        return (thumbnail := window.cut(pixels, _SIDE)), thumbnail, window
    window = Window.around(max(circles, key=lambda circle: circle.diameter), 1.8)
    crop = window.cut(pixels, _SIDE, to_show=True)
    return crop, draw_segmentation(crop, window, result, band), window


def draw_segmentation(crop: np.ndarray, window: Window, result: Segmentation, band: Band | None) -> np.ndarray:
    tinted = draw_band(crop, window, band.window, band.narrowest, band.widest) if band else crop
    return draw_outlines(tinted, window, result.masks)
