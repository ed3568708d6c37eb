"""Fitting profile weights to reference masks or reference CDRs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from zoo.core.contract import Contract
from zoo.core.profiles import ProfileSet, combine_style_maps, compute_level_logits
from zoo.imaging.masks import Masks
from zoo.prediction.cdr_range import estimate_cdrs
from zoo.results.style_maps import StyleMaps

_FIT_SIZE = 64  # side of the maps that masks are fitted on, in pixels
_ITERATIONS = 20
_PRIOR_STRENGTH = 0.005  # of the Gaussian prior, in units of one image's loss
_CDR_PRIOR_STRENGTH = 0.01  # likewise, in units of one image's absolute CDR error
_CDR_GRID = np.linspace(-6, 6, 121, dtype=np.float32)  # in standard deviations of the learned profiles
_ISOTROPIC_VARIANCE = 0.05  # as a fraction of the learned profiles' total variance


class ProfileFitter(Protocol):
    def fit_weights(self, indices: np.ndarray) -> np.ndarray:
        """Return weights of shape (structures, 1 + style maps), fitted to the references at `indices`."""


def select_level(maps: StyleMaps, contract: Contract, profiles: ProfileSet, agreement: int | None) -> np.ndarray:
    """Return `maps.maps` with each base map replaced by the default profile's logits at level `agreement`."""
    values = maps.maps.astype(np.float32)
    level_steps = np.array(profiles.level_steps, np.float32)
    logits = compute_level_logits(values, np.zeros(values.shape[:2], np.float32), level_steps, contract)
    values[:, 0] = logits[(contract.levels or (None,)).index(contract.output_level(agreement))]
    return values


def compute_prior_covariance(profiles: ProfileSet, structure: int) -> np.ndarray:
    """Return the covariance of one structure's weights between graders, estimated from the learned profiles."""
    rows = np.array([weights[structure] for weights in profiles.weights.values()]).reshape(-1, profiles.weight_count)
    rows = rows[rows.any(axis=1)]
    if not len(rows):  # Trained on one grader: only the constant map has a known meaning.
        return np.diag([4.0, *[0.1] * (profiles.weight_count - 1)])
    covariance = rows.T @ rows / len(rows)
    return np.asarray(covariance + _ISOTROPIC_VARIANCE * np.trace(covariance) * np.eye(len(covariance)))


@dataclass
class MaskExample:
    """One image's maps and reference masks, at `_FIT_SIZE`. A structure that is not labelled has no target."""

    maps: np.ndarray
    targets: list[np.ndarray | None]

    @classmethod
    def from_masks(cls, level_maps: np.ndarray, stored: StyleMaps, masks: Masks, contract: Contract) -> MaskExample:
        resized = [[cv2.resize(values, (_FIT_SIZE, _FIT_SIZE)).ravel() for values in maps] for maps in level_maps]
        labelled = masks.resized(stored.shape).present()
        crops = {
            name: stored.window.cut(mask.view(np.uint8) * np.uint8(255), _FIT_SIZE) for name, mask in labelled.items()
        }
        targets = [crops[name].ravel() / np.float32(255) if name in crops else None for name in contract.structures]
        return cls(np.array(resized), targets)


class MaskFitter:
    """Minimises cross-entropy plus Dice loss for each structure, under a Gaussian prior centred on the default."""

    def __init__(self, examples: Sequence[MaskExample], profiles: ProfileSet) -> None:
        self.examples, self.profiles = examples, profiles

    def fit_weights(self, indices: np.ndarray) -> np.ndarray:
        weights = np.zeros(self.examples[0].maps.shape[:2])
        for structure in range(len(weights)):
            if labelled := [self.examples[i] for i in indices if self.examples[i].targets[structure] is not None]:
                maps = np.array([example.maps[structure] for example in labelled])
                targets = np.array([example.targets[structure] for example in labelled])
                precision = np.linalg.inv(compute_prior_covariance(self.profiles, structure))
                weights[structure] = _minimise_mask_loss(maps, targets, _PRIOR_STRENGTH * precision)
        return weights


def _minimise_mask_loss(maps: np.ndarray, targets: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Run BFGS with backtracking. `maps` is (images, 1 + style maps, pixels), and `targets` (images, pixels)."""
    base, features = maps[:, 0].copy(), maps.copy()
    features[:, 0] = 1
    target_areas = targets.sum(axis=1, keepdims=True)

    def evaluate_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = base + weights.astype(np.float32) @ features
        predicted = 0.5 + 0.5 * np.tanh(0.5 * logits)
        cross_entropy = np.maximum(logits, 0) - np.log(np.maximum(predicted, 1 - predicted)) - targets * logits
        total = predicted.sum(axis=1, keepdims=True) + target_areas + 1
        dice = (2 * (predicted * targets).sum(axis=1, keepdims=True) + 1) / total
        slopes = (predicted - targets) / logits.shape[1] + (dice - 2 * targets) / total * predicted * (1 - predicted)
        loss = cross_entropy.mean(axis=1).sum() + (1 - dice).sum() + weights @ precision @ weights / 2
        return float(loss), (features @ slopes[..., None]).sum(axis=0)[:, 0] + precision @ weights

    weights = np.zeros(len(precision))
    inverse_hessian = np.linalg.inv(precision) / len(maps)
    loss, gradient = evaluate_loss(weights)
    for _ in range(_ITERATIONS):
        step = -inverse_hessian @ gradient
        while (trial := evaluate_loss(weights + step))[0] > loss and np.abs(step).max() > 1e-3:
            step /= 2
        gain, change = loss - trial[0], trial[1] - gradient
        if gain < 1e-5 * len(maps):
            break
        weights, (loss, gradient) = weights + step, trial
        if (curvature := change @ step) > 0:
            projection = np.eye(len(step)) - np.outer(step, change) / curvature
            inverse_hessian = projection @ inverse_hessian @ projection.T + np.outer(step, step) / curvature
    return weights


class CdrFitter:
    """Searches along the direction in which the learned cup profiles differ most, for the least absolute error."""

    def __init__(self, level_maps: Sequence[np.ndarray], cdrs: Sequence[float], profiles: ProfileSet) -> None:
        variances, directions = np.linalg.eigh(compute_prior_covariance(profiles, 1))
        self.candidates = np.outer(_CDR_GRID, np.sqrt(variances[-1]) * directions[:, -1]).astype(np.float32)
        predicted = [
            estimate_cdrs(disc[None, 0], cup[0] + combine_style_maps(cup, self.candidates)) for disc, cup in level_maps
        ]
        self.errors = np.abs(np.array(predicted) - np.array(cdrs)[:, None])

    def fit_weights(self, indices: np.ndarray) -> np.ndarray:
        losses = self.errors[indices].sum(axis=0) + _CDR_PRIOR_STRENGTH * _CDR_GRID**2 / 2
        cup_weights = self.candidates[losses.argmin()]
        return np.array([np.zeros_like(cup_weights), cup_weights])
