"""Quality flags: reasons to look at an outline before trusting its numbers. All of them are raised here."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import cv2
import numpy as np

from zoo.imaging.geometry import Circle, Window, radii
from zoo.imaging.photograph import Photograph
from zoo.packs.pack import Pack
from zoo.prediction.locator import Detection
from zoo.prediction.pipeline import Segmentation

MIN_GRADABILITY = 0.5
_SURE = 0.9
_SMALL_DISC = 50  # px. One row is then 0.02 of the CDR.
_DISC_MM = (0.4, 5.0)  # A disc is about 1.8 mm high. These catch a slip by a factor of ten, and spare odd eyes.
_OVAL = 0.1  # Reference outlines are typically at 0.03, and hardly ever above 0.07.
_RAYS = 48
_BLURRED = 0.26  # Clear photographs are at 0.35 to 0.55. A blur of a 40th of the disc's diameter gives 0.24.
_HAZY = 0.04  # Vessels darken a clear disc by 0.1 to 0.25.
_OVEREXPOSED = 0.4  # of the disc. A well-exposed cup is often pure white, but never so much of the disc.
_CLEARLY = 0.98  # how sure the locator must be of the eye's side to contradict a person


class Flag(StrEnum):
    """A code for the `flags` column, with its sentence for the `reason` column."""

    sentence: str

    def __new__(cls, code: str, sentence: str = "") -> Self:
        flag = str.__new__(cls, code)
        flag._value_, flag.sentence = code, sentence
        return flag

    def in_reason(self, reason: str) -> str:
        """Its sentence among the others, as it was filled in."""
        return next((part for part in reason.split("; ") if part.startswith(self.sentence.partition("{")[0])), "")

    DEMO_WEIGHTS = "demo_weights", "these weights have seen only demo eyes"
    DISC_CUT = "disc_cut", "the disc is cut by the edge of the picture"
    LOW_GRADABILITY = "low_gradability", "the disc is too poorly visible to be graded reliably"
    BLURRED = "blurred", "the photograph is blurred"
    HAZY = "hazy", "the photograph is hazy"
    OVEREXPOSED = "overexposed", "the disc is overexposed"
    UNSURE = "unsure", "the model is unsure of the outline"
    NOT_OVAL = "not_oval", "the outline is far from oval"
    OFF_CROP = "off_crop", "the outline runs off its crop"
    MAYBE_NO_DISC = "maybe_no_disc", "this may not be the optic disc"
    MISPLACED = "misplaced", "the outline does not match where the disc was found"
    SMALL_DISC = "small_disc", f"the disc is under {_SMALL_DISC} px across"
    DARK = "dark", "the photograph is very dark"
    NO_COLOUR = "no_colour", "the photograph has no colour"
    UNUSUAL_COLOURS = "unusual_colours", "this is no ordinary colour photograph"
    SIDEWAYS = "sideways", "the photograph seems to lie on its side"
    TWO_EYES = "two_eyes", "the picture shows two discs, and only one was measured"
    PIXEL_SIZE = "pixel_size", "no disc is {} mm high, so check the pixel size"
    EYE_CONFLICT = "eye_conflict", "the eye is {}"
    MORE_PAGES = "more_pages", "the file has {} pages, and only the first was measured"


@dataclass
class Findings:
    """What the steps before have made of a photograph. `pixels` and all places are in its true shape."""

    photograph: Photograph
    pixels: np.ndarray
    detection: Detection | None
    segmentation: Segmentation | None
    measures: dict[str, float]
    gradability: float | None


def raise_flags(findings: Findings, pack: Pack) -> dict[Flag, str]:
    """Each flag that holds, with its sentence."""
    photograph, height = findings.photograph, findings.measures.get("disc_height_mm")
    seen = findings.detection and findings.detection.eye(_CLEARLY)
    eyes = photograph.stated_eyes | ({"the picture": seen} if seen else {})
    # A text is what the flag's sentence leaves open.
    tests: dict[Flag, object] = {
        Flag.PIXEL_SIZE: height and not _DISC_MM[0] <= height <= _DISC_MM[1] and f"{height:.1f}",
        Flag.EYE_CONFLICT: len(set(eyes.values())) > 1
        and ", but ".join(f"{eye} in {who}" for who, eye in eyes.items()),
        Flag.LOW_GRADABILITY: findings.gradability is not None and findings.gradability < MIN_GRADABILITY,
        Flag.MORE_PAGES: photograph.pages > 1 and str(photograph.pages),
    }
    result = findings.segmentation
    if result and (circle := result.circle):
        tests |= _of_the_outline(findings.pixels, result, circle)
        if findings.detection:
            tests |= flags_of_the_picture(findings.detection)
        if findings.detection and result.crop:
            tests |= _of_the_networks(findings.detection, result, circle, pack)
    else:
        tests[Flag.DARK] = findings.pixels[::8, ::8].max() < 40
    return {flag: flag.sentence.format(tests[flag]) for flag in Flag if tests.get(flag)}


def _of_the_outline(pixels: np.ndarray, result: Segmentation, circle: Circle) -> dict[Flag, object]:
    reach = radii(result.masks.outer, circle, _RAYS, result.bounds)
    around = Window.around(circle, 1.6).cut(pixels, 48)
    green, inside = Window.around(circle).cut(pixels, 64)[..., 1], np.hypot(*(np.indices((64, 64)) - 31.5)) < 28
    is_overexposed = (green[inside] >= 248).mean() > _OVEREXPOSED
    return {
        Flag.OVEREXPOSED: is_overexposed,
        Flag.HAZY: not is_overexposed and _vessel_contrast(green, inside) < _HAZY,
        Flag.DISC_CUT: _is_cut(pixels, reach, circle),
        Flag.BLURRED: sharpness(pixels, circle) < _BLURRED,
        Flag.NOT_OVAL: _ovality_error(reach) > _OVAL,
        Flag.SMALL_DISC: circle.diameter < _SMALL_DISC,
        Flag.DARK: around.max() < 40,
        Flag.NO_COLOUR: np.ptp(around, axis=2).mean() < 2,
    }


def flags_of_the_picture(detection: Detection) -> dict[Flag, object]:
    return {
        Flag.TWO_EYES: detection.has_twin,
        Flag.SIDEWAYS: detection.attributes.get("sideways", 0) > 0.5,
        Flag.UNUSUAL_COLOURS: detection.attributes.get("unusual_colours", 0) > 0.5,
    }


def _of_the_networks(detection: Detection, result: Segmentation, circle: Circle, pack: Pack) -> dict[Flag, object]:
    located = detection.circle
    offset = math.dist((circle.x, circle.y), (located.x, located.y)) / located.diameter
    resized = result.masks.disc is not None and not 0.7 < circle.diameter / located.diameter < 1.4
    return {
        Flag.DEMO_WEIGHTS: pack.provenance.demo,
        Flag.UNSURE: (result.unsureness or 0) > pack.manifest.calibration.unsure_above,
        Flag.OFF_CROP: result.clipped,
        Flag.MAYBE_NO_DISC: detection.confidence < _SURE,
        Flag.MISPLACED: offset > 0.3 or resized,
    }


def sharpness(photograph: np.ndarray, circle: Circle) -> float:
    """Fine detail on the disc over coarse detail, which depends on neither the contrast nor the camera's pixels."""
    green = Window.around(circle).cut(photograph, 120)[..., 1].astype(np.float32)
    blurred = {sigma: cv2.GaussianBlur(green, (0, 0), sigma) for sigma in (1, 2, 3, 6)}
    return float(np.abs(blurred[1] - blurred[2]).mean() / (np.abs(blurred[3] - blurred[6]).mean() + 1e-6))


