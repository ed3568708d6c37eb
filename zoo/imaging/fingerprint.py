"""Recognising a photograph that was saved anew, resized, mirrored or cropped, by the vessels on its disc.

A fingerprint is 32 bytes: the signs of 256 fixed, scrambled sums over the vessels' pattern. It holds no colour, no
brightness and no outline, and is far too little to draw the picture from. Packs store fingerprints, so the method must
not change.
"""

import hashlib
from collections.abc import Sequence
from functools import cache
from itertools import product

import cv2
import numpy as np

from zoo.imaging.geometry import Circle, Window

_SIDE = 48
_SPAN = 1.1  # disc diameters
_MARGIN = 1.5  # The crop that the views are taken from, in sides of a view.
_FREQUENCIES = (4, 21)  # Lower ones are alike in all eyes, and higher ones would need an exact fit.
# Two graders put one disc in slightly different places. So a search tries each of these scales and shifts.
_VIEWS = list(product((1, 0.975, 1.025, 0.95, 1.05), *[(0, -0.016, 0.016, -0.032, 0.032)] * 2))
# Each 64-bit word sums frequencies of one symmetry, so a mirror only inverts whole words.
_SYMMETRIES = list(product((0, 1), repeat=2))
_MIRRORS = np.array([[-((y * down + x * across) % 2) for y, x in _SYMMETRIES] for down, across in _SYMMETRIES])
MOST_DIFFERING_BITS = 32  # Copies stay below it, and different eyes far above: see benchmarks/fingerprints.py.


def take_views(photograph: np.ndarray, disc: Circle) -> np.ndarray:
    """Four words for each view of the disc, or none where it shows no vessels. The first is its fingerprint."""
    size = round(2 * _SIDE * _MARGIN)
    window = Window.around(disc, _SPAN * _MARGIN)
    green = cv2.GaussianBlur(window.cut(photograph, size)[..., 1].astype(np.float32), (0, 0), 1)
    scale = size / window.side
    x, y = (disc.x - window.left) * scale - 0.5, (disc.y - window.top) * scale - 0.5
    without_vessels = cv2.morphologyEx(green, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15)))
    vessels = cv2.GaussianBlur(np.sqrt((without_vessels - green) / (without_vessels + 10)), (0, 0), 0.8)
    diameter = disc.diameter * scale
    views = np.empty((len(_VIEWS), _SIDE, _SIDE), np.float32)
    for view, (zoom, right, down) in zip(views, _VIEWS, strict=True):
        step = diameter * _SPAN * zoom / _SIDE
        left, top = (middle + shift * diameter - step * (_SIDE - 1) / 2 for middle, shift in ((x, right), (y, down)))
        places = np.array([[step, 0, left], [0, step, top]])
        view[:] = cv2.warpAffine(vessels, places, (_SIDE, _SIDE), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    if np.mean(views[0][_fading() == 1] > 0.1) < 0.05:
        return np.empty((0, 4), np.uint64)
    signs = views.reshape(len(views), -1) @ _sums() > 0
    return np.packbits(signs, axis=1).view("<u8")


def as_text(views: np.ndarray) -> str | None:
    return views[0].tobytes().hex() if len(views) else None


class FingerprintIndex:
    """Finds near fingerprints without comparing them all: only those that share one of 16 pieces are looked at."""

    def __init__(self, fingerprints: Sequence[str]) -> None:
        self._words = np.frombuffer(bytes.fromhex("".join(fingerprints)), "<u8").reshape(-1, 4)
        pieces = _pieces(self._words).ravel()
        self._owners = np.argsort(pieces, kind="stable") // 16
        self._starts = np.concatenate([[0], np.bincount(pieces, minlength=16 << 16).cumsum()])

    def distances(self, views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the candidates for these views, and how many bits each differs in. Numbers may repeat."""
        queries = (views[:, None] ^ _MIRRORS.view(np.uint64)).reshape(-1, 4)
        pieces = _pieces(queries).ravel()
        starts, counts = self._starts[pieces], self._starts[pieces + 1] - self._starts[pieces]
        asking = np.repeat(np.arange(len(pieces)), counts)
        candidates = self._owners[(starts - counts.cumsum() + counts)[asking] + np.arange(len(asking))]
        differing = np.bitwise_count(self._words.take(candidates, 0) ^ queries.take(asking // 16, 0))
        return candidates, differing @ np.ones(4, np.uint16)

    def matches(self, views: np.ndarray) -> set[int]:
        """The numbers of the fingerprints that show the same disc."""
        candidates, differing = self.distances(views)
        return set(candidates[differing <= MOST_DIFFERING_BITS].tolist())


def _pieces(words: np.ndarray) -> np.ndarray:
    return np.asarray(words.view("<u2") + (np.arange(16) << 16))


@cache
def _fading() -> np.ndarray:
    return np.asarray(np.clip(4 * (1 - np.hypot(*(np.indices((_SIDE, _SIDE)) - (_SIDE - 1) / 2)) / (_SIDE / 2)), 0, 1))


@cache
def _sums() -> np.ndarray:
    """The weight of each pixel of a view in each of the 256 sums."""
    waves = np.cos(np.pi * np.arange(_SIDE)[:, None] * (np.arange(_SIDE) + 0.5) / _SIDE)
    y, x = np.indices((_SIDE, _SIDE))
    frequency = np.hypot(x, y)
    # Finer detail is weaker, so it is raised by its frequency.
    gain = frequency * (frequency >= _FREQUENCIES[0]) * (frequency < _FREQUENCIES[1])
    bits = np.unpackbits(np.frombuffer(hashlib.shake_256(b"fundus-zoo").digest(32 * _SIDE**2), np.uint8))
    scramble = bits.reshape(4, 64, _SIDE, _SIDE) * 2.0 - 1
    scramble *= np.array([gain * (y % 2 == down) * (x % 2 == across) for down, across in _SYMMETRIES])[:, None]
    weights = waves.T @ scramble.reshape(256, _SIDE, _SIDE) @ waves * _fading()
    weights -= weights.sum((1, 2), keepdims=True) * _fading() / _fading().sum()  # An even grey sums to nothing.
    return np.asarray(weights.reshape(256, -1).T, np.float32)
