"""The predicted range of the vertical CDR."""

import cv2
import numpy as np

from zoo.core.profiles import Profile, ProfileSet, combine_style_maps
from zoo.imaging.cleanup import to_masks
from zoo.packs.manifest import Manifest
from zoo.prediction.band import Band
from zoo.prediction.pipeline import Segmentation
from zoo.prediction.uncertainty import Maps, cdr_range
from zoo.scoring.scores import vertical_cdr


def predict_cdr_range(
    cdr: float, result: Segmentation, band: Band | None, manifest: Manifest, agreement: int | None, profile: Profile
) -> dict[str, float]:
    """Return the columns `vertical_cdr_low` and `vertical_cdr_high`, or nothing for uncalibrated weights."""
    calibration, contract, provenance = manifest.calibration, manifest.contract, manifest.provenance
    if not (crop := result.crop):
        return {}

    def measure_cdr(maps: Maps) -> float:
        if maps is result.maps[contract.output_level(agreement)]:
            return cdr
        return vertical_cdr(to_masks(maps, crop.window, result.masks.shape, contract.cleanup)) or 0

    # The range is centred on the outline that its margin was set for, whichever level or profile is drawn.
    own_level_maps = result.maps[contract.output_level(provenance.agreement)]
    if profile.margin is not None:
        edges = cdr_range(cdr, (measure_cdr(own_level_maps),) * 2, profile.margin)
    elif calibration.margin and calibration.typical_unsureness and result.unsureness:
        centre = measure_cdr(result.default_maps if profile.weights else own_level_maps)
        margin = calibration.margin * result.unsureness / calibration.typical_unsureness
        edges = cdr_range(cdr, (centre, centre), margin, estimate_profile_cdrs(result, manifest.profiles))
    elif band and provenance.cdr_margin is not None:
        edges = cdr_range(cdr, band.cdrs, provenance.cdr_margin)
    else:
        return {}
    return dict(zip(("vertical_cdr_low", "vertical_cdr_high"), edges, strict=True))


def estimate_profile_cdrs(result: Segmentation, profiles: ProfileSet) -> list[float]:
    """Return the vertical CDR under each learned profile."""
    if result.style_maps is None or len(result.style_maps) < 2 or not profiles.weights:
        return []
    maps, weights = result.style_maps.astype(np.float32), np.array(list(profiles.weights.values()), np.float32)
    disc, cup = (maps[:, 0] + combine_style_maps(maps, weights)).swapaxes(0, 1)
    return list(estimate_cdrs(disc, cup).tolist())


def estimate_cdrs(disc_logits: np.ndarray, cup_logits: np.ndarray) -> np.ndarray:
    """Estimate vertical CDRs from (count, height, width) logits, with sub-pixel edges and without drawing masks."""
    disc_height, cup_height = map(_estimate_heights, (disc_logits, np.minimum(disc_logits, cup_logits)))
    return np.asarray(cup_height / np.maximum(disc_height, 1))


def _estimate_heights(logits: np.ndarray) -> np.ndarray:
    """Count the rows with a positive logit, at 16 samples a row."""
    row_maxima = logits.max(axis=2)
    return np.asarray((cv2.resize(row_maxima, (16 * row_maxima.shape[1], len(row_maxima))) > 0).sum(axis=1))
