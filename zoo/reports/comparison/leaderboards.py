"""Ranking entries, but only among those that were scored on the same images of one data set in the same way."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from zoo.core.agreement import describe_agreement
from zoo.core.errors import ZooError, suggest
from zoo.core.provenance import MODEL_LABELLED
from zoo.reports.comparison.entries import Entry
from zoo.reports.tables import CROP_RULES
from zoo.runs.record import ScoredSet
from zoo.scoring.scores import KEYS, ImageScores
from zoo.scoring.summary import AUC, DEFINITIONS, Summary, summarise

ENOUGH_GROUPS = 20  # On fewer patients, a bootstrap interval is too narrow to call a difference by.
_PUBLISHED = Path(__file__).with_name("published.yaml")


@dataclass
class Leaderboard:
    entries: list[Entry]  # best first
    baseline: Entry
    with_published: bool

    @property
    def data(self) -> ScoredSet:
        return self.baseline.first.data

    @property
    def split(self) -> str:
        """Images that any run was validated on are no test images."""
        return max(entry.first.evaluation.split for entry in self.entries)

    @property
    def crops(self) -> str:
        return self.baseline.first.evaluation.crops

    @property
    def images(self) -> int:
        return len(self.baseline.images)

    @property
    def title(self) -> str:
        return (
            f"{'Test' if self.split == 'test' else 'Validation'} on {self.data.name}: {self.images} images, "
            f"{describe_agreement(self.data.agreement, self.data.graders)}, {CROP_RULES[self.crops]}"
        )

    @property
    def lead_key(self) -> str:
        return _lead_key(self.entries)

    @cached_property
    def published(self) -> list[dict[str, Any]]:
        """Others' figures on the same images, at the same agreement level."""
        facts = {"split": self.split, "data": self.data.shared_name, "images": self.images}
        rows = yaml.safe_load(_PUBLISHED.read_bytes()) if self.with_published else []
        return [row for row in rows if row["on"] == facts and row.get("agreement") in (None, self.data.agreement)]

    @cached_property
    def human(self) -> Summary | None:
        """One grader against the others, where the data set has several."""
        members = (member for entry in self.entries for member in entry.members)
        rows = {row.reference_hash: row for member in members for row in member.grader_rows}
        return summarise([replace(row, data="") for row in rows.values()]) if rows else None

    @cached_property
    def differences(self) -> dict[Entry, Summary]:
        return {entry: difference(entry, self.baseline) for entry in self.entries if entry is not self.baseline}

    def rank(self, entry: Entry) -> int | None:
        """None for a model that has learnt from the images, or that lacks the score which ranks the others."""
        return None if entry.seen or entry.summary[self.lead_key] is None else self.entries.index(entry) + 1


def difference(entry: Entry, other: Entry) -> Summary:
    """A summary of one entry's scores less another's, image by image."""
    rows = []
    for image, row in entry.images.items():
        base = other.images[image]
        gains = {key: row[key] - base[key] for key in KEYS if row[key] is not None and base[key] is not None}
        rows.append(ImageScores(reference_hash=image, group=row.group or base.group, **gains))
    return summarise(rows, to_decide=True)


def verdict(gain: Summary, key: str) -> str | None:
    """Whether a difference is "better" or "worse". None if it may be noise."""
    spread, better = gain.spread.get(key), DEFINITIONS[key].better
    if not spread or not spread.interval or (spread.groups or 0) < ENOUGH_GROUPS or better == "nearer to zero":
        return None
    if spread.interval[0] <= 0 <= spread.interval[1]:
        return None
    return "better" if (gain[key] > 0) == (better == "higher") else "worse"


def make_leaderboards(entries: Sequence[Entry], baseline: str | None, with_published: bool) -> list[Leaderboard]:
    """`baseline` is a run's folder or an entry's name. A board without it takes the entry that was named first."""
    chosen = [entry for entry in entries if baseline and _is_named(entry, baseline)]
    if baseline and not chosen:
        raise ZooError(f"{baseline} is not among the compared runs. {suggest(baseline, {e.name for e in entries})}")
    alike = defaultdict(list)
    for entry in entries:
        alike[entry.scoring].append(entry)
    boards = []
    for group in alike.values():
        key = _lead_key(group)
        ranked = sorted(group, key=lambda entry: (bool(entry.seen), -(entry.summary[key] or 0)))
        boards.append(
            Leaderboard(ranked, next((entry for entry in group if entry in chosen), group[0]), with_published)
        )
    # Model-labelled references favour the model that drew them, so their boards come after the others.
    return sorted(
        boards, key=lambda own: (own.split != "val", own.data.name.endswith(MODEL_LABELLED), -len(own.entries))
    )


def _lead_key(entries: Sequence[Entry]) -> str:
    """The cup is the hard part, so it ranks."""
    scored = (key for key in ("cup_f1", "disc_f1", AUC) if any(entry.summary[key] is not None for entry in entries))
    return next(scored, "disc_f1")


def _is_named(entry: Entry, name: str) -> bool:
    return name == entry.name or any(member.run.folder.resolve() == Path(name).resolve() for member in entry.members)
