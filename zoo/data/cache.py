"""Arrays on disk, so that a photograph is not decoded for every epoch, and none is held in memory.

Entries are named after the content of the files that they come from and after every setting that shapes them, so
they cannot go stale. They appear whole or not at all, so processes can share them.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from zoo.core.errors import ZooError
from zoo.files.folders import cache_folder
from zoo.files.hashing import key_of
from zoo.files.writing import replacing

_VERSION = 2  # Raise it when the same files and settings would give another entry.


def entry(key: tuple[object, ...], build: Callable[[], dict[str, Any]], *, compress: bool = False) -> Path:
    path = cache_folder() / "crops" / f"{key_of(_VERSION, *key)}.npz"
    if not path.exists():
        arrays = build()
        with replacing(path) as file:
            (np.savez_compressed if compress else np.savez)(file, **arrays)
    return path


def read_entry(path: Path, *names: str) -> dict[str, np.ndarray]:
    try:
        with np.load(path) as stored:
            return {name: stored[name] for name in names or stored.files}
    except Exception as error:  # A power cut can leave a whole-looking file with holes in it.
        path.unlink(missing_ok=True)
        raise ZooError(f"The cache entry {path} was damaged or removed. Run again, and it is rebuilt.") from error
