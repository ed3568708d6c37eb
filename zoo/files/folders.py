"""Looking through users' folders, and our own cache folder."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

from zoo.core.errors import ZooError

_SYSTEM_NAMES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "dicomdir"}
_SYSTEM_NAMES |= {"lost+found", "system volume information"}


def cache_folder() -> Path:
    """Where derived files live. They include crops of patients' photographs, so only the owner may look in."""
    folder = Path(os.environ.get("ZOO_CACHE") or platformdirs.user_cache_dir("fundus-zoo"))
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ZooError(f"The cache folder {folder} cannot be written to. Set the variable ZOO_CACHE to another one.")
    return folder


def require_folder(path: Path) -> Path:
    if path.is_file():
        raise ZooError(f"{path} is a file, not a folder. If it is an archive, unpack it first.")
    if not path.is_dir():
        raise ZooError(f"There is no folder {path}.")
    return path


def is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name.lower() in _SYSTEM_NAMES


def walk(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every visible file below a folder, in order. Links are followed, but not in circles."""
    real = folder.resolve()
    if real in _above:
        return
    for path in sorted(folder.iterdir()):
        if is_hidden(path):
            continue
        if path.is_dir():
            yield from walk(path, _above | {real})
        else:
            yield path


def subfolder(folder: Path, *names: str) -> Path | None:
    """The subfolder with the first of these lower-case names that there is, in any case."""
    found = {path.name.lower(): path for path in sorted(folder.iterdir(), reverse=True) if path.is_dir()}
    return next((found[name] for name in names if name in found), None)


def is_unused(folder: Path) -> bool:
    """Whether writing into this folder can overwrite nothing."""
    return not folder.exists() or (folder.is_dir() and all(map(is_hidden, folder.iterdir())))
