"""From a network's probabilities to whole, hole-free masks in the photograph's own pixels."""

from collections.abc import Callable, Mapping

import cv2
import numpy as np

from zoo.imaging.geometry import Window, resize
from zoo.imaging.masks import Masks

_HARMONICS = 5


def to_masks(probabilities: Mapping[str, np.ndarray], window: Window, shape: tuple[int, ...], cleanup: str) -> Masks:
    """One region for each structure, with the cup inside the disc."""
    masks: dict[str, np.ndarray] = {}
    for name in sorted(probabilities, reverse=True):  # The disc first: it bounds the cup.
        inside, landing = window.placement(shape, len(probabilities[name]))
        masks[name] = np.zeros(shape[:2], bool)
        target, seen = masks[name][inside], probabilities[name][landing]
        if target.size and seen.size:
            region = _STEPS[cleanup](np.ascontiguousarray(seen, np.float32), target.shape)
            target[:] = _solid(region & masks["disc"][inside] if name == "cup" and "disc" in masks else region)
    return Masks(masks.get("disc"), masks.get("cup"))


def _smooth(probability: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Keep the outline's first harmonics. Unlike a wide blur, that removes spurs without shrinking a small cup."""
    region = resize(cv2.GaussianBlur(probability, (0, 0), 1.0), shape) > 0.5
    outline = _largest_outline(region)
    if outline is None:
        return region
    spectrum = np.fft.fft(outline[:, 0] @ [1, 1j])
    spectrum[_HARMONICS + 1 : -_HARMONICS] = 0
    points = np.fft.ifft(spectrum)
    polygon = np.rint(np.stack([points.real, points.imag], 1)).astype(np.int32)
    return np.asarray(cv2.fillPoly(np.zeros(shape, np.uint8), [polygon], 1) > 0)


def _ellipse(probability: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The patch paper's step: erosion and dilation remove specks, then an ellipse is fitted to what remains."""
    opened = cv2.morphologyEx(probability, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    region = resize(opened, shape) > 0.5
    outline = _largest_outline(region)
    if outline is None or len(outline) < 5:
        return region
    return np.asarray(cv2.ellipse(np.zeros(shape, np.uint8), cv2.fitEllipseDirect(outline), 1, cv2.FILLED) > 0)


def _solid(region: np.ndarray) -> np.ndarray:
    solid = np.zeros(region.shape, np.uint8)
    if (outline := _largest_outline(region)) is not None:
        cv2.drawContours(solid, [outline], 0, 1, cv2.FILLED)
    return solid.view(bool)


def _largest_outline(region: np.ndarray) -> np.ndarray | None:
    outlines, _ = cv2.findContours(region.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return max(outlines, key=cv2.contourArea, default=None)


_STEPS: dict[str, Callable[[np.ndarray, tuple[int, ...]], np.ndarray]] = {"smooth": _smooth, "ellipse": _ellipse}
