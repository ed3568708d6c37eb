"""Tables: those that we write for spreadsheets and read back, and those that users hand us."""

import csv
import io
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from zoo.core.errors import ZooError
from zoo.files.text import read_text
from zoo.files.writing import write_text

DECIMALS = 6
Sheet = list[tuple[int, list[str]]]  # each row's line number and cells


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    write_text(path, csv_text(columns, rows))


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    """A table for spreadsheets. The byte-order mark, without which Excel misreads UTF-8, is added if needed."""
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    text = table.getvalue()
    return text if text.isascii() else "\ufeff" + text


def write_rows(path: Path, kind: Any, rows: Iterable[Any]) -> None:
    """A table with a column for each field of a dataclass."""
    write_csv(path, [field.name for field in fields(kind)], map(vars, rows))


def read_rows[T](path: Path, kind: type[T]) -> list[T]:
    """A table that we wrote. An empty cell counts as absent."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            rows = [{key: _uncell(cell) for key, cell in row.items() if cell} for row in csv.DictReader(file)]
            return [msgspec.convert(row, kind, strict=False) for row in rows]
        except (ValueError, TypeError, AttributeError, csv.Error, msgspec.ValidationError) as error:
            raise ZooError(f"{path} is no longer as zoo wrote it. Was it saved from a spreadsheet?") from error


def read_sheets(path: Path) -> Iterator[Sheet]:
    """Each way to see a user's table: a workbook's sheets, or a text file split at each usual delimiter."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        yield from _workbook_sheets(path)
        return
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            yield [(reader.line_num, list(map(_uncell, cells))) for cells in reader]
        except csv.Error:
            continue


def _workbook_sheets(path: Path) -> list[Sheet]:
    import openpyxl  # Imported late: most commands have no table, and start-up time counts.

    content = io.BytesIO(path.read_bytes())
    try:
        with warnings.catch_warnings(action="ignore"):  # It remarks on styles, which we do not read.
            sheets = openpyxl.load_workbook(content, data_only=True).worksheets
    except Exception as error:
        raise ZooError(f"{path} is damaged, has a password, or is no Excel workbook. Save it as CSV.") from error
    return [[(line, list(map(_workbook_text, row))) for line, row in enumerate(sheet.values, 1)] for sheet in sheets]


def _workbook_text(cell: object) -> str:
    """A date as a day alone, where it has no time."""
    return "" if cell is None else str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime) else str(cell)


def _is_formula(text: str) -> bool:
    return text.lstrip().startswith(("=", "+", "-", "@"))


def _cell(value: object) -> object:
    if isinstance(value, str) and _is_formula(value):
        return "'" + value  # A spreadsheet would run it.
    if isinstance(value, float):
        return None if math.isnan(value) else round(value, DECIMALS)
    return value


def _uncell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell
