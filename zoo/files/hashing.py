"""Knowing files and values by their content. Stored results hold these hashes, so the methods must not change."""

import hashlib
from pathlib import Path


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def short_hash(path: Path) -> str:
    return file_hash(path)[:16]


def text_key(text: str) -> str:
    return content_hash(text.encode(errors="backslashreplace"))[:24]


def key_of(*values: object) -> str:
    """A short, stable key for values whose repr says all about them."""
    return text_key(repr(values))
