"""The scores of one prediction against its reference."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

import cv2
import numpy as np

from zoo.core.profiles import DEFAULT_PROFILE
from zoo.imaging.geometry import Circle, bounds, height, radii
from zoo.imaging.masks import Masks

BLE_RAYS = 24
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True)
class Definition:
    meaning: str
    unit: Literal["0 to 1", "pixels", "CDR"]
    better: Literal["higher", "lower", "nearer to zero"]

    @property
    def digits(self) -> int:
        return 2 if self.unit == "pixels" else 3


def defined(meaning: str, unit: Any, better: Any) -> Any:
    return field(default=None, metadata={"definition": Definition(meaning, unit, better)})


_F1 = "F1, also called Dice: twice the overlap of the two {}s, over the sum of their areas"
_BLE = "boundary localisation error: the mean distance between the two {}s' outlines, along 24 rays"
_OE = "overlap error: the share of the two {}s' joint area that only one of them covers"
_ASSD = "average symmetric surface distance: the mean distance from either {}'s outline to the other's"
_HD95 = "95th-percentile Hausdorff distance: how far apart the two {}s' outlines are near their worst"


@dataclass(kw_only=True)
class Scores:
    """One image's scores, or their means. A new field here appears in every table, and in W&B."""

    disc_f1: float | None = defined(_F1.format("disc"), "0 to 1", "higher")
    cup_f1: float | None = defined(_F1.format("cup"), "0 to 1", "higher")
    disc_ble: float | None = defined(_BLE.format("disc"), "pixels", "lower")
    cup_ble: float | None = defined(_BLE.format("cup"), "pixels", "lower")
    disc_oe: float | None = defined(_OE.format("disc"), "0 to 1", "lower")
    cup_oe: float | None = defined(_OE.format("cup"), "0 to 1", "lower")
    vertical_cdr_error: float | None = defined("the absolute difference of the two vertical CDRs", "CDR", "lower")
    disc_assd: float | None = defined(_ASSD.format("disc"), "pixels", "lower")
    cup_assd: float | None = defined(_ASSD.format("cup"), "pixels", "lower")
    disc_hd95: float | None = defined(_HD95.format("disc"), "pixels", "lower")
    cup_hd95: float | None = defined(_HD95.format("cup"), "pixels", "lower")
    vertical_cdr_bias: float | None = defined(
        "the predicted vertical CDR less the reference's, in the images that were measured", "CDR", "nearer to zero"
    )

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)


KEYS = tuple(score.name for score in fields(Scores))


@dataclass(kw_only=True)
class _Image:
    index: int = 0
    image: str = ""
    image_hash: str = ""
    reference_hash: str = ""
    data: str = ""
    failed: bool = False
    seen_in_training: bool = False


@dataclass(kw_only=True)
class ImageScores(Scores, _Image):
    """A row of a per-image table.

    Attributes:
        reference_hash: Stands for the photograph and its reference together.
        data: Its data set's name.
        narrowest_cdr: With `widest_cdr`, the CDRs of a model's outermost agreement levels.
        unsureness: How much the network hedged.
        expert_cdrs: Each grader's own CDR, with spaces between them.
        group: Shared by the photographs of one patient. Intervals resample these groups.
        profile: The name of the grader profile that the prediction used.
        min_profile_cdr: With `max_profile_cdr`, the extremes of the CDR over the model's learned profiles.
    """

    vertical_cdr: float | None = None
    reference_cdr: float | None = None
    narrowest_cdr: float | None = None
    widest_cdr: float | None = None
    expert_cdrs: str = ""
    diagnosis: str | None = None
    group: str = ""
    unsureness: float | None = None
    profile: str = DEFAULT_PROFILE
    min_profile_cdr: float | None = None
    max_profile_cdr: float | None = None

    @property
    def opinions(self) -> list[float]:
        return [float(cdr) for cdr in self.expert_cdrs.split()]


