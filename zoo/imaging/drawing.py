"""The pictures that we write. Each carries a mark, so that none is ever taken for a photograph."""

import io
import math
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from isal import isal_zlib
from PIL import Image, ImageDraw, PngImagePlugin

from zoo.imaging.geometry import Window
from zoo.imaging.masks import Masks

_MARK = "Drawn by fundus-zoo"
COLOURS = {"disc": (0, 255, 120), "cup": (0, 110, 255)}
_REFERENCE_COLOUR = (255, 255, 255)
_TINT = 0.25  # Faint enough to see the vessels bend beneath it.
_SHIFT = 4  # OpenCV takes points as whole numbers, with this many bits for the fraction.


def draw_outlines(crop: np.ndarray, window: Window, masks: Masks, reference: Masks | None = None) -> np.ndarray:
    """A crop with the disc in green, the cup in blue and any reference in white."""
    picture = crop.copy()
    layers = [(mask, _REFERENCE_COLOUR, 1) for mask in (reference.present().values() if reference else ())]
    layers += [(mask, COLOURS[name], 1 + len(crop) // 320) for name, mask in masks.present().items()]
    for mask, colour, thickness in layers:
        cv2.polylines(picture, _outlines(mask, window, len(crop)), True, colour, thickness, cv2.LINE_AA, _SHIFT)
    return picture


def draw_band(crop: np.ndarray, window: Window, covered: Window, narrowest: Masks, widest: Masks) -> np.ndarray:
    """A crop, tinted between two outlines of each structure. Their masks cover the window `covered`."""
    scale = widest.shape[0] / covered.side
    lengths = (window.left - covered.left, window.top - covered.top, window.side)
    shown, painted = Window(*(round(length * scale) for length in lengths)), crop.copy()
    for name in widest.present():
        edges = [line for masks in (narrowest, widest) for line in _outlines(masks.present()[name], shown, len(crop))]
        cv2.fillPoly(painted, edges, COLOURS[name], shift=_SHIFT)
    return np.asarray(cv2.addWeighted(crop, 1 - _TINT, painted, _TINT, 0))


def _outlines(mask: np.ndarray, window: Window, size: int) -> list[np.ndarray]:
    """As points of a crop."""
    inside, _ = window.placement(mask.shape, size)
    offset = (inside[1].start - window.left, inside[0].start - window.top)
    region = np.ascontiguousarray(mask[inside]).view(np.uint8)
    outlines, _ = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=offset)
    return [np.rint(((line + 0.5) * size / window.side - 0.5) * 2**_SHIFT).astype(np.int32) for line in outlines]


def draw_sheet(pictures: Sequence[np.ndarray], captions: Sequence[str], side: int = 256) -> np.ndarray:
    columns = min(len(pictures), 5)
    sheet = Image.new("RGB", (columns * side, math.ceil(len(pictures) / columns) * (side + 28)))
    pen = ImageDraw.Draw(sheet)
    for index, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        left, top = index % columns * side, index // columns * (side + 28)
        sheet.paste(Image.fromarray(picture).resize((side, side)), (left, top))
        pen.text((left + 4, top + side), caption, spacing=1)
    return np.asarray(sheet)


def as_jpeg(pixels: np.ndarray) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=90, subsampling=0, comment=_MARK)
    return file.getvalue()


def as_png(pixels: np.ndarray) -> bytes:
    notes = PngImagePlugin.PngInfo()
    notes.add_text("comment", _MARK)
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=1, compress_type=zlib.Z_RLE, pnginfo=notes)
    return file.getvalue()


def as_mask_png(masks: Masks) -> bytes:
    """A grey PNG. It is put together here, as Pillow and OpenCV take several times as long over so much background."""
    height, width = masks.shape
    rows = np.empty((height, 1 + width), np.uint8)
    rows[:, 0] = 0  # Each row begins with its filter: none.
    masks.to_grey(out=rows[:, 1:])
    chunks = {
        b"IHDR": struct.pack(">IIB4x", width, height, 8),
        b"tEXt": f"comment\0{_MARK}".encode(),
        b"IDAT": isal_zlib.compress(rows.data, 1),
        b"IEND": b"",
    }
    (file := io.BytesIO()).write(b"\x89PNG\r\n\x1a\n")
    for name, content in chunks.items():
        PngImagePlugin.putchunk(file, name, content)
    return file.getvalue()


def is_drawn_by_us(path: Path) -> bool:
    """Whether it began as one of our pictures. Editors keep the mark, so it does not say that it is unchanged."""
    if path.suffix.lower() not in (".png", ".jpg"):
        return False
    try:
        with Image.open(path) as image:
            return image.info.get("comment") in (_MARK, _MARK.encode())
    except Exception:  # Whatever is wrong with it, it is not one that we wrote.
        return False
