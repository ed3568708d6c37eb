"""Square windows on a photograph, and the way between its pixels and a crop's."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

Region = tuple[slice, slice]


@dataclass(frozen=True)
class Circle:
    x: float
    y: float
    diameter: float

    @classmethod
    def of(cls, mask: np.ndarray, its_bounds: Region | None = None) -> Self | None:
        """The circle with a mask's centroid and area. Pixel (0, 0) has its centre at (0.5, 0.5)."""
        rows, columns = its_bounds or bounds(mask)
        moments = cv2.moments(mask[rows, columns].astype(np.uint8), binaryImage=True)
        area = moments["m00"]
        if not area:
            return None
        x, y = columns.start + moments["m10"] / area, rows.start + moments["m01"] / area
        return cls(x + 0.5, y + 0.5, 2 * math.sqrt(area / math.pi))


@dataclass(frozen=True)
class Window:
    """A square in a photograph's pixels. What lies outside the photograph is black."""

    left: int
    top: int
    side: int

    @classmethod
    def around(cls, circle: Circle, span: float = 1.0) -> Self:
        side = max(1, round(circle.diameter * span))
        return cls(round(circle.x - side / 2), round(circle.y - side / 2), side)

    @classmethod
    def over(cls, shape: tuple[int, ...]) -> Self:
        """The smallest that holds a whole picture."""
        return cls.around(Circle(shape[1] / 2, shape[0] / 2, max(shape[:2])))

    def scaled(self, factor: float) -> Self:
        return self.around(Circle(self.left + self.side / 2, self.top + self.side / 2, self.side), factor)

    def placement(self, shape: tuple[int, ...], size: int) -> tuple[Region, Region]:
        """The part of the photograph inside this window, and where that lands in a crop of the given size."""
        inside, landing = [], []
        for start, extent in ((self.top, shape[0]), (self.left, shape[1])):
            low, high = min(max(start, 0), extent), min(max(start + self.side, 0), extent)
            first, last = (min(max(round((edge - start) * size / self.side), 0), size) for edge in (low, high))
            inside.append(slice(low, high))
            landing.append(slice(first, last))
        return (inside[0], inside[1]), (landing[0], landing[1])

    def cut(self, picture: np.ndarray, size: int, *, to_show: bool = False) -> np.ndarray:
        inside, landing = self.placement(picture.shape, size)
        crop = np.zeros((size, size, *picture.shape[2:]), picture.dtype)
        if crop[landing].size and picture[inside].size:
            crop[landing] = (_resize_to_show if to_show else resize)(picture[inside], crop[landing].shape)
        return crop


def resize(picture: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    height, width = shape[:2]
    if picture.shape[0] > 4 * height:
        # Sixteen samples a pixel are enough against aliasing, and cost the same for any camera.
        picture = cv2.resize(picture, (4 * width, 4 * height), interpolation=cv2.INTER_LINEAR)
    method = cv2.INTER_AREA if picture.shape[0] > height else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, (width, height), interpolation=method))


def _resize_to_show(picture: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Four samples a pixel are enough for the eye, and take a fraction of the time."""
    height, width = shape[:2]
    if picture.shape[0] > 2 * height:
        picture = cv2.resize(picture, (2 * width, 2 * height))
    return np.asarray(cv2.resize(picture, (width, height)))


def bounds(mask: np.ndarray, within: Region | None = None) -> Region:
    """The smallest rectangle around a boolean mask; empty for an empty one. `within` is known to hold it all."""
    rows, columns = within or (slice(0, None), slice(0, None))
    rows = _extent(mask[rows, columns].any(axis=1), rows.start)
    return rows, _extent(mask[rows, columns].any(axis=0), columns.start)


def height(mask: np.ndarray) -> int:
    rows, _ = bounds(mask)
    return int(rows.stop - rows.start)


def radii(mask: np.ndarray, centre: Circle, rays: int, its_bounds: Region | None = None) -> np.ndarray:
    """The distance to the farthest mask pixel on each ray, or 0. Rays start to the right and turn clockwise."""
    rows, columns = its_bounds or bounds(mask)
    if rows.stop == rows.start:
        return np.zeros(rays)
    reach = np.hypot(
        max(abs(rows.start - centre.y), abs(rows.stop - centre.y)),
        max(abs(columns.start - centre.x), abs(columns.stop - centre.x)),
    )
    distances = np.arange(0, reach + 1, 0.5)
    angles = np.arange(rays)[:, None] * 2 * np.pi / rays
    framed = np.pad(mask[rows, columns], 1)  # Whatever lies outside is taken to its empty border.
    y, x = (
        np.floor(middle + step * distances).astype(np.int32).clip(side.start - 1, side.stop) - (side.start - 1)
        for middle, step, side in ((centre.y, np.sin(angles), rows), (centre.x, np.cos(angles), columns))
    )
    marked = framed.take(y * framed.shape[1] + x)
    return np.asarray((marked * distances).max(axis=1))


def _extent(marked: ArrayLike, start: int) -> slice:
    places = np.flatnonzero(marked) + start
    return slice(int(places[0]), int(places[-1]) + 1) if len(places) else slice(0, 0)


def frame_window(photograph: np.ndarray) -> Window:
    """The square around everything but a border or a margin, so that one of any width changes nothing."""
    step = max(1, min(photograph.shape[:2]) // 128)
    red, green, blue = photograph[::step, ::step].transpose(2, 0, 1)
    brightness = np.maximum(np.maximum(red, green), blue)
    white = np.minimum(np.minimum(red, green), blue) > 240
    lit = (brightness > min(20, brightness.max() / 4)) & ~white
    # A screenshot's margin may have any colour, but each of its rows and columns has only one.
    lit &= (np.ptp(green, axis=1) > 2)[:, None] & (np.ptp(green, axis=0) > 2)
    rows, columns = bounds(lit if lit.any() else ~lit)
    side = step * max(rows.stop - rows.start, columns.stop - columns.start)
    return Window.around(Circle(step * (columns.start + columns.stop) / 2, step * (rows.start + rows.stop) / 2, side))
