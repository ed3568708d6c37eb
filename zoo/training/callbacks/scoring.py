"""Scoring each validation or test image, and drawing it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from lightning import Callback, Trainer

from zoo.files.tables import DECIMALS
from zoo.imaging.drawing import as_jpeg, draw_outlines
from zoo.imaging.geometry import Window, resize
from zoo.imaging.masks import Masks
from zoo.prediction.band import Band
from zoo.prediction.cdr_range import estimate_profile_cdrs
from zoo.prediction.pipeline import Case, Crop, Segmentation
from zoo.scoring.scores import ImageScores
from zoo.scoring.summary import mean_scores
from zoo.training.metrics import OutlineScores

_PICTURES = 20
_SIDE = 256


@dataclass
class Overlay:
    """One scored crop, its masks in REFUGE's grey values, and the two drawn together."""

    crop: np.ndarray
    predicted: np.ndarray
    reference: np.ndarray
    drawn: np.ndarray

    @classmethod
    def of(cls, crop: Crop, predicted: Masks, reference: Masks, drawn: np.ndarray) -> Self:
        def cut(masks: Masks) -> np.ndarray:
            # Inverted around the cut, so that what lies outside the photograph is background.
            return ~crop.window.cut(~masks.to_grey() if masks.present() else np.zeros((1, 1), np.uint8), _SIDE)

        return cls(crop.pixels, cut(predicted), cut(reference), drawn)


class ScoreCallback(Callback):
    """Scores each validation or test image, and logs the means under `val/` and `test/`."""

    def __init__(self) -> None:
        self.metric = OutlineScores()
        self.rows: list[ImageScores] = []
        self.means: dict[str, float] = {}
        self.overlays: dict[int, Overlay] = {}  # of the first images
        self.outlines: dict[int, bytes] = {}  # a JPEG of every image, for `zoo compare`
        self.seconds: list[float] = []

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: Any) -> None:
        self.metric.to(pl_module.device).reset()
        self.overlays, self.outlines, self.seconds = {}, {}, []
        self._described: dict[int, ImageScores] = {}

    def on_validation_batch_start(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        self._started = time.perf_counter()

    def on_validation_batch_end(  # type: ignore[override]
        self, trainer: Trainer, pl_module: Any, outputs: Segmentation, batch: Case, batch_idx: int
    ) -> None:
        self.seconds.append(time.perf_counter() - self._started)
        index = batch.row.index
        self.metric.update(outputs.masks, batch.reference, index)
        self._described[index] = batch.row
        if trainer.state.fn == "fit":  # The rest is for weights that are final.
            return
        batch.row.unsureness = outputs.unsureness
        if band := Band.of(outputs, pl_module.contract, pl_module.contract.levels):
            batch.row.narrowest_cdr, batch.row.widest_cdr = band.cdrs
        if cdrs := estimate_profile_cdrs(outputs, pl_module.get_profile_set()):
            batch.row.min_profile_cdr, batch.row.max_profile_cdr = min(cdrs), max(cdrs)
        crop = _shown_crop(outputs)
        drawn = draw_outlines(crop.pixels, crop.window, outputs.masks, batch.reference)
        self.outlines[index] = as_jpeg(drawn)
        if index < _PICTURES:
            self.overlays[index] = Overlay.of(crop, outputs.masks, batch.reference, drawn)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.world_size > 1:
            own: list[Any] = [self._described, self.overlays, self.outlines]
            self._described, self.overlays, self.outlines = map(_from_all_ranks, own)
        # Rounded as a stored table is, so that both give the very same summary.
        rows: Iterator[dict[str, Any]] = (
            {k: round(v, DECIMALS) if isinstance(v, float) else v for k, v in row.items()} for row in self.metric.rows()
        )
        self.rows = [replace(self._described[row["index"]], **row) for row in rows]
        self.means = mean_scores(self.rows)
        prefix = "test" if trainer.testing else "val"
        pl_module.log_dict({f"{prefix}/{key}": mean for key, mean in self.means.items()}, sync_dist=True)

    on_test_epoch_start = on_validation_epoch_start
    on_test_batch_start = on_validation_batch_start  # type: ignore[assignment]
    on_test_batch_end = on_validation_batch_end  # type: ignore[assignment]
    on_test_epoch_end = on_validation_epoch_end


def _shown_crop(result: Segmentation) -> Crop:
    """A failed image keeps its place as a black one, so that every run shows the same images in the same order."""
    if not result.crop:
        return Crop(Window(0, 0, max(result.masks.shape)), np.zeros((_SIDE, _SIDE, 3), np.uint8))
    return Crop(result.crop.window, resize(result.crop.pixels, (_SIDE, _SIDE)))


def _from_all_ranks(own: dict[int, Any]) -> dict[int, Any]:
    gathered: list[Any] = [None] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(gathered, own)
    return {index: value for part in gathered for index, value in part.items()}
