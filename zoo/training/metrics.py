"""`zoo.scoring` as a torchmetrics Metric, which gathers the images' scores from all processes."""

import math
from typing import Any

import numpy as np
import torch
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from zoo.imaging.masks import Masks
from zoo.scoring.scores import KEYS, compare_masks

_COLUMNS = (*KEYS, "vertical_cdr", "reference_cdr")


class OutlineScores(Metric):
    """The scores of each image. `compute` gives a table of index, failed, scores and the two CDRs."""

    full_state_update = False
    values: list[torch.Tensor]

    def __init__(self) -> None:
        super().__init__()
        # Flat float32 is the one kind of list state that can be gathered when a rank has no images.
        self.add_state("values", default=[], dist_reduce_fx="cat")

    def update(self, predicted: Masks, reference: Masks, index: int) -> None:
        found = compare_masks(predicted, reference)
        row = [index, found["failed"], *(math.nan if found.get(key) is None else found[key] for key in _COLUMNS)]
        self.values.append(torch.tensor(row, dtype=torch.float32, device=self.device))
        # Thousands of tiny tensors, each between an image's large ones, would keep gigabytes from being reused.
        if len(self.values) > 32:
            self.values = [torch.cat(self.values)]

    def compute(self) -> torch.Tensor:
        table = dim_zero_cat(self.values).view(-1, 2 + len(_COLUMNS)).cpu()
        # A distributed sampler repeats images to fill its ranks. Each counts once.
        return table[torch.from_numpy(np.unique(table[:, 0].numpy(), return_index=True)[1])]

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"index": int(index), "failed": bool(lost)}
            | {key: value for key, value in zip(_COLUMNS, rest, strict=True) if not math.isnan(value)}
            for index, lost, *rest in self.compute().view(-1, 2 + len(_COLUMNS)).tolist()
        ]
