"""Setting a pack's flag for an unsure outline, and its range of the CDR, on photographs that runs had not seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zoo.packs.manifest import Calibration, Coverage
from zoo.prediction.uncertainty import COVERAGE, cdr_range
from zoo.scoring.scores import ImageScores

_FLAGGED = 0.1  # of ordinary photographs, which leaves room for the other flags
_USUAL_HARDNESS = 1.3  # About that share is harder than this on a camera that a model has not seen.


@dataclass
class HeldOut:
    """One run's scores on photographs that it had not seen, beside its unsureness on photographs like its own."""

    name: str
    rows: Sequence[ImageScores]
    typical_unsureness: float

    def measured(self) -> list[tuple[ImageScores, float]]:
        """Each row that has a CDR on both sides, with its hardness."""
        rows = (row for row in self.rows if row.vertical_cdr_bias is not None and row.unsureness)
        return [(row, row["unsureness"] / self.typical_unsureness) for row in rows]


def calibrate(typical_unsureness: float, held_out: Sequence[HeldOut] = (), *, by_data_set: bool = False) -> Calibration:
    """A longer training is surer of everything. So each run's unsureness counts relative to its own typical one.

    With `by_data_set`, each part has its own graders, and the margin is the largest that any part needs.
    """
    parts = [part for part in held_out if part.measured()]
    if len(parts) < 2:
        return Calibration(typical_unsureness=typical_unsureness, unsure_above=_USUAL_HARDNESS * typical_unsureness)
    hardness = [[own for _, own in part.measured()] for part in parts]

    def compute_margin(selected: Sequence[HeldOut]) -> float:
        return max(_margin([part]) for part in selected) if by_data_set else _margin(selected)

    coverage = [_coverage(part, compute_margin([other for other in parts if other is not part])) for part in parts]
    return Calibration(
        typical_unsureness=typical_unsureness,
        unsure_above=_quantile(hardness, 1 - _FLAGGED) * typical_unsureness,
        margin=compute_margin(parts),
        coverage={part.name: own for part, own in zip(parts, coverage, strict=True)},
    )


def _opinions(row: ImageScores) -> list[float]:
    return row.opinions or [row["reference_cdr"]]


def _list_profile_cdrs(row: ImageScores) -> list[float]:
    return [cdr for cdr in (row.min_profile_cdr, row.max_profile_cdr) if cdr is not None]


def _is_within_profiles(row: ImageScores, cdr: float) -> bool:
    return bool(cdrs := _list_profile_cdrs(row)) and cdrs[0] <= cdr <= cdrs[1]


def _margin(parts: Sequence[HeldOut]) -> float:
    """Conformal prediction: how far off an opinion lies, for its picture's hardness, where a fifth lie farther."""
    misses = [
        [
            0 if _is_within_profiles(row, opinion) else abs(opinion - row["vertical_cdr"]) / hardness
            for row, hardness in part.measured()
            for opinion in _opinions(row)
        ]
        for part in parts
    ]
    return _quantile(misses, COVERAGE)


def _quantile(parts: Sequence[Sequence[float]], share: float) -> float:
    """Each part weighs the same. Few values ask for a slightly higher rank."""
    values, weights = np.concatenate(parts), np.concatenate([[1 / len(part)] * len(part) for part in parts])
    share = min(1.0, math.ceil(share * (len(values) + 1)) / len(values))
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def _coverage(part: HeldOut, margin: float) -> Coverage:
    held, widths = [], []
    for row, hardness in part.measured():
        low, high = cdr_range(
            row["vertical_cdr"], (row["vertical_cdr"],) * 2, margin * hardness, _list_profile_cdrs(row)
        )
        held += [low <= opinion <= high for opinion in _opinions(row)]
        widths.append(high - low)
    return Coverage(opinions=len(held), held=float(np.mean(held)), mean_width=float(np.mean(widths)))
