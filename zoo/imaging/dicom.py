"""A DICOM file's picture, and what its header says about it."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from PIL import Image

from zoo.imaging.decoding import UnreadableError, check_size
from zoo.imaging.metadata import Metadata, is_pixel_size, parse_eye

warnings.filterwarnings("ignore", module="pydicom")  # It reports header slips that it then copes with.


@dataclass
class Dicom:
    array: np.ndarray
    inverted: bool  # Its lowest value is white.
    metadata: Metadata
    stated_eyes: dict[str, str]
    pixel_aspect: float


def read_dicom(path: Path) -> Dicom:
    header = pydicom.dcmread(path, defer_size="1 MB")
    if "PixelData" not in header or int(header.get("NumberOfFrames") or 1) > 1:
        raise UnreadableError(path, "this DICOM file does not hold exactly one picture")
    check_size(path, header.Rows * header.Columns)
    spacing = _pair(header, "PixelSpacing")
    pixel_mm = spacing if spacing and all(map(is_pixel_size, spacing)) else None
    height, width = _pair(header, "PixelAspectRatio") or spacing or (1, 1)
    if not 1 / 5 <= width / height <= 5:
        raise UnreadableError(path, f"its header gives pixels of {height:g} by {width:g}, which no camera has")
    tags = ("ImageLaterality", "Laterality")
    eyes = {f"the DICOM {tag}": eye for tag in tags if (eye := parse_eye(str(header.get(tag) or "")))}
    metadata = Metadata(str(header.get("PatientID") or "").strip() or None, next(iter(eyes.values()), None), pixel_mm)
    return Dicom(_array(header), header.PhotometricInterpretation == "MONOCHROME1", metadata, eyes, width / height)


def _array(header: Any) -> np.ndarray:
    is_jpeg = header.file_meta.get("TransferSyntaxUID") == pydicom.uid.JPEGBaseline8Bit
    if is_jpeg and header.PhotometricInterpretation.startswith("YBR"):
        # Such a frame is an ordinary JPEG. pydicom would convert one with Adobe's marker from YCbCr a second time.
        frame = pydicom.encaps.get_frame(header.PixelData, 0, number_of_frames=1)
        return np.asarray(Image.open(io.BytesIO(frame)).convert("RGB"))
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return np.asarray(pydicom.pixels.apply_color_lut(header.pixel_array, header))
    return np.asarray(header.pixel_array)


def _pair(header: Any, tag: str) -> tuple[float, float] | None:
    """Two positive numbers, taken from the raw bytes: some cameras write a decimal comma, which pydicom rejects."""
    raw = header.get_item(tag).value if tag in header else None
    try:
        texts = raw.decode().strip("\0 ").replace(",", ".").split("\\") if isinstance(raw, bytes) else raw or ()
        first, second = map(float, texts)
    except ValueError, TypeError:
        return None
    return (first, second) if first > 0 and second > 0 else None
