"""Whether what was read from a file is a disc with its cup. A misread file hardly ever is."""

from dataclasses import dataclass

import cv2
import numpy as np

from zoo.imaging.geometry import bounds
from zoo.imaging.masks import Masks

_SPECK = 0.02  # of the structure's area
_LEAST_PIXELS = 10
_HOLE = 0.05
_LEAST_ROUNDNESS = 0.3  # of the enclosing circle's area. The most oval of the public sets' discs fills 0.4.
_CUP_OUTSIDE = 0.1


@dataclass(frozen=True)
class Fault:
    cause: str
    is_misreading: bool  # as opposed to what a poor model might really draw


def checked(masks: Masks) -> tuple[Masks, list[Fault]]:
    """The masks without specks and pinholes, with the cup inside the disc; and what is still wrong with them."""
    cleaned, faults = {}, []
    for name, mask in masks.present().items():
        cleaned[name], box = np.zeros(mask.shape, bool), bounds(mask)
        cleaned[name][box], found = _check_region(name, mask[box])
        faults += found
    disc, cup = cleaned.get("disc"), cleaned.get("cup")
    if disc is None or cup is None or not cup[box := bounds(cup)].any():
        return Masks(disc, cup), faults
    outside = (cup[box] & ~disc[box]).sum() / cup[box].sum()
    disc[box] |= cup[box]
    if outside > _CUP_OUTSIDE:
        # A file of the rim alone is a ring or a crescent, which its cup makes whole.
        if outside > 0.9 and not _check_region("disc", disc[bounds(disc)])[1]:
            return Masks(disc, cup), [fault for fault in faults if fault.cause.startswith("the cup")]
        faults.append(Fault("the cup lies outside the disc. Are the two swapped", False))
    elif np.count_nonzero(disc) <= 1.01 * np.count_nonzero(cup[box]):
        faults.append(Fault("the cup fills the whole disc, which leaves no rim", False))
    return Masks(disc, cup), faults


def _check_region(name: str, mask: np.ndarray) -> tuple[np.ndarray, list[Fault]]:
    if not mask.size:
        return mask, []
    _, parts, statistics, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask).view(np.uint8))
    areas = statistics[1:, cv2.CC_STAT_AREA]
    kept = np.concatenate([[False], areas >= max(_LEAST_PIXELS, _SPECK * areas.max())])[parts]
    outlines, _ = cv2.findContours(kept.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return kept, []
    solid = cv2.drawContours(np.zeros(mask.shape, np.uint8), outlines, -1, 1, cv2.FILLED).view(bool)
    if kept.sum() < (1 - _HOLE) * solid.sum():
        return kept, [Fault(f"the {name} is a ring or an outline, and not a solid region", True)]
    if len(outlines) > 1:
        return solid, [Fault(f"the {name} is in {len(outlines)} separate parts", False)]
    if solid.sum() < _LEAST_ROUNDNESS * np.pi * cv2.minEnclosingCircle(outlines[0])[1] ** 2 / (1 + (name == "cup")):
        return solid, [Fault(f"the {name} is far from round", False)]
    return solid, []
