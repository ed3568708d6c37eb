"""A photograph's disc and cup."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from zoo.imaging.geometry import Circle, bounds


@dataclass(frozen=True)
class Masks:
    """Boolean masks at the photograph's size. The disc includes the cup.

    None means "not labelled" or "not predicted". That differs from an empty mask, which says "there is none".
    """

    disc: np.ndarray | None
    cup: np.ndarray | None = None

    def present(self) -> dict[str, np.ndarray]:
        return {name: mask for name, mask in (("disc", self.disc), ("cup", self.cup)) if mask is not None}

    @property
    def outer(self) -> np.ndarray:
        """The disc, or the cup where there is only that."""
        return next(iter(self.present().values()))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.outer.shape

    def circle(self) -> Circle | None:
        return Circle.of(self.outer) if self.present() else None

    def to_grey(self, out: np.ndarray | None = None) -> np.ndarray:
        """REFUGE's convention: 255 background, 128 rim, 0 cup."""
        grey = np.empty(self.shape, np.uint8) if out is None else out
        grey[:] = 255
        for name, mask in self.present().items():
            region = bounds(mask)
            grey[region][mask[region]] = 128 if name == "disc" else 0
        return grey

    def changed(self, change: Callable[[np.ndarray], np.ndarray]) -> Masks:
        return Masks(*(None if mask is None else change(mask) for mask in (self.disc, self.cup)))

    def resized(self, shape: tuple[int, ...]) -> Masks:
        if not self.present() or self.shape == shape[:2]:
            return self
        return self.changed(lambda mask: cv2.resize(mask.view(np.uint8) * np.uint8(255), shape[1::-1]) > 127)
