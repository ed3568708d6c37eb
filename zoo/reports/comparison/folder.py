"""`zoo compare`: from run folders to a comparison's files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from zoo.core.errors import ZooError
from zoo.files.guarded import Journal
from zoo.files.writing import locked
from zoo.reports.comparison.across import across_data_sets
from zoo.reports.comparison.entries import find_runs, read_entries
from zoo.reports.comparison.leaderboards import Leaderboard, make_leaderboards
from zoo.reports.comparison.numbers import FORMAT, leaderboard_csv
from zoo.reports.comparison.page import comparison_page
from zoo.reports.comparison.sections import across_section, board_section
from zoo.reports.comparison.text import as_latex, as_text

_PRIVATE = "The page holds crops and file names of the worst cases: mind that before you share it."


@dataclass
class Comparison:
    leaderboards: list[Leaderboard]
    files: list[Path]
    text: str  # for the console

    def __str__(self) -> str:
        return self.text


def compare(
    paths: Sequence[Path], out: Path, split: str | None = None, baseline: str | None = None, published: bool = False
) -> Comparison:
    entries, notes = read_entries(find_runs(paths), split)
    if not entries:
        raise ZooError(" ".join(["There are no scores to compare.", *notes[:3]]))
    boards = make_leaderboards(entries, baseline, published)
    across = across_data_sets(boards)
    if len(boards) > 1:
        notes.insert(0, "Runs that differ in images, references, agreement level or crops stand on separate boards.")
    if published and not any(board.published for board in boards):
        notes.append("Published figures are for Drishti-GS's 51 test images, on which no run here was scored.")
    overviews, sections = list(map(across_section, across)), list(map(board_section, boards))
    texts = {
        out / "leaderboard.csv": leaderboard_csv(boards, across),
        out / "leaderboard.md": as_text([*overviews, *sections], notes, markdown=True),
        out / "leaderboard.tex": as_latex([*overviews, *sections]),
        out / "comparison.html": comparison_page(overviews, sections, boards, notes),
    }
    with locked(out):
        journal = Journal(out / ".comparison.jsonl", FORMAT)
        journal.refuse_foreign(texts)
        notes += [f"Kept what you had edited as {kept}." for kept in journal.publish(texts)]
    notes.append(f"Wrote {', '.join(map(str, texts))}.\nThey hold more scores, and the costs. {_PRIVATE}")
    # The overviews come last here, where the eye rests.
    return Comparison(boards, list(texts), as_text([*sections, *reversed(overviews)], notes, markdown=False))
