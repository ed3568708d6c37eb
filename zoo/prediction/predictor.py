"""One photograph through four steps: locate, segment, measure and flag."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.core.errors import ZooError
from zoo.core.profiles import DEFAULT_PROFILE, Profile
from zoo.imaging.drawing import as_png
from zoo.imaging.geometry import Window
from zoo.imaging.masks import Masks
from zoo.imaging.metadata import Metadata, check_pixel_size, parse_eye
from zoo.imaging.photograph import Photograph, as_photograph
from zoo.packs.pack import Pack
from zoo.packs.profile_file import resolve_profile
from zoo.prediction.band import Band
from zoo.prediction.cdr_range import predict_cdr_range
from zoo.prediction.flags import Findings, Flag, raise_flags
from zoo.prediction.gradability import GradabilityScorer
from zoo.prediction.locator import Detection, DiscLocator
from zoo.prediction.measurements import measure
from zoo.prediction.picture import draw_pictures
from zoo.prediction.pipeline import Network, Segmentation, segment, take_crops
from zoo.references.check import checked

SURE_OF_THE_EYE = 0.8
Place = tuple[float, float] | tuple[float, float, float]


@dataclass
class Prediction:
    """What was found in one photograph.

    Attributes:
        status: `ok`, `no_disc`, or `no_cup` where only the disc could be measured.
        reason: Why the status is not `ok`, and the sentence of each flag.
        picture: The outlines on a crop or, without a disc, a thumbnail.
        flags: The quality flags that were raised.
        measures: The measured columns of measurements.csv. What was not measured is absent.
        masks: Boolean `disc` and `cup` at the upright photograph's size. None without a disc.
        eye: "left" or "right", as it was stated or else as the picture shows. None if that is unsure.
        crop: The picture without its outlines.
        profile: The name of the grader profile that drew the outlines.
        gradability: How well the disc can be seen, from 0 to 1. None without a disc.
    """

    status: str
    reason: str
    picture: np.ndarray = field(repr=False)
    flags: tuple[Flag, ...] = ()
    measures: dict[str, float] = field(default_factory=dict)
    masks: Masks | None = field(default=None, repr=False)
    eye: str | None = None
    crop: np.ndarray = field(repr=False, kw_only=True)
    profile: str = field(default=DEFAULT_PROFILE, kw_only=True)
    gradability: float | None = field(default=None, kw_only=True)
    segmentation: Segmentation | None = field(repr=False, kw_only=True)
    picture_window: Window = field(repr=False, kw_only=True)

    @property
    def doubtful(self) -> bool:
        """Whether to look at the outline before trusting the numbers."""
        return self.masks is not None and (bool(self.flags) or self.status != "ok")

    @property
    def vertical_cdr(self) -> float | None:
        return self.measures.get("vertical_cdr")

    @property
    def vertical_cdr_range(self) -> tuple[float, float] | None:
        """Where 80% of graders' own CDRs are predicted to lie. None unless the weights are calibrated."""
        if "vertical_cdr_low" not in self.measures:
            return None
        return self.measures["vertical_cdr_low"], self.measures["vertical_cdr_high"]

    @property
    def disc(self) -> np.ndarray | None:
        return self.masks.disc if self.masks else None

    @property
    def cup(self) -> np.ndarray | None:
        return self.masks.cup if self.masks else None

    def _repr_png_(self) -> bytes:
        """What a notebook shows."""
        return as_png(self.picture)


