"""What a set of weights has learnt from. It travels with them, through every fine-tune."""

from dataclasses import dataclass, field, replace
from typing import Self

from zoo.core.agreement import check_agreement, majority
from zoo.core.errors import ZooError, name_some, quoted

MODEL_LABELLED = " (model-labelled)"  # after the name of a source whose outlines a model has drawn


@dataclass(frozen=True)
class Provenance:
    """
    Attributes:
        agreement: The agreement level of its references, or None if they declared none.
        graders: The size of the panel that this level counts in, if it is known.
        demo: Whether it has seen generated demo eyes only.
        sources: Each data set's shared name, with its credit and terms.
        image_hashes: The start of each training photograph's SHA-256.
        fingerprints: Their `zoo.imaging.fingerprint`s, which also recognise a copy that was saved anew.
        levels: For a model with several agreement levels, those that it has seen references of.
        span: For a model that was given ready-made crops, their median side in disc diameters.
        cdr_margin: In packs of format 1, what widens the CDRs of its outermost levels into a range.
    """

    agreement: int | None = None
    graders: int | None = None
    demo: bool = False
    sources: dict[str, str] = field(default_factory=dict)
    image_hashes: list[str] = field(default_factory=list)
    fingerprints: list[str] = field(default_factory=list)
    levels: list[int] = field(default_factory=list)
    span: float | None = None
    cdr_margin: float | None = None

    @property
    def chosen_agreement(self) -> int | None:
        """Its level, where that is not simply the majority. Such a choice carries over to a test or a fine-tune."""
        return None if self.graders and self.agreement == majority(self.graders) else self.agreement

    def require_level(self, agreement: int, weights: object) -> None:
        """Refuse a level whose output these weights lack, or have never been taught."""
        check_agreement(agreement, self.graders)
        offered = self.levels or ([self.agreement] if self.agreement else [])
        if agreement not in offered:
            has = f"agreement {name_some(offered, len(offered))}" if offered else "masks of no declared agreement level"
            raise ZooError(
                f"{weights} has learnt {has}, and cannot give agreement {agreement}. To teach it: "
                f"zoo fit --finetune {quoted(weights)} --data.agreement {agreement} --data.root DIR"
            )

    def after(self, earlier: Provenance) -> Self:
        """This training, added to what the weights had learnt before it."""
        return replace(
            self,
            demo=self.demo and (earlier.demo or not earlier.sources),
            sources=earlier.sources | self.sources,
            image_hashes=sorted({*earlier.image_hashes, *self.image_hashes}),
            fingerprints=sorted({*earlier.fingerprints, *self.fingerprints}),
            levels=sorted({*earlier.levels, *self.levels}),
        )
