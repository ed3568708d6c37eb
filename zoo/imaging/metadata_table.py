"""The optional table that gives each photograph's patient, eye, pixel size and diagnosis, and any columns of the user's
own.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from zoo.core.errors import ZooError, name_some
from zoo.files.tables import read_sheets
from zoo.imaging.metadata import Metadata, check_pixel_size, letters, parse_eye, plain

_HEADINGS = {
    "image": r"(image|photo|photograph|picture|file)(name|id|file|filename|path)?",
    "patient": r"(patient|subject)(id|no|number|code)?",
    "eye": r"eye|eyeside|side|laterality",
    "mm": r"pixel(size|spacing)mm(px)?|mmper(px|pixel)",
    "um": r"pixel(size|spacing)(um|μm)(px)?|(um|μm|microns)per(px|pixel)",
    "no_unit": r"pixel(size|spacing)",
    "glaucoma": r"glaucoma",
}
_OWN = "own:"
_HEADING_WITHIN = 100  # rows
_BLANK = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"}
_DIAGNOSES = {
    **dict.fromkeys(("yes", "y", "true", "1", "glaucoma"), "glaucoma"),
    **dict.fromkeys(("no", "n", "false", "0", "normal", "healthy"), "normal"),
    "suspect": "suspect",
}


@dataclass
class MetadataTable:
    facts: dict[Path, Metadata]  # of the photographs that it lists
    unmatched: list[str]  # its rows that name no photograph

    @property
    def note(self) -> str:
        hint = ' If letters have become question marks, save it as "CSV UTF-8".' * ("??" in "".join(self.unmatched))
        return f"Rows of the metadata table that match no photograph: {name_some(self.unmatched, 10)}.{hint}"


def index_images(images: Sequence[Path]) -> dict[str, list[Path]]:
    """Map every suffix of each image's path, with and without the extension, to the images that have it."""
    candidates = defaultdict(list)
    for image in images:
        path = PurePosixPath(plain(image.absolute().as_posix()))
        for start in range(len(path.parts)):
            ending = "/".join(path.parts[start:]).lstrip("./")
            candidates[ending].append(image)
            candidates[ending.removesuffix(path.suffix)].append(image)
        if path.stem.isdigit():  # A spreadsheet makes 12 of 0012.
            candidates[path.stem.lstrip("0") or "0"].append(image)
    return candidates


def normalize_image_name(name: str) -> str:
    """Return the key of `index_images` for a file name or path as a user typed it."""
    return str(PurePosixPath(plain(name).replace("\\", "/"))).lstrip("./")


def read_metadata(table: Path, images: Sequence[Path], *, may_list_none: bool = False) -> MetadataTable:
    """A row names its image by any ending of its path, with or without the extension."""
    candidates, found = index_images(images), MetadataTable({}, [])
    for line, row in _rows(table):
        where = f"{table}, line {line}"
        matches = list(dict.fromkeys(candidates.get(normalize_image_name(row["image"]), [])))
        if len(matches) > 1:  # The very spelling settles it.
            written = row["image"].replace("\\", "/").rpartition("/")[2]
            matches = [image for image in matches if written in (image.name, image.stem)] or matches
        if len(matches) > 1:
            raise ZooError(f"{where}: '{row['image']}' could be {name_some(matches)}. Add its folder or extension.")
        if not matches:
            found.unmatched.append(f"'{row['image']}' (line {line})")
        elif found.facts.setdefault(matches[0], facts := _parse(row, where)) != facts:
            raise ZooError(f"{where}: '{row['image']}' was listed before, with other values.")
    if not found.facts and not may_list_none:
        raise ZooError(f"{table} lists none of the photographs, such as {name_some(i.name for i in images)}.")
    return found


def _rows(table: Path) -> list[tuple[int, dict[str, str]]]:
    """The rows under the heading, wherever that stands. The user's own columns keep their headings, behind a mark."""
    headings = [
        (sheet[position:], columns)
        for sheet in read_sheets(table)
        for position, (_, cells) in enumerate(sheet[:_HEADING_WITHIN])
        if "image" in (columns := list(map(classify_heading, cells))) and sum(map(bool, columns)) > 1
    ]
    if not headings:
        raise ZooError(
            f"{table} must be a CSV table or an .xlsx workbook with a column called 'image', for the files' names, "
            "and at least one other, such as 'patient', 'eye' or 'pixel_size_um'."
        )
    (heading, *body), columns = max(headings, key=lambda found: sum(column in _HEADINGS for column in found[1]))
    if "no_unit" in columns:
        raise ZooError(f"{table}: give the pixel size's unit. Name its column pixel_size_mm or pixel_size_um.")
    if twice := [
        cell for cell, column in zip(heading[1], columns, strict=True) if column and columns.count(column) > 1
    ]:
        raise ZooError(f"{table}: the columns {name_some(twice)} mean the same. Keep or rename one.")
    rows = []
    for line, values in body:
        if any(value.strip() for value in values[len(columns) :]):
            raise ZooError(f"{table}, line {line}: more cells than headings. Quote any that holds a comma.")
        row = {c: v.strip() for c, v in zip(columns, values, strict=False) if plain(v) not in _BLANK}
        if "image" in row:
            rows.append((line, row))
    return rows


def _parse(row: dict[str, str], where: str) -> Metadata:
    eye = parse_eye(row.get("eye", ""))
    if "eye" in row and not eye:
        raise ZooError(f"{where}: '{row['eye']}' is not a known side. Write left or right, L or R, OS or OD.")
    pixel_mm = None
    for unit, in_mm in (("um", 0.001), ("mm", 1.0)):
        if unit in row:
            try:
                size = float(plain(row[unit]).replace(",", ".")) * in_mm
            except ValueError:
                size = math.nan
            pixel_mm = check_pixel_size(size, f"{where}: '{row[unit]}' {unit}")
    # Clinics write all kinds of things under this heading. What is not a plain yes or no stays out of the AUC.
    diagnosis = _DIAGNOSES.get(plain(row.get("glaucoma", "")))
    own = {column.removeprefix(_OWN): text for column, text in row.items() if column.startswith((_OWN, "glaucoma"))}
    return Metadata(row.get("patient"), eye, pixel_mm, diagnosis, own)


def classify_heading(heading: str) -> str:
    own = _OWN + " ".join(heading.split()) if heading.strip() else ""
    return next((name for name, pattern in _HEADINGS.items() if re.fullmatch(pattern, letters(heading))), own)
