"""Where graders would differ: between what all of them would mark and what any one would."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from zoo.core.contract import Contract
from zoo.imaging.cleanup import to_masks
from zoo.imaging.geometry import Window, height
from zoo.imaging.masks import Masks
from zoo.prediction.pipeline import Segmentation

_SIDE = 384  # The band is cleaned at this size, whatever the camera. One row is then 0.004 of the CDR.


@dataclass
class Band:
    """Two pairs of masks, each of which covers `window` and not the whole photograph."""

    window: Window
    narrowest: Masks
    widest: Masks

    @classmethod
    def of(cls, result: Segmentation, contract: Contract, learnt_levels: Collection[int]) -> Self | None:
        levels = (contract.graders, 1)
        if not result.crop or len(contract.structures) < 2 or not set(levels) <= set(learnt_levels):
            return None
        whole = Window(0, 0, _SIDE)
        narrowest, widest = (to_masks(result.maps[level], whole, (_SIDE, _SIDE), "smooth") for level in levels)
        return cls(result.crop.window, narrowest, widest)

    @property
    def cdrs(self) -> tuple[float, float]:
        """The heights of the two cups over one disc's, which is midway between the two."""
        disc = max(1, (height(self.narrowest.outer) + height(self.widest.outer)) / 2)
        low, high = (min(1.0, height(masks.present()["cup"]) / disc) for masks in (self.narrowest, self.widest))
        return low, high
