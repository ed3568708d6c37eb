"""What a data set reader returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Self

from zoo.core.errors import ZooError
from zoo.imaging.masks import Masks
from zoo.imaging.metadata import Metadata
from zoo.references.check import checked
from zoo.references.votes import consensus


@dataclass(frozen=True)
class Sample:
    """One photograph, its reference, and what else is known about it.

    Attributes:
        image: The photograph's file.
        read_masks: From an agreement level to the reference at the photograph's size. None if it has no reference.
        mask_files: Every file that `read_masks` depends on. Their content keys the cache.
        levels: The agreement levels that the reference offers. Empty if it declares none.
        patient: Photographs of one patient stay on one side of a split.
        expert_cdrs: Each grader's own vertical CDR, where it was recorded apart from the masks.
        graders: The size of the panel that `levels` count in, if it is known.
        read_opinions: Gives each grader's own masks, where they were published.
        eye: "left" or "right".
        diagnosis: "glaucoma", "normal" or "suspect".
        pixel_mm: A pixel's height and width on the retina.
        disc_centre: The (x, y) of a disc that is marked but not outlined.
    """

    image: Path
    read_masks: Callable[[int], Masks] | None = None
    mask_files: tuple[Path, ...] = ()
    levels: tuple[int, ...] = ()
    patient: str | None = None
    expert_cdrs: tuple[float, ...] = ()
    _: KW_ONLY
    graders: int | None = None
    read_opinions: Callable[[], Sequence[Masks]] | None = None
    eye: str | None = None
    diagnosis: str | None = None
    pixel_mm: tuple[float, float] | None = None
    disc_centre: tuple[float, float] | None = None

    @classmethod
    def graded(cls, image: Path, opinions: Sequence[Callable[[], Masks]], files: Sequence[Path], **facts: Any) -> Self:
        """A sample from one function for each grader, however many there are. Each gives that grader's masks."""

        def read_opinions() -> list[Masks]:
            drawn = [checked(read())[0] for read in opinions]
            if len({masks.shape for masks in drawn}) > 1:
                raise ZooError(f"The masks of {image}, such as {files[0]}, differ in size.")
            return drawn

        def read_masks(agreement: int) -> Masks:
            # Where graders disagree, their consensus can be ragged. So it is cleaned, but never refused for its shape.
            return checked(consensus(read_opinions(), min(agreement, len(opinions))))[0]

        if len(opinions) == 1:
            return cls(image, lambda agreement: read_opinions()[0], tuple(files), **facts)
        levels = tuple(range(1, len(opinions) + 1))
        return cls(image, read_masks, tuple(files), levels, graders=len(levels), read_opinions=read_opinions, **facts)

    @property
    def panel(self) -> int | None:
        return self.graders or (max(self.levels) if len(self.levels) > 1 else None)

    @property
    def metadata(self) -> Metadata:
        return Metadata(self.patient, self.eye, self.pixel_mm, self.diagnosis)


@dataclass(frozen=True)
class Dataset:
    """Samples with the facts that a model card needs.

    Attributes:
        name: Goes into packs and to W&B, so it must identify no one. None for a user's own folder.
        train: Samples to train and validate on.
        test: Samples that only `zoo test` sees.
        terms: Who collected and labelled it, and what it may be used for.
        public: Whether its pictures and file names may go to W&B unasked.
        val: Its official validation part, if it has one.
        agreement: Its official agreement level. By default, the majority of its graders.
        check: Whether to refuse a mask that does not lie on its photograph's disc.
        patients: Data sets with the same text here share their patients' identifiers.
        skipped: The reason for each image that was left out, such as a known defect of its annotation.
    """

    name: str | None
    train: Sequence[Sample]
    test: Sequence[Sample] = ()
    terms: str = "terms not stated"
    public: bool = False
    _: KW_ONLY
    val: Sequence[Sample] = ()
    agreement: int | None = None
    check: bool = True
    patients: str | None = None
    skipped: Mapping[Path, str] = field(default_factory=dict)
