"""Rewriting a folder's tables and pages without losing what a user has changed in them."""

import json
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from zoo.core.errors import ZooError
from zoo.files.hashing import content_hash, file_hash
from zoo.files.records import Stored, check_format
from zoo.files.writing import naming, write_bytes, write_text


class Journal:
    """A hidden file of JSON lines: a header, the checksums of the files that we wrote, and its owner's entries.

    Attributes:
        stored_version: The format that the entries were written in.
        is_tidy: Whether entries may be added to it: it exists, in today's format, and no line is cut short.
    """

    def __init__(self, path: Path, version: int) -> None:
        self.path, self.version = path, version
        lines, content = [], path.read_bytes() if path.exists() else b""
        for line in content.splitlines():
            try:
                lines.append(json.loads(line))
            except ValueError:
                continue  # Cut short by a kill or a full disk. Its work is done again.
        self.stored_version = check_format(lines[0], version, path) if lines else version
        self.is_tidy = content.endswith(b"\n") and self.stored_version == version
        self._checksums = {line["checksum"] for line in lines[1:] if "checksum" in line}
        self._published = lines[-1].get("published") if lines else None
        self.entries = [line for line in lines[1:] if "checksum" not in line and "published" not in line]

    def refuse_foreign(self, paths: Iterable[Path]) -> None:
        """Keep out of a folder that is not ours yet, and has files where ours would go."""
        if not self.path.exists() and (found := next((path for path in paths if path.exists()), None)):
            raise ZooError(f"{found} was not written by zoo, and is never overwritten. Choose another --out.")

    def publish(self, texts: Mapping[Path, str | bytes], entries: Iterable[Stored] = (), basis: str = "") -> list[Path]:
        """Write files. Any that the user has changed is renamed first, and its new path is returned.

        `basis` stands for all that the files follow from, but for the entries.
        """
        kept = [moved for path in texts if (moved := self.keep_edited(path))]
        contents = {
            path: own.encode(errors="backslashreplace") if isinstance(own, str) else own for path, own in texts.items()
        }
        # Until all are written, the files on disk may be the earlier ones.
        earlier = {path: file_hash(path) for path in texts if path.exists()}
        checksums = {path: content_hash(content) for path, content in contents.items()}
        self._checksums = {*earlier.values(), *checksums.values()}
        self.rewrite(entries)
        for path, content in contents.items():
            if checksums[path] != earlier.get(path):  # A spreadsheet may be holding it open.
                write_bytes(path, content)
        files = {path.relative_to(self.path.parent).as_posix(): checksum for path, checksum in checksums.items()}
        self.append({"published": {"basis": basis, "files": files}})
        return kept

    def is_published(self, basis: str) -> bool:
        """Whether nothing has changed since `publish` last ran to its end: no entry, no file and not the basis."""
        if not self._published or self._published["basis"] != basis:
            return False
        files = {self.path.parent / name: checksum for name, checksum in self._published["files"].items()}
        return all(path.is_file() and file_hash(path) == checksum for path, checksum in files.items())

    def withdraw(self, paths: Iterable[Path]) -> None:
        """Remove those of these files that are as we wrote them."""
        for path in paths:
            if path.exists() and file_hash(path) in self._checksums:
                path.unlink()

    def keep_edited(self, path: Path) -> Path | None:
        if not path.exists() or file_hash(path) in self._checksums:
            return None
        names = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
        return path.rename(next(name for name in names if not name.exists()))

    def rewrite(self, entries: Iterable[Stored]) -> None:
        lines = ({"format": self.version}, *({"checksum": value} for value in sorted(self._checksums)), *entries)
        write_text(self.path, "".join(json.dumps(line) + "\n" for line in lines))
        self.is_tidy, self._published = True, None

    def append(self, entry: Stored) -> None:
        with naming(self.path), self.path.open("a", encoding="ascii") as file:
            file.write(json.dumps(entry) + "\n")
        self._published = entry.get("published")
