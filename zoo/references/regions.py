"""From a mask file of any depth, with any channels, to the few regions of one value each that it holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from PIL import Image

from zoo.core.errors import ZooError
from zoo.imaging.decoding import check_file, open_upright
from zoo.imaging.geometry import Region, bounds

Value = tuple[float, ...]  # one number for grey or a class, three for a colour, and one more for transparency
_FEW_VALUES = 17  # A file with more has soft edges or JPEG's noise.
_NOISE = 0.1  # How far JPEG moves a value, as a share of the file's range.


def show(value: Value) -> str:
    numbers = ", ".join(f"{number:g}" for number in value)
    return numbers if len(value) == 1 else f"[{numbers}]"


@dataclass
class Marking:
    """The part of a mask file that differs from its background, which is what lies along the border.

    Attributes:
        shape: The whole picture's height and width.
        box: Where this part lies in it.
        pixels: The part, as height x width x channels.
    """

    path: Path
    shape: tuple[int, ...]
    box: Region
    pixels: np.ndarray
    background: Value

    @classmethod
    def read(cls, path: Path) -> Self:
        pixels = _decode(path)
        border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
        # The corners count as much as the whole border. They decide in a crop so tight that the disc fills the sides.
        corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]].repeat(len(border) // 4 + 1, 0)
        values, _, counts = distinct(np.concatenate([border, corners]))
        background = values[counts.argmax()]
        differs = (pixels != background).any(2) if pixels.shape[2] > 1 else pixels[..., 0] != background[0]
        rows, columns = (slice(max(0, side.start - 4), side.stop + 4) for side in bounds(differs))
        part = np.ascontiguousarray(pixels[rows, columns], np.float32)
        return cls(path, pixels.shape[:2], (rows, columns), part, _as_value(background))

    def whole(self, part: np.ndarray) -> np.ndarray:
        """A mask of this part, at the picture's size."""
        mask = np.zeros(self.shape, bool)
        mask[self.box] = part
        return mask

    def regions(self) -> tuple[list[Value], np.ndarray]:
        """The values that fill whole regions, the background's first, and each pixel's number among them.

        Soft edges, JPEG's noise and stray pixels go to the nearest of these values.
        """
        values, numbers, counts = distinct(self.pixels)
        spread = float(np.ptp(np.vstack([values, self.background]), axis=0).max())
        exact = len(values) <= _FEW_VALUES
        if self.path.suffix.lower().startswith(".j") and 0 < spread < 64:
            raise ZooError(f"{self.path} has values up to {spread:g} only. Save 0/1/2 masks as PNG: JPEG ruins them.")
        tolerance = 0 if exact else _NOISE * spread
        change = cv2.morphologyEx(self.pixels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).reshape(self.pixels.shape)
        flat = np.bincount(numbers[change.max(2) <= tolerance / 10], minlength=len(values))
        flat *= flat >= (0.05 * counts if exact else 4)  # A soft edge is flat only here and there.
        found = [self.background]
        while (flat := flat * (np.abs(values - found[-1]).max(1) > tolerance)).any() and len(found) <= _FEW_VALUES:
            found.append(_as_value(values[flat.argmax()]))
        distances = np.stack([np.abs(values - value).max(1) for value in found], 1)
        stray = counts[distances.min(1) > tolerance].sum()
        if len(found) == 1 and stray > 20:
            raise ZooError(f"{self.path} holds only lines or dots. Fill the outlines in.")
        if len(found) > _FEW_VALUES or stray > 0.15 * np.prod(self.shape):
            raise ZooError(f"{self.path} is no mask of background, rim and cup: it has {len(values)} values.")
        return found, distances.argmin(1).astype(np.uint8)[numbers]


def distinct(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values in an array whose last axis is the channels, each pixel's number among them, and their counts."""
    listed = pixels.reshape(-1, pixels.shape[-1])
    # Masks are long runs of one value, and sorting only each run's first pixel is many times quicker.
    starts = np.flatnonzero(np.concatenate([[True], (listed[1:] != listed[:-1]).any(1)]))
    values, of_runs = np.unique(listed[starts], axis=0, return_inverse=True)
    numbers = of_runs.ravel().repeat(np.diff(starts, append=len(listed)))
    return values, numbers.reshape(pixels.shape[:-1]), np.bincount(numbers)


def _as_value(pixel: np.ndarray) -> Value:
    return tuple(pixel.astype(np.float32).tolist())


def _decode(path: Path) -> np.ndarray:
    """Height x width x channels, without the channels that add nothing."""
    check_file(path)
    picture, pages = open_upright(path)
    if pages > 1:
        raise ZooError(f"{path} has {pages} pages. Save the disc and the cup in one picture, or in two files.")
    if isinstance(picture, Image.Image):
        holds_classes = picture.mode == "P" and np.asarray(picture).max() <= 2  # Its palette may even be all black.
        if picture.mode == "1":
            picture = picture.convert("L")
        elif picture.mode in ("P", "PA", "CMYK", "YCbCr") and not holds_classes:
            picture = picture.convert("RGBA")
    pixels = np.atleast_3d(np.asarray(picture))
    pixels = np.nan_to_num(pixels) if pixels.dtype.kind == "f" else pixels
    planes = [pixels[..., channel] for channel in range(pixels.shape[2])]
    alpha = [planes.pop()] if len(planes) in (2, 4) else []
    if alpha and alpha[0].min() == alpha[0].max():
        alpha = []
    if alpha:  # Editors leave any colour under what is fully transparent.
        planes = [plane * (alpha[0] > 0) for plane in planes]
    if all(np.array_equal(planes[0], plane) for plane in planes[1:]):
        planes = planes[:1]
    return np.dstack(planes + alpha)