class Predictor:
    """A pack's network behind the disc locator. Several threads may share one, and on the CPU it can be pickled."""

    def __init__(
        self, pack: Pack, network: Network, origins: Sequence[str], mirror: bool = False, device: str = "cpu"
    ) -> None:
        self.pack, self.network, self.origins, self.mirror, self.device = pack, network, origins, mirror, device
        self.locator, self.score_gradability = DiscLocator(), GradabilityScorer()
        self.profile = Profile()

    def get_profile(self, profile: str | Path | None) -> Profile:
        """Resolve a profile's name or file. None gives the profile that the weights were loaded with."""
        return self.profile if profile is None else resolve_profile(profile, self.pack.manifest.profiles)

    def level(self, agreement: int | None) -> int | None:
        """The agreement level that was asked for, if the weights have it, or else their own."""
        if agreement is not None:
            self.pack.provenance.require_level(agreement, self.origins[0])
        return agreement or self.pack.provenance.agreement

    def predict(
        self,
        image: str | Path | np.ndarray | Image.Image,
        eye: str | None = None,
        pixel_size_mm: float | None = None,
        agreement: int | None = None,
        *,
        disc_at: Place | None = None,
        masks: Masks | None = None,
        profile: str | Path | None = None,
    ) -> Prediction:
        """Outline and measure one photograph.

        Args:
            image: A file, a PIL image, or an RGB array in 0..1 or 0..255.
            eye: "left" or "right", to name the nasal and temporal rim. By default, the picture tells.
            pixel_size_mm: A pixel's side on the retina, to give sizes in millimetres too.
            agreement: Outline what at least this many graders would mark. By default, the weights' own level.
            disc_at: The disc's (x, y) or (x, y, diameter) in pixels, where you know better than the locator.
            masks: Your own outline, which is then measured and flagged in place of the model's.
            profile: A grader profile's name or file. By default, the one given to `zoo.load`.
        """
        if eye and not parse_eye(eye):
            raise ZooError(f"'{eye}' is not a known side. Write left or right.")
        pixel_mm = None if pixel_size_mm is None else check_pixel_size(pixel_size_mm, f"{pixel_size_mm} mm")
        photograph = as_photograph(image).told(Metadata(eye=parse_eye(eye or ""), pixel_mm=pixel_mm), "the call")
        return self.run(photograph, self.level(agreement), disc_at, masks, self.get_profile(profile))

    def run(
        self,
        photograph: Photograph,
        agreement: int | None,
        disc_at: Place | None = None,
        masks: Masks | None = None,
        profile: Profile | None = None,
    ) -> Prediction:
        """The four steps. A given place stands in for the first, and given masks for the first two."""
        pixels, profile = photograph.in_true_shape(), profile or self.profile
        if masks:
            masks = _fitting(masks, photograph)
            segmentation: Segmentation | None = Segmentation(masks.resized(pixels.shape))
            marked = masks.resized(pixels.shape).circle()
            detection = self.locator.at(pixels, *astuple(marked)) if marked else None
        else:
            detection = self.locate(pixels, disc_at and _in_true_shape(disc_at, photograph))
            segmentation = self.segment(pixels, detection, agreement, profile) if detection else None
            masks = segmentation.masks.resized(photograph.pixels.shape) if segmentation else None
        stated = photograph.metadata
        eye = stated.eye or (detection.eye(SURE_OF_THE_EYE) if detection else None)
        band = Band.of(segmentation, self.pack.contract, self.pack.provenance.levels) if segmentation else None
        region = segmentation.bounds if segmentation and segmentation.masks is masks else None
        measures = measure(masks, replace(stated, eye=eye), region) if masks else {}
        if segmentation and "vertical_cdr" in measures:
            cdr, manifest = measures["vertical_cdr"], self.pack.manifest
            measures |= predict_cdr_range(cdr, segmentation, band, manifest, agreement, profile)
        gradability = self.score_gradability(pixels, detection.circle) if detection else None
        findings = Findings(photograph, pixels, detection, segmentation, measures, gradability)
        flags = raise_flags(findings, self.pack)
        status, causes = get_status(masks, measures)
        reason, located = "; ".join([*causes, *flags.values()]), detection.circle if detection else None
        crop, picture, window = draw_pictures(pixels, segmentation, located, band)
        return Prediction(
            status,
            reason,
            picture,
            tuple(flags),
            measures,
            masks if measures else None,
            eye,
            crop=crop,
            profile=profile.name,
            gradability=gradability,
            segmentation=segmentation,
            picture_window=window,
        )

    def locate(self, pixels: np.ndarray, place: Place | None = None) -> Detection | None:
        if place is None:
            return self.locator(pixels)
        if len(place) not in (2, 3) or not (0 <= place[0] < pixels.shape[1] and 0 <= place[1] < pixels.shape[0]):
            raise ZooError(f"The disc's place is an (x, y) or an (x, y, diameter) inside the photograph, not {place}.")
        if len(place) == 3 and not 1 <= place[2] <= 2 * max(pixels.shape):
            raise ZooError(f"No disc in this photograph is {place[2]} px across.")
        return self.locator.at(pixels, place[0] + 0.5, place[1] + 0.5, *place[2:])

    def segment(
        self, pixels: np.ndarray, detection: Detection, agreement: int | None = None, profile: Profile | None = None
    ) -> Segmentation:
        contract, profiles = self.pack.contract, self.pack.manifest.profiles
        crops = take_crops(pixels, contract, detection.circle)
        return segment(self.network, contract, crops, pixels.shape, agreement, profiles, profile or self.profile)


def get_status(masks: Masks | None, measures: dict[str, float]) -> tuple[str, list[str]]:
    if not masks:
        return "no_disc", ["no optic disc was found"]
    if not (missing := next((name for name in masks.present() if f"{name}_area_px2" not in measures), None)):
        return "ok", []
    return f"no_{missing}", [
        f"no {missing} was outlined" if measures else f"the disc was located, but no {missing} was outlined"
    ]


def _fitting(masks: Masks, photograph: Photograph) -> Masks:
    masks, shape = masks.changed(lambda mask: np.asarray(mask) > 0), photograph.pixels.shape[:2]
    if {mask.shape for mask in masks.present().values()} != {shape}:
        raise ZooError(f"Masks must be arrays of the photograph's height and width, {shape}.")
    masks, faults = checked(masks)
    if faults:
        raise ZooError(f"These masks cannot be measured: {faults[0].cause}.")
    return masks


def _in_true_shape(place: Place, photograph: Photograph) -> Place:
    down, across = np.divide(photograph.true_shape, photograph.pixels.shape[:2]).tolist()
    return tuple(value * factor for value, factor in zip(place, (across, down, down, 1), strict=False))  # type: ignore[return-value]
