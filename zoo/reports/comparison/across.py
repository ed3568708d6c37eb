"""Leaderboards side by side: a column for each data set."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from zoo.reports.comparison.entries import Entry
from zoo.reports.comparison.leaderboards import Leaderboard


@dataclass
class Across:
    """
    Attributes:
        columns: The leaderboards of one split, by their data sets' names.
    """

    split: str
    columns: dict[str, Leaderboard]

    @property
    def by_method(self) -> dict[str, list[Entry | None]]:
        """Of a method's trainings, each cell takes one that left the set out, and the one with the most other sets."""
        cells: dict[str, list[Entry | None]] = {}
        for method in sorted({entry.method for board in self.columns.values() for entry in board.entries}):
            # By name, and not by rank, so that a score never chooses its own cell.
            own = (
                sorted((e for e in b.entries if e.method == method), key=lambda e: e.name)
                for b in self.columns.values()
            )
            cells[method] = [max(entries, key=_preference, default=None) for entries in own]
        return cells

    @property
    def by_training(self) -> dict[tuple[str, str], list[Entry | None]]:
        """The train-by-test matrix: a row for each method and what it was trained on."""
        names = {entry.name: entry for board in self.columns.values() for entry in board.entries}
        return {
            (entry.method, entry.trained_on): [
                next((own for own in board.entries if own.name == name), None) for board in self.columns.values()
            ]
            for name, entry in sorted(names.items())
        }


def mean_over_sets(cells: Sequence[Entry | None], key: str) -> float | None:
    """Each set weighs the same. A row that lacks one has no mean."""
    scores = [entry.summary[key] if entry and not entry.seen else None for entry in cells]
    return None if None in scores else statistics.fmean(scores)  # type: ignore[arg-type]


def across_data_sets(boards: Sequence[Leaderboard]) -> list[Across]:
    """One for each split that has several data sets with outlines."""
    found = []
    for split in ("test", "val"):
        own = {n: b for n, b in enumerate(boards, 1) if b.split == split and b.lead_key.endswith("f1")}
        names = Counter(board.data.name for board in own.values())
        columns = {b.data.name + (f" (board {n})" if names[b.data.name] > 1 else ""): b for n, b in own.items()}
        if len(names) > 1:
            found.append(Across(split, dict(sorted(columns.items()))))
    return found


def _preference(entry: Entry) -> tuple[bool, bool, int]:
    return not entry.seen, not entry.has_learnt_its_set, len(entry.first.origin.sources)
