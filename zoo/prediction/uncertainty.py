"""How unsure a network is of an outline, and the CDR's range that follows from it."""

from collections.abc import Sequence

import numpy as np

from zoo.imaging.geometry import height

COVERAGE = 0.8  # of single graders' CDRs, in a predicted range
Maps = dict[str, np.ndarray]  # probabilities, by structure


def unsureness(maps: Maps) -> float:
    """How wide the zone is in which the network hedges, relative to the disc: around each outline, and in the CDR."""
    areas = [np.count_nonzero(probability > 0.5) + 1 for probability in maps.values()]
    hedged = [np.minimum(probability, 1 - probability).sum() for probability in maps.values()]
    # An area over a circumference is a width, so that a small cup is no cause for doubt.
    widths = [zone / np.sqrt(area * max(areas)) for zone, area in zip(hedged, areas, strict=True)]
    if len(maps) > 1:
        widths.append((height(maps["cup"] > 0.15) - height(maps["cup"] > 0.85)) / max(1, height(maps["disc"] > 0.5)))
    return float(np.mean(widths))


def cdr_range(
    cdr: float, centre: tuple[float, float], margin: float, included: Sequence[float] = ()
) -> tuple[float, float]:
    """Return `centre` widened by `margin`, and further where needed to contain `cdr` and the `included` CDRs."""
    return max(0.0, min(cdr, centre[0] - margin, *included)), min(1.0, max(cdr, centre[1] + margin, *included))
