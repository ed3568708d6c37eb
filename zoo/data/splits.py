"""A stratified split into folds: each spans small and large cups, and none divides a patient or a photograph."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Member:
    source: int
    group: str  # shared by all that must stay together
    cup_size: float
    official_val: bool = False


def assign_folds(members: Sequence[Member], folds: int, seed: int) -> list[int]:
    """Each member's fold.

    Groups are sorted by cup size, and each run of `folds` neighbours is spread over the folds at random. Each source
    is split on its own, so adding one leaves the folds of the others as they were. A source's official validation
    part is its fold 0.
    """
    groups: dict[str, list[int]] = defaultdict(list)
    for index, member in enumerate(members):
        groups[member.group].append(index)
    by_source = defaultdict(list)
    for group in groups.values():
        by_source[members[group[0]].source].append(group)
    assigned = [0] * len(members)
    for source, own in by_source.items():
        free = [group for group in own if not any(members[index].official_val for index in group)]
        first = int(any(member.official_val for member in members if member.source == source))
        free.sort(key=lambda group: np.mean([members[i].cup_size for i in group if members[i].source == source]))
        random = np.random.default_rng(seed)
        for start in range(0, len(free), folds - first):
            neighbours = free[start : start + folds - first]
            # A source with fewer groups than folds fills the first folds, so the default one is never empty.
            drawn = first + random.permutation(folds - first if start else len(neighbours))
            for group, fold in zip(neighbours, drawn, strict=False):
                for index in group:
                    assigned[index] = int(fold)
    return assigned


def join(ties: Sequence[Iterable[Hashable]]) -> list[int]:
    """For each item, the number of its group. Items that share a tie are in one group, directly or through others."""
    leaders = list(range(len(ties)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    first_with: dict[Hashable, int] = {}
    for index, own in enumerate(ties):
        for tie in own:
            leaders[leader(index)] = leader(first_with.setdefault(tie, index))
    return [leader(index) for index in range(len(ties))]
