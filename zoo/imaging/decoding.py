"""Opening picture files, within our limits, and saying why one cannot be opened."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from zoo.core.errors import ZooError

MAX_PIXELS = 80_000_000
MAX_BYTES = 10**9
_USUAL_DICOM_MEMORY = 200_000_000
SUFFIXES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm", ".pnm", ".webp"}
DICOM_SUFFIXES = {".dcm", ".dicom"}
# Pictures that we may not be able to read. They are never passed over in silence, which would hide a patient.
OTHER_FORMATS = {
    **dict.fromkeys((".heic", ".heif"), "HEIC"),
    **dict.fromkeys((".nii", ".nii.gz"), "NIfTI"),
    **dict.fromkeys((".cr2", ".cr3", ".nef", ".arw", ".dng"), "camera raw"),
    **dict.fromkeys((".jp2", ".j2k"), "JPEG 2000"),
    **{".avif": "AVIF", ".jxl": "JPEG XL", ".psd": "Photoshop"},
}
OUT_OF_MEMORY = "there is not enough free memory for it. Close other programs, and run the command again"

# Pillow warns a little above our own limit, at which such files are refused anyway.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# A file that cannot be read gets our own message, with its name.
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")


class UnreadableError(ZooError):
    status = "unreadable"

    def __init__(self, origin: object, reason: str) -> None:
        super().__init__(f"{origin}: {reason}.")
        self.reason = reason


class TooLargeError(UnreadableError):
    status = "too_large"

    def __init__(self, origin: object) -> None:
        super().__init__(
            origin, f"it is over the limit of {MAX_PIXELS // 1_000_000} megapixels or {MAX_BYTES // 10**9} GB"
        )


def is_dicom(path: Path) -> bool:
    """By content, since cameras and CDs give DICOM files any extension, or none."""
    try:
        with path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    except OSError:
        return False


def other_format(path: Path) -> str | None:
    return next((name for suffix, name in OTHER_FORMATS.items() if path.name.lower().endswith(suffix)), None)


def is_picture(path: Path) -> bool:
    known = path.suffix.lower() in SUFFIXES or path.suffix.lower() in DICOM_SUFFIXES
    return known or bool(other_format(path)) or (path.is_file() and is_dicom(path))


def check_file(path: Path) -> None:
    """Refuse at once what could not be read, or would take long to."""
    with decoding(path):
        if path.stat().st_size > MAX_BYTES:
            raise TooLargeError(path)
        path.open("rb").close()


def check_size(origin: object, pixels: int) -> None:
    if pixels > MAX_PIXELS:
        raise TooLargeError(origin)


def open_upright(path: Path) -> tuple[Image.Image | np.ndarray, int]:
    """The file's first picture, and how many it holds. Colour of 16 bits comes as an array: Pillow keeps only 8."""
    with decoding(path), Image.open(path) as image:
        check_size(path, image.width * image.height)
        pages = _count_pages(image)
        if image.mode in ("RGB", "RGBA") and _has_16_bits(image):
            flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR if image.mode == "RGB" else cv2.IMREAD_UNCHANGED
            deep = cv2.imdecode(np.fromfile(path, np.uint8), flags)
            if deep is None:
                raise UnreadableError(path, "it is damaged")
            return deep[..., [2, 1, 0, 3][: deep.shape[2]]], pages
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return image, pages


def memory_to_measure(path: Path) -> int:
    """About how many bytes a file's picture and its masks will take, from its header alone."""
    try:
        check_file(path)  # Pillow reads all of a WebP file to open it.
        with Image.open(path) as image:
            return image.width * image.height * (8 if image.mode == "RGB" and not _has_16_bits(image) else 32)
    except Exception:  # It is DICOM, or its fault is named when it is read.
        return _USUAL_DICOM_MEMORY


def _has_16_bits(image: Image.Image) -> bool:
    return any(";16" in str(tile[3]) for tile in getattr(image, "tile", ())) and image.format in ("PNG", "TIFF")


def _count_pages(image: Image.Image) -> int:
    """A TIFF's pages, less the thumbnails and reduced copies of the first."""
    if image.format != "TIFF":
        return 1
    width = image.width
    pages = sum(page.width > width / 4 and not page.getexif().get(254, 0) & 1 for page in ImageSequence.Iterator(image))
    image.seek(0)
    return max(1, pages)


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or (isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem)


@contextmanager
def decoding(origin: object) -> Iterator[None]:
    try:
        yield
    except UnreadableError:
        raise
    except Image.DecompressionBombError as error:
        raise TooLargeError(origin) from error
    except Exception as error:  # Decoders raise errors of every kind on damaged files.
        if is_out_of_memory(error):
            reason = OUT_OF_MEMORY
        elif isinstance(origin, Path) and (name := other_format(origin)):
            reason = f"zoo does not read the {name} format. Save the picture as PNG"
        elif isinstance(error, UnidentifiedImageError):
            reason = "it is damaged, or not a PNG, JPEG, TIFF, BMP, PPM, WebP or DICOM file"
        else:
            reason = f"it could not be read ({getattr(error, 'strerror', None) or ' '.join(str(error).split())})"
        raise UnreadableError(origin, reason) from error
