"""One sample of a source, and all that is worked out about it once and then kept in the cache."""

import json
import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from zoo.core.contract import STRUCTURES, Contract
from zoo.core.errors import ZooError
from zoo.data.cache import entry, read_entry
from zoo.data.sources import OWN_DATA, Source
from zoo.datasets.dataset import Sample
from zoo.files.hashing import file_hash, key_of, short_hash
from zoo.imaging.fingerprint import as_text, take_views
from zoo.imaging.geometry import Circle, bounds
from zoo.imaging.masks import Masks
from zoo.imaging.metadata import Metadata, patient_spelling
from zoo.imaging.photograph import Photograph, read_photograph
from zoo.prediction.locator import DiscLocator
from zoo.scoring.graders import Panel, judge_panel
from zoo.scoring.scores import vertical_cdr

# A reader is always handed a number, even for masks that declare no level.
_ANY_LEVEL = Contract().graders - 1


@dataclass(frozen=True)
class Inspection:
    """What one look at a photograph and its reference tells.

    Attributes:
        shape: The photograph's height and width.
        fingerprint: None where it shows no disc with vessels.
        patient: A key of the PatientID in its DICOM header. The ID itself is not kept.
        span: Its longer side, in disc diameters.
    """

    shape: tuple[int, int]
    fingerprint: str | None
    patient: str | None
    span: float | None


@dataclass(eq=False)
class CachedSample:
    """
    Attributes:
        listed: Its row of the metadata table.
        group: Shared with the photographs of its patient, and with its copies.
    """

    sample: Sample
    source: Source
    locator: DiscLocator
    official_val: bool = False
    listed: Metadata = field(default_factory=Metadata)
    group: str = ""

    @property
    def metadata(self) -> Metadata:
        return self.listed.over(self.sample.metadata)

    @property
    def patient(self) -> str | None:
        stated = self.metadata.patient
        return key_of(patient_spelling(stated)) if stated else self.inspection.patient

    @cached_property
    def image_hash(self) -> str:
        return short_hash(self.sample.image)

    @cached_property
    def content_hash(self) -> str:
        """Stands for the photograph and its reference together. Two readers may make other masks of the same files."""
        files = [(path.name, file_hash(path)) for path in self.sample.mask_files]
        return key_of(self.source.dataset.name or OWN_DATA, self.image_hash, files)

    def reading_level(self, agreement: int | None = None) -> int:
        return agreement or self.source.agreement or self.source.asked_agreement or _ANY_LEVEL

    def reference(self, agreement: int | None = None) -> Masks:
        """At its source's level, unless another is given. Both masks are None for a photograph without labels."""
        stored = read_entry(self._reference_entry(agreement))
        masks = {name: np.zeros(stored["shape"], bool) for name in STRUCTURES if name in stored}
        for name, mask in masks.items():
            (top, left), part = stored[f"{name}_corner"], stored[name]
            mask[top : top + part.shape[0], left : left + part.shape[1]] = part
        return Masks(masks.get("disc"), masks.get("cup"))

    def cup_size(self) -> float:
        """Always at the official level, so that runs at different levels get the same split."""
        return float(read_entry(self._reference_entry(self.source.official_agreement), "cup_size")["cup_size"])

    def _reference_entry(self, agreement: int | None) -> Path:
        level = self.reading_level(agreement)

        def build() -> dict[str, Any]:
            masks = self.sample.read_masks(level) if self.sample.read_masks else Masks(None)
            stored: dict[str, Any] = {"cup_size": vertical_cdr(masks) or 0.0}
            for name, mask in masks.present().items():
                rows, columns = bounds(mask)
                stored |= {
                    "shape": mask.shape,
                    name: mask[rows, columns],
                    f"{name}_corner": (rows.start, columns.start),
                }
            return stored

        return entry(("reference", self.content_hash, level), build, compress=True)

    def panel(self) -> Panel | None:
        """How its graders agree with each other, where it has several."""
        sample, read = self.sample, self.sample.read_opinions
        if len(sample.levels) < 2:
            return Panel({}, list(sample.expert_cdrs)) if sample.expert_cdrs else None

        def build() -> dict[str, Any]:
            # Votes do not say who cast them. The levels then stand in for the graders, as if their outlines nested.
            opinions = read() if read else [self.reference(level) for level in sample.levels]
            return {"panel": json.dumps(vars(judge_panel(opinions, sample.expert_cdrs, are_graders=bool(read))))}

        return Panel(
            **json.loads(str(read_entry(entry(("panel", self.content_hash, sample.expert_cdrs), build))["panel"]))
        )

    def decode(self) -> Photograph:
        """The photograph, checked against its reference."""
        photograph = read_photograph(self.sample.image)
        self._inspection_entry(photograph)
        return photograph

    @cached_property
    def inspection(self) -> Inspection:
        stored = json.loads(str(read_entry(self._inspection_entry(), "inspection")["inspection"]))
        return Inspection(**stored | {"shape": tuple(stored["shape"])})

    def views(self) -> np.ndarray:
        """What a `FingerprintIndex` is searched with."""
        return read_entry(self._inspection_entry(), "views")["views"]

    def _inspection_entry(self, decoded: Photograph | None = None) -> Path:
        def build() -> dict[str, Any]:
            photograph = decoded or read_photograph(self.sample.image)
            reference, (height, width) = self.reference(self.source.official_agreement), photograph.pixels.shape[:2]
            if reference.present() and reference.shape != (height, width):
                raise ZooError(
                    f"{self.mask_name} is {reference.shape[1]}x{reference.shape[0]}, but {self.sample.image} is "
                    f"{width}x{height}. A mask must have its photograph's size."
                )
            pixels = photograph.in_true_shape()
            disc = None if reference.disc is None else reference.resized(pixels.shape).circle()
            if disc and self.source.is_checked:
                self._check_place(pixels, disc)
            elif reference.disc is None and (detection := self.locator(pixels)):
                disc = detection.circle
            views = take_views(pixels, disc) if disc else np.empty((0, 4), np.uint64)
            patient = photograph.metadata.patient and key_of(patient_spelling(photograph.metadata.patient))
            found = Inspection(
                (height, width), as_text(views), patient, max(pixels.shape) / disc.diameter if disc else None
            )
            return {"inspection": json.dumps(vars(found)), "views": views}

        return entry(("inspection", self.content_hash, self.source.is_checked, self.locator.identity), build)

    def _check_place(self, pixels: np.ndarray, marked: Circle) -> None:
        """Only where the locator is sure, so that its own mistakes never cost a data set."""
        found = self.locator.contradiction(pixels, marked)
        if not found:
            return
        if math.dist((found.x, found.y), (marked.x, marked.y)) < found.diameter / 4:
            cause = f"Its disc is {marked.diameter:.0f} px wide, and the photograph's about {found.diameter:.0f}"
        else:
            cause = (
                f"It marks x={marked.x:.0f}, y={marked.y:.0f}, and the disc is at x={found.x:.0f}, y={found.y:.0f}. "
                "Was it drawn on another photograph, or in a program that ignores the photograph's EXIF rotation"
            )
        raise ZooError(
            f"{self.mask_name}: the mask is not on the disc of {self.sample.image}. {cause}. If the mask is right, "
            "add ,check=false after the data set's folder."
        )

    @property
    def mask_name(self) -> object:
        return next(iter(self.sample.mask_files), f"The mask of {self.sample.image}")
