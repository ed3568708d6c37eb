"""Agreement levels. Level N is the region that at least N of a panel of graders marked."""

import math
from collections.abc import Iterable

from zoo.core.errors import ZooError


def majority(graders: int) -> int:
    return graders // 2 + 1


def equivalent_level(level: int, graders: int, other_graders: int) -> int:
    """The level of another panel that asks for the same share of its votes."""
    return math.ceil((level - 0.5) / graders * other_graders)


def same_panel(graders: int | None, other_graders: int | None) -> bool:
    """Whether two levels can be compared. A level that does not say of how many is taken at its word."""
    return not graders or not other_graders or graders == other_graders


def common_level(levels: Iterable[tuple[int | None, int | None]]) -> tuple[int | None, int | None]:
    """The agreement and the graders that all have that declare any, or None twice where they differ."""
    declared = [(agreement, graders) for agreement, graders in levels if agreement]
    panels = {graders for _, graders in declared if graders}
    if len({agreement for agreement, _ in declared}) != 1 or len(panels) > 1:
        return None, None
    return declared[0][0], next(iter(panels), None)


def check_agreement(level: object, graders: int | None = None) -> None:
    if type(level) is not int or not 1 <= level <= (graders or level):
        up_to = f"from 1 to {graders}" if graders else "from 1 up"
        raise ZooError(f"An agreement level is a number of graders {up_to}, not {level!r}.")


def describe_agreement(level: int | None, graders: int | None) -> str:
    if not level:
        return "no declared agreement level"
    return f"agreement {level} of {graders}" if graders else f"agreement {level}"
