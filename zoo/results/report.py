"""The page that shows a results folder. report.html is its read-only form, and `zoo review` serves the other."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from zoo.core.agreement import describe_agreement
from zoo.results.row import Row

_PAGE = Path(__file__).with_name("page")
_TEXTS = ("image", "status", "doubtful", "reason", "patient", "eye", "eye_source", "review", "reviewed_by", "profile")
_NUMBERS = (
    "vertical_cdr",
    "vertical_cdr_low",
    "vertical_cdr_high",
    "horizontal_cdr",
    "area_cdr",
    "min_rim_to_disc_ratio",
    "gradability",
)
_FILES = ("outline", "crop", "mask")


def shown_cells(row: Row) -> dict[str, Any]:
    """What the page knows of a row. None stands for an empty cell."""
    numbers: dict[str, Any] = row.measures | {"gradability": row.gradability}
    return (
        {column: getattr(row, column) or None for column in _TEXTS}
        | {column: numbers.get(column) and round(numbers[column], 4) for column in _NUMBERS}
        | {column: (path := getattr(row, column)) and quote(os.fsencode(path)) for column in _FILES}
        | {"own": row.own or None}
    )


def page(rows: Sequence[Row], review: Mapping[str, Any] | None = None) -> str:
    """`review` holds what only the served page has: its grader, and each row's id."""
    subtitle = f"Weights: {rows[0].weights} ({describe_agreement(rows[0].agreement, rows[0].graders)})." if rows else ""
    # As lists, since a hundred thousand rows would each repeat every column's name.
    cells = [list(shown_cells(row).values()) for row in rows]
    content = {"subtitle": subtitle, "columns": [*_TEXTS, *_NUMBERS, *_FILES, "own"], "rows": cells, "review": review}
    # With every "<" escaped, no file name can close the script. The page sets all text through textContent.
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    scripts = ("list.js", "viewer.js", *(["editor.js"] if review else []))
    parts = {
        "__STYLE__": _read("page.css"),
        "__SCRIPT__": "\n".join([*map(_read, scripts), "render();"]),
        "__DATA__": data,
    }
    text = _read("page.html")
    for mark, part in parts.items():
        text = text.replace(mark, part)
    return text


def _read(name: str) -> str:
    return (_PAGE / name).read_text(encoding="utf-8")
