"""What a model sees and predicts. It travels with the weights."""

from dataclasses import dataclass
from typing import Literal

from zoo.core.agreement import majority
from zoo.core.errors import ZooError

STRUCTURES = ("disc", "cup")


@dataclass(frozen=True)
class Contract:
    """All that the data and the prediction pipeline need to know about a model.

    Attributes:
        size: Side of the network's square input and output, in pixels.
        view: Whether it sees a crop around the disc or the whole frame.
        span: Side of a crop, in disc diameters.
        structures: What it predicts. The disc includes the cup.
        levels: Agreement levels with an output each. Empty means one output, at the level of the training data.
        cleanup: The step in `zoo.imaging.cleanup` that turns probabilities into a mask.
        graders: The size of the panel that `levels` count in. A data set's panel may have any other size.
        attributes: Yes-or-no facts about the whole picture. Each is one more map after the others, of a single value.
        style_maps: Style maps per structure, for grader profiles. If positive, the network outputs a base logit map
            and then this many style maps for each structure, at `size` or a lower resolution.
    """

    size: int = 256
    view: Literal["crop", "frame"] = "crop"
    span: float = 1.6
    structures: tuple[str, ...] = STRUCTURES
    levels: tuple[int, ...] = ()
    cleanup: Literal["smooth", "ellipse"] = "smooth"
    graders: int = 4
    attributes: tuple[str, ...] = ()
    style_maps: int = 0

    def __post_init__(self) -> None:
        if not self.structures or not set(self.structures) <= set(STRUCTURES):
            raise ZooError(f"A model predicts the disc, the cup or both, not {self.structures}.")
        if self.size < 16 or self.span < 1:
            raise ZooError(f"size must be at least 16 and span at least 1, not {self.size} and {self.span}.")
        if self.style_maps < 0 or (self.style_maps and self.attributes):
            raise ZooError(f"style_maps must be at least 0, and 0 for a model with attributes; got {self.style_maps}.")

    @property
    def outputs(self) -> list[tuple[str, int | None]]:
        """Each output channel's structure and, where the model has levels, its level."""
        return [(structure, level) for structure in self.structures for level in self.levels or (None,)]

    @property
    def channels(self) -> int:
        return len(self.outputs) + len(self.attributes)

    @property
    def main_level(self) -> int | None:
        """The output that a data set's official reference teaches: the one nearest to the majority."""
        return min(self.levels, key=lambda level: abs(level - majority(self.graders)), default=None)

    def output_level(self, agreement: int | None) -> int | None:
        """The output that answers for an agreement level."""
        return agreement if self.levels and agreement else self.main_level

    @property
    def needs_locator(self) -> bool:
        """Even a whole-frame model gives no cup, and so no CDR, unless the locator has found a disc."""
        return self.view == "crop" or "cup" in self.structures
