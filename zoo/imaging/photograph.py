"""Reading a picture file, an array or a PIL image as upright 8-bit RGB."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from PIL import Image, ImageOps

from zoo.core.errors import ZooError
from zoo.imaging.decoding import check_file, check_size, decoding, is_dicom, open_upright
from zoo.imaging.metadata import Metadata


@dataclass(frozen=True)
class Photograph:
    """
    Attributes:
        pixels: Height x width x RGB, in 8 bits.
        stated_eyes: Left or right, by who says so. The first is the one in `metadata`.
        pixel_aspect: A pixel's width over its height.
        pages: How many pictures its file holds. This is the first.
    """

    pixels: np.ndarray
    metadata: Metadata = field(default_factory=Metadata)
    stated_eyes: dict[str, str] = field(default_factory=dict)
    pixel_aspect: float = 1.0
    pages: int = 1

    def told(self, facts: Metadata, teller: str) -> Self:
        """The same picture, with these facts over its own."""
        eyes = ({teller: facts.eye} if facts.eye else {}) | self.stated_eyes
        return replace(self, metadata=facts.over(self.metadata), stated_eyes=eyes)

    @property
    def true_shape(self) -> tuple[int, int]:
        """Its height and width once its pixels are square. The coarser direction is stretched."""
        height, width = self.pixels.shape[:2]
        if abs(self.pixel_aspect - 1) < 0.01:
            return height, width
        return round(height / min(1, self.pixel_aspect)), round(width * max(1, self.pixel_aspect))

    def in_true_shape(self) -> np.ndarray:
        """The pixels as the networks must see them: with a round disc."""
        if self.true_shape == self.pixels.shape[:2]:
            return self.pixels
        return np.asarray(cv2.resize(self.pixels, self.true_shape[::-1], interpolation=cv2.INTER_CUBIC))


def read_photograph(path: Path) -> Photograph:
    check_file(path)
    with decoding(path):
        if not is_dicom(path):
            picture, pages = open_upright(path)
            return Photograph(_as_rgb(picture), pages=pages)
        from zoo.imaging.dicom import read_dicom  # Imported late: pydicom takes longer than measuring a photograph.

        dicom = read_dicom(path)
        pixels = _as_rgb(dicom.array)
        return Photograph(~pixels if dicom.inverted else pixels, dicom.metadata, dicom.stated_eyes, dicom.pixel_aspect)


def as_photograph(source: str | Path | np.ndarray | Image.Image) -> Photograph:
    if isinstance(source, str | Path):
        return read_photograph(Path(source))
    if isinstance(source, Image.Image):
        check_size("The image", source.width * source.height)
        with decoding("The image"):
            return Photograph(_as_rgb(ImageOps.exif_transpose(source)))
    return Photograph(_as_rgb(np.asarray(source)))


def _as_rgb(picture: Image.Image | np.ndarray) -> np.ndarray:
    if isinstance(picture, Image.Image) and not picture.mode.startswith(("I", "F")):  # It would clip these at 255.
        return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
    array = np.asarray(picture)
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4) or not array.size or array.dtype.kind not in "uif":
        raise ZooError(f"A photograph is an array of height x width x RGB numbers, not {array.dtype} {array.shape}.")
    check_size("The array", array.shape[0] * array.shape[1])
    array = array[..., :3]
    if array.dtype != np.uint8:
        low, high = array.min(), array.max()
        if not (low >= 0 and high <= 65535):
            raise ZooError(f"Pixel values must lie in 0..1, 0..255 or 0..65535, but these span {low}..{high}.")
        # Resampling can carry floats a little past 1 or 255. Cameras keep 10 to 14 bits in 16-bit words.
        slack = 1.2 if array.dtype.kind == "f" else 1
        white = next(top for top in (1, 255, 1023, 4095, 16383, 65535) if high <= top * slack)
        array = np.rint(np.minimum(array * np.float32(255 / white), 255)).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(array, (*array.shape[:2], 3)))
