"""Agreement between two measurements of the same eyes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zoo.prediction.uncertainty import COVERAGE
from zoo.scoring.summary import times_drawn


@dataclass
class Agreement:
    """Differences are the results' values less the reference's.

    Attributes:
        n: The photographs that both sides have measured.
        left_out: Those that the reference has, and one side has no value for.
        icc: ICC(A,1): two-way, absolute agreement, single measure. None where all values are the same.
        lower: With `upper`, the 95% limits of agreement.
    """

    n: int
    left_out: int
    patients: int
    icc: float | None
    icc_interval: list[float] | None
    bias: float
    bias_interval: list[float]
    lower: float
    upper: float
    mean_absolute_error: float

    @property
    def digits(self) -> int:
        """The decimals worth showing: one for sizes in pixels."""
        return 3 if max(abs(self.lower), abs(self.upper)) < 10 else 1

    def icc_text(self, digits: int, label: str = "") -> str:
        if self.icc is None or not self.icc_interval:
            return ""
        return "{:.{d}f} ({}{:.{d}f} to {:.{d}f})".format(self.icc, label, *self.icc_interval, d=digits)


def agreement(ours: np.ndarray, theirs: np.ndarray, patients: Sequence[object], left_out: int = 0) -> Agreement:
    """The intervals resample patients or, where all photographs are of one patient, the photographs."""
    numbers: dict[object, int] = {}
    groups = np.array([numbers.setdefault(patient, len(numbers)) for patient in patients])
    n, differences = len(ours), ours - theirs
    bias, spread = float(differences.mean()), float(differences.std(ddof=1))
    groups = groups if len(numbers) > 1 else np.arange(n)
    iccs, biases = [], []
    with np.errstate(invalid="ignore", divide="ignore"):
        icc = float(_icc(n, *_mean_squares(ours, theirs, np.ones((1, n))))[0])
        for times in (own[:, groups] for own in times_drawn(int(groups.max()) + 1, 2000)[1:]):
            iccs += _icc(times.sum(1), *_mean_squares(ours, theirs, times)).tolist()
            biases += (times @ differences / times.sum(1)).tolist()
    has_icc, ends = math.isfinite(icc), [0.025, 0.975]
    icc_interval = np.quantile(list(filter(math.isfinite, iccs)), ends).tolist() if has_icc else None
    return Agreement(
        *(n, left_out, len(numbers), icc if has_icc else None, icc_interval),
        *(bias, np.quantile(biases, ends).tolist(), bias - 1.96 * spread, bias + 1.96 * spread),
        float(np.abs(differences).mean()),
    )


def range_ends(differences: np.ndarray, patients: Sequence[object]) -> tuple[float, float, float]:
    """The two differences that hold 80% of the references between them, and how many they hold out of fold."""

    def ends(known: np.ndarray) -> tuple[float, float]:
        # Conformal prediction: the ranks that leave a tenth of new differences beyond each end.
        rank, ordered = max(1, math.floor((1 - COVERAGE) / 2 * (len(known) + 1) + 1e-9)), np.sort(known)
        return min(0.0, float(ordered[rank - 1])), max(0.0, float(ordered[-rank]))

    folds = np.unique(list(map(str, patients)), return_inverse=True)[1] % 10
    held = []
    for fold in np.unique(folds):
        low, high = ends(differences[folds != fold])
        held += ((low <= differences[folds == fold]) & (differences[folds == fold] <= high)).tolist()
    return *ends(differences), float(np.mean(held))


def _mean_squares(first: np.ndarray, second: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, ...]:
    """Between eyes, between the two sides, and the rest. Each row of `times` says how often each eye counts."""
    n, sums, differences = times.sum(1), first + second - (first + second).mean(), first - second

    def variance(values: np.ndarray) -> np.ndarray:
        return np.asarray(np.maximum(0, times @ values**2 - (times @ values) ** 2 / n) / (n - 1))

    return variance(sums) / 2, (times @ differences) ** 2 / n / 2, variance(differences) / 2


def _icc(n: int | np.ndarray, eyes: np.ndarray, sides: np.ndarray, rest: np.ndarray) -> np.ndarray:
    return np.asarray((eyes - rest) / (eyes + rest + 2 * (sides - rest) / n))
