"""patients.csv: both eyes of each patient at each visit."""

import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from zoo.files.tables import csv_text
from zoo.imaging.metadata import letters, patient_spelling
from zoo.results.row import FORMAT, Row

_EYES = ("right", "left")
_MEASURES = (
    *("vertical_cdr", "horizontal_cdr", "area_cdr", "min_rim_to_disc_ratio"),
    *(f"rim_{side}_mean_share" for side in ("superior", "inferior", "nasal", "temporal")),
)
_VISIT_HEADINGS = (  # the surest first
    r"visit(id|no|nr|number|name)?",
    r".*(visit|timepoint|followup|session).*",
    r"(exam\w*|study|photo\w*|image|imaging|acquisition|capture)?date(of(exam|photo|imag|acquisition|capture)\w*)?",
)
_TIME_OF_DAY = re.compile(r"[ T]\d\d?:\d\d.*")  # The two eyes are photographed minutes apart.
_COLUMNS = (
    *("patient", "visit", "vertical_cdr_asymmetry"),
    *(f"{eye}_{column}" for eye in _EYES for column in (*_MEASURES, "basis", "images")),
    *("photographs", "photographs_without_a_side"),
)


def patients_table(rows: Sequence[Row]) -> str:
    visits, column = defaultdict(list), visit_column(rows)
    for row in (row for row in rows if row.patient):
        visits[patient_spelling(str(row.patient)), _TIME_OF_DAY.sub("", row.own.get(column, ""))].append(row)
    own_columns = dict.fromkeys(own for row in rows for own in row.own if own not in (*_COLUMNS, column))
    in_order = sorted(visits, key=lambda key: [(len(part), part) for part in key])  # so that 2 comes before 10
    return csv_text([*_COLUMNS, *own_columns, "format"], (_visit_row(key[1], visits[key]) for key in in_order))


def visit_column(rows: Sequence[Row]) -> str:
    """Which of the user's own columns tells a patient's visits apart. Empty if none does."""
    headings = dict.fromkeys(heading for row in rows for heading in row.own)
    return next((own for form in _VISIT_HEADINGS for own in headings if re.fullmatch(form, letters(own))), "")


def _visit_row(visit: str, rows: list[Row]) -> dict[str, Any]:
    # The user's own columns come along where they are the same for all of a visit's photographs.
    cells: dict[str, Any] = {
        key: value for key, value in rows[0].own.items() if all(r.own.get(key) == value for r in rows)
    }
    cells |= {"patient": rows[0].patient, "visit": visit, "photographs": len(rows), "format": FORMAT.version}
    cells["photographs_without_a_side"] = sum(not row.eye for row in rows)
    for eye in _EYES:
        if not (measured := [row for row in rows if row.eye == eye and "vertical_cdr" in row.measures]):
            continue
        kinds = {
            "reviewed": [row for row in measured if row.review],
            "unflagged": [row for row in measured if row.doubtful == "no"],
            "flagged": measured,
        }
        basis, used = next((basis, own) for basis, own in kinds.items() if own)
        cells |= {f"{eye}_basis": basis, f"{eye}_images": "; ".join(row.image for row in used)}
        for key in _MEASURES:
            if values := [row.measures[key] for row in used if key in row.measures]:
                cells[f"{eye}_{key}"] = statistics.median(values)
    if all(f"{eye}_vertical_cdr" in cells for eye in _EYES):
        cells["vertical_cdr_asymmetry"] = abs(cells["right_vertical_cdr"] - cells["left_vertical_cdr"])
    return cells
