"""Cross-validating a fitted profile over patients, and setting its CDR range from the out-of-fold errors."""

import math
from collections.abc import Sequence

import numpy as np

from zoo.calibration.fitting import ProfileFitter
from zoo.prediction.uncertainty import COVERAGE

_MAX_FOLDS = 10
_MIN_GAIN = 0.5  # in standard errors


def fit_out_of_fold(fitter: ProfileFitter, patients: Sequence[str]) -> list[np.ndarray]:
    """Return, for each image, weights that were fitted without any image of its patient."""
    folds = np.unique(patients, return_inverse=True)[1] % _MAX_FOLDS
    weights = {fold: fitter.fit_weights(np.flatnonzero(folds != fold)) for fold in np.unique(folds)}
    return [weights[fold] for fold in folds]


def is_gain(gains: Sequence[float], patients: Sequence[str]) -> bool:
    """Return whether the mean of the images' `gains` is positive by a margin of its standard error over patients."""
    residuals = np.bincount(np.unique(patients, return_inverse=True)[1], np.subtract(gains, np.mean(gains)))
    standard_error = math.sqrt((residuals**2).sum() * len(residuals) / (len(residuals) - 1)) / len(gains)
    return bool(np.mean(gains) > _MIN_GAIN * standard_error)


def compute_margin(errors: Sequence[float], patient_count: int) -> tuple[float, tuple[float, float]]:
    """Return the conformal half-width for absolute `errors`, and the 95% interval of its coverage of new references.

    The coverage of the k-th smallest of n errors follows Beta(k, n + 1 - k). A patient's images are correlated, so
    both parameters are scaled to `patient_count`.
    """
    rank = min(len(errors), math.ceil(COVERAGE * (len(errors) + 1)))
    alpha, beta = np.array([rank, len(errors) + 1 - rank]) * (patient_count + 1) / (len(errors) + 1)
    low, high = np.quantile(np.random.default_rng(0).beta(alpha, beta, size=100_000), [0.025, 0.975]).round(2)
    return float(np.sort(errors)[rank - 1]), (float(low), float(high))
