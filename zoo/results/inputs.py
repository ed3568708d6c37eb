"""Finding the photographs among the paths that a user names."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from zoo.core.errors import ZooError, name_some
from zoo.files.folders import is_hidden, require_folder, walk
from zoo.imaging.decoding import is_picture
from zoo.imaging.drawing import is_drawn_by_us
from zoo.imaging.metadata import plain
from zoo.results.folder import JOURNAL, SUBFOLDERS

_ARCHIVES = {".zip", ".7z", ".rar", ".tar", ".gz", ".tgz", ".bz2", ".xz"}


@dataclass(frozen=True)
class Input:
    path: Path  # as found
    relative: PurePosixPath  # to the folder that was named
    has_namesake: bool = False

    @property
    def absolute(self) -> str:
        return absolute(self.path)

    @property
    def stem(self) -> str:
        # A DICOM file may be named 1.2.840.55.
        return str(self.relative if self.relative.suffix[1:].isdigit() else self.relative.with_suffix(""))

    @property
    def names(self) -> list[str]:
        """For its outputs: its stem, so that other tools can pair the masks, or else its whole name."""
        return [str(self.relative)] if self.has_namesake else [self.stem, str(self.relative)]


def absolute(path: str | Path) -> str:
    # Links are not followed: two links to one file are two photographs, and get a row each.
    return os.path.abspath(path)  # noqa: PTH100


def find_inputs(paths: Sequence[Path]) -> tuple[list[Input], list[Path]]:
    """The photographs, and the visible files that are none."""
    if missing := [path for path in paths if not path.exists()]:
        raise ZooError(f"There is no file or folder {name_some(missing)}.")
    if archives := [path for path in paths if path.suffix.lower() in _ARCHIVES and not is_picture(path)]:
        require_folder(archives[0])
    found: list[Input] = []
    others = []
    for path in paths:
        if path.is_dir():
            prefix = PurePosixPath(path.resolve().name if len(paths) > 1 else "")
            for file in _outside_results(path):
                if is_picture(file):
                    found.append(Input(file, prefix / file.relative_to(path).as_posix()))
                else:
                    others.append(file)
        elif not is_hidden(path):
            found.append(Input(path, PurePosixPath(path.name)))
    photographs = {item.absolute: item for item in found if not is_drawn_by_us(item.path)}.values()
    if not photographs:
        own = " Pictures that zoo drew are not measured." if found else ""
        raise ZooError(f"Found no photographs in {name_some(paths)}.{own}")
    stems = Counter(plain(item.stem) for item in photographs)
    return [replace(item, has_namesake=stems[plain(item.stem)] > 1) for item in photographs], others


def _outside_results(folder: Path) -> list[Path]:
    """Without the masks and outlines of a results folder, even those that an editor has stripped of our mark."""
    files = list(walk(folder))
    above = {parent for own in {file.parent for file in files} for parent in (own, *own.parents)}
    ours = {path for path in above if path.name in SUBFOLDERS and (path.parent / JOURNAL).exists()}
    return [file for file in files if ours.isdisjoint(file.parents)] if ours else files
