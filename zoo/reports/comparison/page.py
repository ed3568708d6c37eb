"""comparison.html: one file that holds its pictures, and needs neither a network nor scripts."""

import base64
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from zoo.reports.comparison.entries import Entry
from zoo.reports.comparison.leaderboards import Leaderboard
from zoo.reports.comparison.plots import draw_all
from zoo.reports.comparison.sections import Section, definitions
from zoo.reports.tables import HEADLINE
from zoo.scoring.scores import ImageScores
from zoo.scoring.summary import DEFINITIONS

_DRAWN_ENTRIES = 10  # As many as there are colours to tell apart.
_HARD_CASES = 6


@dataclass
class _Case:
    image: str
    picture: str | None
    caption: str


def comparison_page(
    overviews: Sequence[Section], sections: Sequence[Section], boards: Sequence[Leaderboard], notes: Sequence[str]
) -> str:
    source = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    shown = zip(sections, map(_pictures, boards), strict=True)
    template = jinja2.Template(source, autoescape=True)
    return template.render(overviews=overviews, boards=shown, notes=notes, definitions=definitions(boards))


def _pictures(board: Leaderboard) -> dict[str, Any]:
    drawn = board.entries[:_DRAWN_ENTRIES]
    if board.baseline not in drawn:
        drawn[-1] = board.baseline
    keys = [key for key in HEADLINE if any(entry.summary[key] is not None for entry in drawn)]
    return {
        "all_drawn": len(drawn) == len(board.entries),
        "names": [entry.name for entry in drawn],
        "plots": {caption: _inline(file, "svg+xml") for caption, file in draw_all(drawn).items()},
        "key": board.lead_key,
        "worst_keys": keys,
        "worst": [(entry.name, [_case(entry, key, list(entry.images)) for key in keys]) for entry in drawn],
        "hardest": _hardest(drawn, board.lead_key) if board.lead_key in keys else [],
    }


def _hardest(entries: Sequence[Entry], key: str) -> list[tuple[str, list[_Case | None]]]:
    """The images with the lowest mean score, each as every entry outlined it."""
    images = entries[0].images
    scores = {image: [score for e in entries if (score := e.images[image][key]) is not None] for image in images}
    hardest = sorted(filter(scores.get, images), key=lambda image: statistics.fmean(scores[image]))[:_HARD_CASES]
    return [(images[image].image, [_case(entry, key, [image]) for entry in entries]) for image in hardest]


def _case(entry: Entry, key: str, images: Sequence[str]) -> _Case | None:
    """The worst of these images, in any of an entry's runs."""
    sign = 1 if DEFINITIONS[key].better == "higher" else -1
    scored = [(m, m.rows[image]) for m in entry.members for image in images if image in m.rows]
    if not (scored := [(member, row) for member, row in scored if row[key] is not None]):
        return None
    member, row = min(scored, key=lambda pair: sign * pair[1][key])
    picture = member.run.outline(member.label, row.index)
    return _Case(row.image, _inline(picture, "jpeg") if picture else None, _caption(row))


def _caption(row: ImageScores) -> str:
    if row.failed:
        return "failed: no disc was found"
    scores = [f"{name} {row[f'{name}_f1']:.3f}" for name in ("disc", "cup") if row[f"{name}_f1"] is not None]
    if row.vertical_cdr_error is not None:
        scores.append(f"CDR {row.vertical_cdr:.2f} for {row.reference_cdr:.2f}")
    return ", ".join(scores)


def _inline(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
