"""Writing files so that a kill or a second process never leaves half of one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from zoo.core.errors import ZooError


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Blame this file for a failed write. A full disk names none, and other faults a hidden one of ours."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all. A durable one also survives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.zoo-partial")
    try:
        with naming(path):
            with partial.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


@contextmanager
def locked(folder: Path, wait_seconds: float = 0) -> Iterator[None]:
    """Keep a second command out of an output folder. The system releases the lock if this one is killed."""
    import filelock  # Imported late: it loads asyncio, which most commands never need.

    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=wait_seconds)
    except filelock.Timeout as error:
        raise ZooError(f"Another zoo command is writing to {folder}. Wait for it to finish.") from error
    except OSError as error:
        raise ZooError(f"{folder} cannot be written to ({error.strerror}). Choose another --out.") from error
    try:
        _remove_partials(folder)
        yield
    finally:
        lock.release()


def _remove_partials(folder: Path) -> None:
    """What `replacing` has left in a killed process. A subfolder with its own lock may be another command's."""
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not Path(parent, name, ".lock").exists()]
        for name in names:
            if name.endswith(".zoo-partial"):
                Path(parent, name).unlink()
