"""Finding files in a download, however unzipping has wrapped or doubled its folders."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, name_some
from zoo.files.folders import require_folder, walk
from zoo.files.tables import read_sheets
from zoo.imaging.decoding import SUFFIXES
from zoo.imaging.masks import Masks
from zoo.imaging.metadata import letters
from zoo.references.convention import Convention, Labels
from zoo.references.regions import Marking
from zoo.references.votes import read_structure

PICTURE = f"(?:{'|'.join(map(re.escape, sorted(SUFFIXES)))})"  # for the end of a pattern
Opinion = Callable[[], Masks]


class Download:
    """A folder's files, to be searched by patterns for the ends of their paths.

    Paths are in lower case, with forward slashes. They include the folder's own name and those above it, so that a
    user may name a part of a data set.
    """

    def __init__(self, root: Path | None) -> None:
        if root is None:
            raise ZooError("This data set needs its folder: --data.root NAME:DIR.")
        self.root = require_folder(root)

    @cached_property
    def _paths(self) -> dict[Path, str]:
        above = self.root.resolve().as_posix()
        return {path: f"{above}/{path.relative_to(self.root).as_posix()}".lower() for path in walk(self.root)}

    def find(self, pattern: str) -> Iterator[tuple[Path, re.Match[str]]]:
        search = re.compile(f"/(?:{pattern})$").search
        return ((path, match) for path, text in self._paths.items() if (match := search(text)))

    def has(self, pattern: str) -> bool:
        return any(self.find(pattern))

    def index(self, pattern: str) -> dict[Any, Path]:
        """Files by what the pattern's groups hold: a text for one group, and a tuple for several."""
        found: dict[Any, Path] = {}
        for path, match in self.find(pattern):
            key = match[1] if len(match.groups()) == 1 else match.groups()
            if found.setdefault(key, path) != path:
                raise ZooError(f"{found[key]} and {path} are the same part of the data set. Keep one, or name one.")
        return found

    def photographs(self, pattern: str, expected: str) -> dict[Any, Path]:
        """As `index`, where there must be some."""
        if not (found := self.index(pattern)):
            raise ZooError(f"{self.root} holds no photographs such as {expected}.")
        return found

    def column(self, pattern: str, key: str, value: str) -> dict[str, str]:
        """Two columns of the tables that fit a pattern, by patterns for their headings. Empty where there are none."""
        found: dict[str, str] = {}
        for sheet in (sheet for path, _ in self.find(pattern) for sheet in read_sheets(path)):
            places: dict[str, int] = {}
            for _, cells in sheet:
                if len(places) < 2:  # Headings may stand in several rows.
                    headed = ((name, n) for name in (key, value) for n, cell in enumerate(cells) if _is(name, cell))
                    places = dict(reversed(list(headed))) | places
                elif len(cells) > max(places.values()):
                    found[cells[places[key]].strip().lower()] = cells[places[value]].strip().lower()
        return found


def recognised_by[T](test: Callable[[Download], bool] | str) -> Callable[[T], T]:
    """Lets a reader be chosen for a folder without being named: by a test, or by a pattern that some file fits."""

    def mark(reader: Any) -> Any:
        reader.recognises = partial(Download.has, pattern=test) if isinstance(test, str) else test
        return reader

    return mark


def files_of(image: Path, index: Mapping[Any, Path], keys: Iterable[Any], expected: str) -> list[Path]:
    """A photograph's reference files. One that has only some of them is refused."""
    found = [index.get(key) for key in keys]
    if any(found) and not all(found):
        raise ZooError(f"{image} lacks some of its references, such as {expected}. Unpack the data set again.")
    return [path for path in found if path]


def combined(path: Path, background: int, rim: int, cup: int) -> Opinion:
    """A file with both structures, in the publisher's convention or else in that which its shapes show."""

    def read() -> Masks:
        labels, convention = Labels.of(Marking.read(path)), Convention((background,), (rim,), (cup,))
        return labels.masks(labels.own_convention() or (convention if labels.follows(convention) else None))

    return read


def apart(disc: Path, cup: Path | None = None) -> Opinion:
    """A file for each structure."""

    def read() -> Masks:
        masks = Masks(read_structure(disc), read_structure(cup) if cup else None)
        if len({mask.shape for mask in masks.present().values()}) > 1:
            raise ZooError(f"{disc} and {cup} differ in size.")
        return masks

    return read


def one_of(option: str, value: str, choices: Iterable[str]) -> str:
    if value.lower() not in choices:
        raise ZooError(f"The option {option} is one of {name_some(choices, 10)}, not '{value}'.")
    return value.lower()


def _is(heading: str, cell: str) -> bool:
    return bool(re.fullmatch(heading, letters(cell)))
