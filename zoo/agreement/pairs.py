"""The two sides of a comparison, photograph by photograph."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from zoo.core.errors import ZooError, name_some
from zoo.core.progress import in_parallel
from zoo.imaging.masks import Masks
from zoo.imaging.metadata import Metadata, letters, plain
from zoo.imaging.metadata_table import read_metadata
from zoo.prediction import measurements
from zoo.references.folder import MaskFolder
from zoo.references.pairing import pairing_key
from zoo.results.folder import JOURNAL, TABLE
from zoo.results.row import Entry

Measures = dict[str, float]
COMPARED = tuple(
    column for column in measurements.COLUMNS if "centre" not in column and not column.endswith(("_low", "_high"))
)
_HEADINGS = {letters(column): column for column in COMPARED} | {"vcdr": "vertical_cdr", "hcdr": "horizontal_cdr"}


@dataclass
class Reference:
    """
    Attributes:
        measures: By the id of each entry that it has. They are empty where it gives no value.
        unmatched: What it has for photographs that the results lack.
        read_masks: By entry id, where the reference consists of masks.
    """

    measures: dict[str, Measures]
    unmatched: list[str]
    read_masks: dict[str, Callable[[], Masks]] = field(default_factory=dict)


def find_reviewer(reference: Path, entries: Sequence[Entry]) -> str | None:
    """Return the grader that `reference` names, in any case. None if it is a path, or if nothing is reviewed."""
    graders = {grader.casefold(): grader for entry in entries for grader in entry.reviews}
    if reference.exists() or not graders:
        return None
    if not (grader := graders.get(str(reference).casefold())):
        raise ZooError(f"There is no file, folder or grader '{reference}'. Graders: {name_some(graders.values())}.")
    return grader


def read_reference(path: Path, entries: Sequence[Entry]) -> Reference:
    """A folder of masks, another results folder, or a table such as a grader's review."""
    if not path.exists():
        raise ZooError(f"There is no file or folder {path}.")
    if (path / JOURNAL).is_file():
        path = path / TABLE
    return _from_masks(path, entries) if path.is_dir() else _from_table(path, entries)


def _from_table(path: Path, entries: Sequence[Entry]) -> Reference:
    table = read_metadata(path, [Path(entry.path) for entry in entries])
    by_path: dict[Path, Entry] = {}
    for entry in entries:
        if by_path.setdefault(Path(entry.path), entry) is not entry and Path(entry.path) in table.facts:
            raise ZooError(
                f"The results hold several photographs that were each called {entry.row.image}. Run `zoo predict` on "
                "the places that they have now, or take one out with `zoo remove`."
            )
    headings = dict.fromkeys(heading for facts in table.facts.values() for heading in facts.own)
    columns = _measured_columns(path, list(headings))
    found = {
        by_path[image].id: {
            key: _number(path, image, heading, facts.own[heading])
            for key, heading in columns.items()
            if heading in facts.own
        }
        for image, facts in table.facts.items()
    }
    if not columns:
        raise ZooError(
            f"{path} needs a column 'vertical_cdr', or another measure's name. It has: "
            f"{name_some(headings, 8) or 'none'}."
        )
    return Reference(found, table.unmatched)


def _measured_columns(table: Path, headings: Sequence[str]) -> dict[str, str]:
    """Each measure's heading. In our own tables, a user's "VCDR" may stand beside `vertical_cdr`."""
    columns: dict[str, str] = {}
    for heading in headings:
        key = _HEADINGS.get(letters(heading))
        if key and (heading == key or key not in headings) and columns.setdefault(key, heading) != heading:
            raise ZooError(f"{table} has two columns for {key}: '{columns[key]}' and '{heading}'. Rename one.")
    return columns


def _number(table: Path, image: Path, heading: str, text: str) -> float:
    try:
        value = float(plain(text).replace(",", ".").removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = math.nan
    is_ratio = _HEADINGS[letters(heading)].endswith(("cdr", "ratio", "share"))
    if not 0 <= value <= (1 if is_ratio else 1e9):
        expected = "a ratio from 0 to 1" if is_ratio else "a number"
        raise ZooError(
            f"{table}: the {heading} of {image.name} is '{text}', and not {expected}. Correct it, or leave it empty."
        )
    return value


def _from_masks(path: Path, entries: Sequence[Entry]) -> Reference:
    folder, paired = MaskFolder(path), dict[str, Entry]()
    for entry in entries:
        key = folder.find(pairing_key(Path(f"{entry.name}.png"))) or folder.find(pairing_key(Path(entry.row.image)))
        if key and paired.setdefault(key, entry) is not entry:
            raise ZooError(
                f"The mask {key} in {path} fits {paired[key].row.image} and {entry.row.image}. Use their subfolders."
            )
    if not paired:
        raise ZooError(f"No mask in {path} ({name_some(folder.files)}) has the name of a photograph in the results.")

    def measured(key: str) -> Measures:
        masks, row = folder.read(key), paired[key].shown
        if all(row.shape) and masks.shape != row.shape:
            raise ZooError(f"{next(iter(folder.files[key].values()))} does not have the size of {row.image}.")
        return measurements.measure(masks, Metadata(eye=row.eye, pixel_mm=row.pixel_mm))

    found = zip(paired.values(), in_parallel(measured, list(paired), "Measuring the references"), strict=True)
    readers: dict[str, Callable[[], Masks]] = {entry.id: partial(folder.read, key) for key, entry in paired.items()}
    return Reference({entry.id: own for entry, own in found}, sorted(folder.files.keys() - paired.keys()), readers)