def compare_masks(predicted: Masks, reference: Masks) -> dict[str, Any]:
    """All that a row of `ImageScores` takes from the masks."""
    if not reference.present():
        return {"failed": not predicted.outer.any(), "vertical_cdr": vertical_cdr(predicted)}
    predicted, reference = close_up(predicted, reference)
    cdrs = {"vertical_cdr": vertical_cdr(predicted), "reference_cdr": vertical_cdr(reference)}
    return {"failed": failed(predicted, reference), **cdrs, **score(predicted, reference)}


def score(predicted: Masks, reference: Masks) -> dict[str, float]:
    """Every score for which both sides have the structure. An empty reference only scores a false positive."""
    scores: dict[str, float] = {}
    predicted, reference = close_up(predicted, reference)
    guesses, centre = predicted.present(), reference.circle()
    lacks_disc = reference.disc is not None and not centre
    for name, truth in reference.present().items():
        if name not in guesses or (lacks_disc and not guesses[name].any()):
            continue
        guess = guesses[name]
        scores[f"{name}_f1"] = dice = compute_dice(guess, truth)
        scores[f"{name}_oe"] = 1 - dice / (2 - dice)
        # Without a reference disc the rays start from the prediction, so that a false one still costs.
        origin = centre or Circle.of(guess)
        errors = np.abs(radii(guess, origin, BLE_RAYS) - radii(truth, origin, BLE_RAYS)) if origin else 0
        scores[f"{name}_ble"] = float(np.mean(errors))
        there, back = _surface_distances(guess, truth, origin) if origin else (np.zeros(1), np.zeros(1))
        scores[f"{name}_assd"] = float(np.concatenate([there, back]).mean())
        scores[f"{name}_hd95"] = float(max(np.percentile(there, 95), np.percentile(back, 95)))
    ratios = vertical_cdr(predicted), vertical_cdr(reference)
    if ratios[0] is not None and ratios[1] is not None and not lacks_disc:
        scores["vertical_cdr_error"] = abs(ratios[0] - ratios[1])
        if not failed(predicted, reference):  # Its CDR of 0 is a penalty, and would pass for a measurement.
            scores["vertical_cdr_bias"] = ratios[0] - ratios[1]
    return scores


def compute_dice(first: np.ndarray, second: np.ndarray) -> float:
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / total) if total else 1.0


def failed(predicted: Masks, reference: Masks) -> bool:
    """Whether there was something to find and nothing was."""
    expected = [mask for name, mask in reference.present().items() if name in predicted.present()]
    return any(mask.any() for mask in expected) and not predicted.outer.any()


def vertical_cdr(masks: Masks) -> float | None:
    """Rows spanned by the cup over rows spanned by the disc. A failed, empty prediction scores as 0."""
    if masks.disc is None or masks.cup is None:
        return None
    return height(masks.cup) / disc if (disc := height(masks.disc)) else 0.0


def close_up(*all_masks: Masks) -> list[Masks]:
    """The part of them that holds anything. All further work then costs the same for any size of frame."""
    boxes = [box for masks in all_masks for mask in masks.present().values() if (box := bounds(mask))[0].stop]
    sides = zip(*boxes or [(slice(0, 1), slice(0, 1))], strict=True)
    rows, columns = (slice(min(side.start for side in own), max(side.stop for side in own)) for own in sides)
    return [masks.changed(lambda mask: mask[rows, columns]) for masks in all_masks]


def _surface_distances(first: np.ndarray, second: np.ndarray, origin: Circle) -> tuple[np.ndarray, np.ndarray]:
    """From each edge pixel of one mask to the nearest of the other, both ways. An empty mask is a dot at the origin."""
    edges = []
    for mask in (first, second):
        solid = np.ascontiguousarray(mask).view(np.uint8)
        edge = solid - cv2.erode(solid, _CROSS, borderValue=0)
        edge[int(origin.y), int(origin.x)] |= not edge.any()
        edges.append(edge.view(bool))
    box = bounds(edges[0] | edges[1])
    one, other = edges[0][box], edges[1][box]
    to_one, to_other = (
        cv2.distanceTransform((~e).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for e in (one, other)
    )
    # OpenCV's last digits depend on its number of threads. The true squares are whole numbers.
    there, back = (np.sqrt(np.rint(own.astype(float) ** 2)) for own in (to_other[one], to_one[other]))
    return there, back