def _vessel_contrast(green: np.ndarray, inside: np.ndarray) -> float:
    """By how much the darkest tenth of the disc is darker than it would be without its vessels."""
    green = cv2.GaussianBlur(green.astype(np.float32), (0, 0), 1)
    without_vessels = cv2.morphologyEx(green, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    return float(np.percentile(((without_vessels - green) / (without_vessels + 5))[inside], 90))


def _ovality_error(reach: np.ndarray) -> float:
    """The largest bump or dent, as a share of the radius, once the oval in the first harmonics is taken away."""
    oval = np.fft.irfft(np.fft.rfft(reach)[:3], len(reach))
    return float(np.abs(reach - oval).max() / max(reach.mean(), 1))


def _is_cut(photograph: np.ndarray, reach: np.ndarray, circle: Circle) -> bool:
    """Whether, just beyond the outline, the picture ends or its black border begins."""
    reach = reach + max(2, 0.03 * circle.diameter)
    angles = np.arange(_RAYS) * 2 * np.pi / _RAYS
    y, x = circle.y + reach * np.sin(angles), circle.x + reach * np.cos(angles)
    if min(y.min(), x.min()) < 0 or y.max() >= photograph.shape[0] or x.max() >= photograph.shape[1]:
        return True
    brightness = photograph[y.astype(int), x.astype(int)].max(axis=1)
    return bool((brightness < 0.15 * brightness.max()).sum() >= 2)
