"""Which value stands for the background, which for the rim and which for the cup."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from zoo.core.errors import ZooError
from zoo.imaging.masks import Masks
from zoo.references.regions import Marking, Value, show

_NEAR = 0.05  # as a share of the convention's range: 127 is 128, and JPEG shifts a flat region a little


@dataclass(frozen=True)
class Convention:
    background: Value
    rim: Value
    cup: Value

    def __str__(self) -> str:
        return f"{show(self.background)} for the background, {show(self.rim)} for the rim, {show(self.cup)} for the cup"

    def role(self, value: Value) -> int | None:
        """0 for the background, 1 for the rim and 2 for the cup."""
        own = np.array([self.background, self.rim, self.cup])
        if len(value) != own.shape[1]:
            return None
        distances = np.abs(own - value).max(1)
        return int(distances.argmin()) if distances.min() <= _NEAR * np.ptp(own, axis=0).max() else None


@dataclass
class Labels:
    """A file that holds both structures, as up to three regions that have no meaning yet."""

    marking: Marking
    values: list[Value]
    numbers: np.ndarray

    @classmethod
    def of(cls, marking: Marking) -> Self:
        values, numbers = marking.regions()
        if len(values) > 3:
            listed = ", ".join(map(show, sorted(values)[:6]))
            raise ZooError(f"{marking.path} has regions of {len(values)} values ({listed}), but a mask has only three.")
        return cls(marking, values, numbers)

    def own_convention(self) -> Convention | None:
        """What its shapes say: of two regions, the cup is the one that lies deeper inside."""
        if len(self.values) < 3:
            return None
        depth = cv2.distanceTransform(np.pad(self.numbers > 0, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        rim, cup = sorted((1, 2), key=lambda number: depth[self.numbers == number].mean())
        return Convention(self.values[0], self.values[rim], self.values[cup])

    def follows(self, convention: Convention) -> bool:
        roles = list(map(convention.role, self.values))
        return roles[0] == 0 and None not in roles and len(set(roles)) == len(roles)

    def masks(self, convention: Convention | None) -> Masks:
        """With one region and no convention, it is a disc. The cup is then None, as it is where none is drawn."""
        disc = self.numbers > 0
        roles = list(map(convention.role, self.values)) if convention else []
        if 2 not in roles:
            return Masks(self.marking.whole(disc), None if disc.any() else self.marking.whole(disc))
        cup = self.numbers == roles.index(2)
        if (self.marking.pixels != np.array(self.values, np.float32)[self.numbers]).any():
            # A soft edge between background and rim can pass through the cup's value, and leave a thread of it.
            kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
            near_background = cv2.dilate((~disc).view(np.uint8), kernel).view(bool)
            cup &= ~near_background | cv2.morphologyEx(cup.view(np.uint8), cv2.MORPH_OPEN, kernel).view(bool)
        return Masks(self.marking.whole(disc), self.marking.whole(cup))
