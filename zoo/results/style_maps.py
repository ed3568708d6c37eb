"""Each image's stored style maps, from which its row and pictures can be rebuilt with any grader profile."""

import io
from dataclasses import astuple, dataclass, replace
from typing import Self

import numpy as np
from PIL import Image

from zoo.core.profiles import Profile
from zoo.imaging.drawing import as_jpeg, as_mask_png
from zoo.imaging.geometry import Window
from zoo.imaging.metadata import Metadata
from zoo.packs.manifest import Manifest
from zoo.prediction.band import Band
from zoo.prediction.cdr_range import predict_cdr_range
from zoo.prediction.flags import Flag
from zoo.prediction.measurements import measure
from zoo.prediction.picture import draw_segmentation
from zoo.prediction.pipeline import Crop, Segmentation, decode_output
from zoo.prediction.predictor import Prediction, get_status
from zoo.results.row import Row


@dataclass
class StyleMaps:
    """
    Attributes:
        maps: The network's output, of shape (structures, 1 + style maps, height, width).
        window: The region that `maps` cover, in an image of `shape`. That is the photograph with square pixels.
        picture_window: The region that the stored crop and outline pictures show.
    """

    maps: np.ndarray
    window: Window
    shape: tuple[int, ...]
    picture_window: Window

    @classmethod
    def from_prediction(cls, prediction: Prediction) -> Self | None:
        result = prediction.segmentation
        if not result or not result.crop or result.style_maps is None or not prediction.masks:
            return None
        return cls(result.style_maps, result.crop.window, result.masks.shape, prediction.picture_window)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content)) as arrays:
            window, picture_window = (Window(*values) for values in arrays["windows"].tolist())
            return cls(arrays["maps"], window, tuple(arrays["shape"].tolist()), picture_window)

    def to_bytes(self) -> bytes:
        windows = [astuple(self.window), astuple(self.picture_window)]
        np.savez(file := io.BytesIO(), maps=self.maps, windows=windows, shape=self.shape)
        return file.getvalue()

    def segment(self, manifest: Manifest, agreement: int | None, profile: Profile) -> Segmentation:
        crop = Crop(self.window, np.empty(0))
        return decode_output(self.maps, manifest.contract, crop, self.shape, agreement, manifest.profiles, profile)

    def rebuild_row(
        self, row: Row, crop_jpeg: bytes | None, manifest: Manifest, profile: Profile
    ) -> tuple[Row, dict[str, bytes]]:
        """Return `row` as `profile` outlines it, and the pictures that change. The quality flags are kept."""
        result = self.segment(manifest, row.agreement, profile)
        masks, band = result.masks.resized(row.shape), Band.of(result, manifest.contract, manifest.provenance.levels)
        region = result.bounds if masks is result.masks else None
        measures = measure(masks, Metadata(eye=row.eye, pixel_mm=row.pixel_mm), region)
        if "vertical_cdr" in measures:
            measures |= predict_cdr_range(measures["vertical_cdr"], result, band, manifest, row.agreement, profile)
        status, causes = get_status(masks, measures)
        reason = "; ".join([*causes, *(Flag(flag).in_reason(row.reason) for flag in row.flags)])
        pictures = dict.fromkeys(("mask", "model_mask"), as_mask_png(masks))
        if crop_jpeg:
            crop = np.asarray(Image.open(io.BytesIO(crop_jpeg)))
            pictures["outline"] = as_jpeg(draw_segmentation(crop, self.picture_window, result, band))
        doubtful = "yes" if reason else "no"
        changed = replace(row, status=status, reason=reason, doubtful=doubtful, measures=measures, profile=profile.name)
        return changed, pictures
