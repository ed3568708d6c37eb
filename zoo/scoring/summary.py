"""Scores over many images: means, standard deviations and bootstrap intervals."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from zoo.scoring.scores import KEYS, Definition, ImageScores, Scores, defined

AUC = "glaucoma_auc"
_RESAMPLES = 2000


@dataclass
class Spread:
    images: int
    std: float | None
    interval: list[float] | None  # 95%
    groups: int | None = None  # how many patients, or photographs without one, were resampled


@dataclass(kw_only=True)
class Summary(Scores):
    """Means under the scores' own keys. Over several data sets, each set weighs the same and has its own too."""

    glaucoma_auc: float | None = defined(
        "the chance that an eye with glaucoma gets a larger vertical CDR than a normal one", "0 to 1", "higher"
    )
    images: int
    failures: int
    spread: dict[str, Spread]
    by_data: dict[str, Summary] = field(default_factory=dict)


DEFINITIONS: dict[str, Definition] = {f.name: f.metadata["definition"] for f in fields(Summary) if f.metadata}


def mean_scores(rows: Sequence[ImageScores]) -> dict[str, float]:
    """The means alone, which is quick."""
    parts = [_Resampled(part, resamples=0) for part in _by_data(rows).values()]
    means = {key: [found[0] for part in parts if (found := part.estimates(key)) is not None] for key in DEFINITIONS}
    return {key: float(np.mean(values)) for key, values in means.items() if values}


def summarise(rows: Sequence[ImageScores], *, to_decide: bool = False) -> Summary:
    """The same rows give the same intervals, in whichever order they come.

    On a few dozen patients a bootstrap interval is a little too narrow. One that is `to_decide` something is widened
    as Student's t is (Hesterberg's expanded percentile interval).
    """
    parts = {name: _Resampled(part, _RESAMPLES) for name, part in _by_data(rows).items()}
    summary = _joined(list(parts.values()), to_decide)
    summary.by_data = {name: _joined([part], to_decide) for name, part in parts.items() if len(parts) > 1}
    return summary


def _by_data(rows: Sequence[ImageScores]) -> dict[str, list[ImageScores]]:
    parts = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row.data, row.reference_hash, row.image)):
        parts[row.data].append(row)
    return parts


def _joined(parts: Sequence[_Resampled], widened: bool) -> Summary:
    rows = [row for part in parts for row in part.rows]
    summary = Summary(images=len(rows), failures=sum(row.failed for row in rows), spread={})
    for key in DEFINITIONS:
        if not (scored := [(part, found) for part in parts if (found := part.estimates(key)) is not None]):
            continue
        # Shifted against each other, since sets of one size share their draws.
        drawn = np.mean([np.roll(found[1:], shift) for shift, (_, found) in enumerate(scored)], 0)
        values = np.concatenate([part.values(key) for part, _ in scored])
        groups = sum(len(set(part.groups[~np.isnan(part.values(key))])) for part, _ in scored)
        values = values[~np.isnan(values)]
        std = float(values.std(ddof=1)) if len(values) > 1 and key != AUC else None
        tail = _widened_tail(groups) if widened and groups > 1 else 0.025
        interval = np.nanquantile(drawn, [tail, 1 - tail]).tolist() if groups > 1 else None
        setattr(summary, key, float(np.mean([found[0] for _, found in scored])))
        summary.spread[key] = Spread(len(values), std, interval, groups)
    return summary


def _widened_tail(groups: int) -> float:
    t = 1.96 + 2.37 / (groups - 1) + 2.82 / (groups - 1) ** 2  # Student's quantile, by Fisher's series
    return NormalDist().cdf(-t * (groups / (groups - 1)) ** 0.5)


class _Resampled:
    """One data set's rows. A patient's eyes are alike, so they are drawn together."""

    def __init__(self, rows: list[ImageScores], resamples: int) -> None:
        self.rows = rows
        numbers: dict[object, int] = {}
        self.groups = np.array([numbers.setdefault(row.group or n, len(numbers)) for n, row in enumerate(rows)])
        self._times = times_drawn(len(numbers), resamples) if resamples else [np.ones((1, len(numbers)), np.uint8)]
        self._estimates: dict[str, np.ndarray | None] = {}

    def values(self, key: str) -> np.ndarray:
        """NaN where an image has none."""
        if key == AUC:
            cdrs = (row.vertical_cdr if row.diagnosis in ("glaucoma", "normal") else None for row in self.rows)
            return np.array(list(cdrs), float)
        return np.array([row[key] for row in self.rows], float)

    def estimates(self, key: str) -> np.ndarray | None:
        """The figure for the rows as they are, and then for each resample."""
        if not self._estimates:
            values = np.stack([self.values(score) for score in KEYS], 1)
            totals = np.zeros((self.groups.max() + 1, 2 * len(KEYS)))
            np.add.at(totals, self.groups, np.hstack([np.nan_to_num(values), ~np.isnan(values)]))
            sums, counts = np.hsplit(np.vstack([times @ totals for times in self._times]), 2)
            with np.errstate(invalid="ignore"):
                found = dict(zip(KEYS, (sums / counts).T, strict=True)) | {AUC: self._auc()}
            self._estimates = {key: None if np.isnan(own[0]) else own for key, own in found.items()}
        return self._estimates[key]

    def _auc(self) -> np.ndarray:
        cdrs = self.values(AUC)
        ill, well = (
            np.flatnonzero([row.diagnosis == diagnosis for row in self.rows] & ~np.isnan(cdrs))
            for diagnosis in ("glaucoma", "normal")
        )
        well = well[np.argsort(cdrs[well])]
        below, not_above = (np.searchsorted(cdrs[well], cdrs[ill], side) for side in ("left", "right"))
        found = []
        for times in self._times:
            passed = np.pad(times[:, self.groups[well]].cumsum(1, dtype=float), ((0, 0), (1, 0)))
            weights = times[:, self.groups[ill]]
            found.append(
                (weights * (passed[:, below] + passed[:, not_above]) / 2).sum(1) / weights.sum(1) / passed[:, -1]
            )
        return np.concatenate(found)


@lru_cache(maxsize=2)
def times_drawn(groups: int, resamples: int) -> list[np.ndarray]:
    """How often the sample itself, and then each resample, holds each group. All scores and runs share the draws."""
    random = np.random.default_rng(0)
    # In twenty parts of bytes, which keeps memory small.
    parts = (random.integers(groups, size=(resamples // 20, groups)) for _ in range(20))
    counted = [np.array([np.bincount(drawn, minlength=groups) for drawn in part], np.uint8) for part in parts]
    return [np.ones((1, groups), np.uint8), *counted]
