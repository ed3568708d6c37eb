"""Several graders' opinions: as a map of their votes, or as one pair of masks each."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from zoo.core.errors import ZooError
from zoo.imaging.masks import Masks
from zoo.references.regions import Marking, distinct

_MOST_GRADERS = 12


def consensus(opinions: Sequence[Masks], agreement: int) -> Masks:
    """What at least so many of the graders marked. A structure that any of them left unlabelled has no consensus."""

    def agreed(masks: list[np.ndarray | None]) -> np.ndarray | None:
        drawn = [mask.view(np.uint8) for mask in masks if mask is not None]
        return np.asarray(np.sum(drawn, 0, np.uint8) >= agreement) if len(drawn) == len(masks) else None

    return Masks(agreed([masks.disc for masks in opinions]), agreed([masks.cup for masks in opinions]))


def read_structure(path: Path, agreement: int = 1, graders: int = 1) -> np.ndarray:
    """A file that holds one structure: a binary mask, a map of probabilities, or a map of several graders' votes."""
    marking = Marking.read(path)
    # Half a vote of slack, because three of four are stored as 191, which is just under 0.75 of 255.
    return marking.whole(_shares(marking, graders) > (agreement - 0.5) / graders)


def count_graders(paths: Iterable[Path]) -> int:
    """The smallest panel whose votes give the values in these files. It is 1 for anything but maps of votes."""
    shares = []
    for marking in map(Marking.read, paths):
        if 2 < len(values := distinct(marking.pixels)[0]) <= _MOST_GRADERS + 1 and len(marking.regions()[0]) > 1:
            if any(marking.background):
                raise ZooError(f"{marking.path} should hold one structure, but it has {len(values)} values.")
            shares += (values.max(1) / _full(values.max(), 1)).tolist()
    panels = range(1, _MOST_GRADERS + 1)
    return next((n for n in panels if all(abs(share - round(share * n) / n) < 0.008 for share in shares)), 1)


def _shares(marking: Marking, graders: int) -> np.ndarray:
    strength = np.abs(marking.pixels - np.array(marking.background, np.float32)).max(2)
    return np.asarray(strength / (_full(strength.max(), graders) if graders > 1 else strength.max() or 1))


def _full(highest: float, graders: int) -> float:
    """The value that stands for all the votes, which a single map need not reach."""
    if highest <= _MOST_GRADERS:  # Votes as they were counted, or as a share.
        return max(highest, graders) if highest > 1 else 1
    return 255 if highest <= 255 else 65535
