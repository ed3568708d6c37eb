"""Stored records: dataclasses as JSON, with a format version and a migration from each earlier one."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from zoo.core.errors import ZooError
from zoo.files.writing import write_text

Stored = dict[str, Any]


def as_plain(record: object) -> Any:
    """A record as dicts, lists and plain values."""
    return msgspec.to_builtins(record)


def as_json(content: object) -> str:
    return json.dumps(as_plain(content), indent=2, allow_nan=False)


def check_format(content: object, newest: int, origin: object) -> int:
    """The version of stored content. What is not ours, or what a later release wrote, is refused."""
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise ZooError(f"{origin} is damaged or was not written by fundus-zoo: it has no format version.")
    if content["format"] > newest:
        raise ZooError(
            f"{origin} is too new: it has format {content['format']}, and this fundus-zoo reads up to {newest}. "
            "Update fundus-zoo."
        )
    return int(content["format"])


@dataclass(frozen=True)
class Format[T]:
    """How one kind of record is stored.

    Attributes:
        kind: Its dataclass.
        migrations: The first takes version 1 to version 2, and so on. Adding one raises the version.
    """

    kind: type[T]
    migrations: Sequence[Callable[[Stored], Stored]] = ()

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def parse(self, stored: Any, origin: object) -> T:
        try:
            for migrate in self.migrations[check_format(stored, self.version, origin) - 1 :]:
                stored = migrate(stored)
            return self.from_stored(stored)
        except (msgspec.ValidationError, KeyError, TypeError, AttributeError) as error:
            raise ZooError(f"{origin} is damaged ({type(error).__name__}: {error}).") from error

    def from_stored(self, stored: Stored) -> T:
        return msgspec.convert(stored, self.kind)

    def to_stored(self, record: T) -> Stored:
        return {"format": self.version, **as_plain(record)}

    def read(self, path: Path) -> T:
        try:
            stored = json.loads(path.read_bytes())
        except ValueError as error:
            raise ZooError(f"{path} is damaged: {error}.") from error
        return self.parse(stored, path)

    def write(self, path: Path, record: T) -> None:
        write_text(path, as_json(self.to_stored(record)) + "\n")
