"""What graders have decided about each eye. Every decision is one more line in its grader's file, and none is lost."""

import json
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Literal

from zoo.core.errors import ZooError
from zoo.files.records import Format
from zoo.files.writing import naming
from zoo.references.polygons import Outlines

REVIEWS = "reviews"
EDITOR = "another program"  # the grader of a mask file that was changed


def now() -> str:
    return datetime.now().astimezone().isoformat()


@dataclass(kw_only=True)
class Decision:
    """All that one grader holds about one eye, as of one moment.

    Attributes:
        entry: The id of the eye's entry.
        verdict: None while she has only set the side, or after an undo.
        note: Why it is ungradable.
        outlines: Also of an accepted eye, since other weights would draw other ones.
        file: The changed mask that it was read from, within the results, with its `file_hash`.
    """

    entry: str
    grader: str
    at: str = field(default_factory=now)
    verdict: Literal["accepted", "corrected", "rejected"] | None = None
    note: str = ""
    eye: Literal["left", "right"] | None = None
    outlines: Outlines | None = None
    file: str | None = None
    file_hash: str | None = None


FORMAT = Format(Decision)


def grader_name(name: str) -> str:
    """It also names her files."""
    if not re.fullmatch(r"\w([\w .'-]{0,58}[\w.])?", name := " ".join(name.split())):
        raise ZooError(f"'{name}' cannot name a grader. Use up to 60 letters, digits, spaces and hyphens.")
    return name


class Decisions:
    """
    Attributes:
        latest: By entry and then by grader, in the order in which they first looked at it.
        first_grader: Who made the folder's first decision.
    """

    def __init__(self, results: Path) -> None:
        self.folder = results / REVIEWS
        self.latest: dict[str, dict[str, Decision]] = defaultdict(dict)
        self.first_grader: str | None = None
        self._read_up_to: dict[Path, int] = {}
        self.refresh()

    def refresh(self) -> None:
        """Take in what has been added since, by this process or any other."""
        added = []
        for path in sorted(self.folder.glob("*.jsonl")):
            with path.open("rb") as file:
                file.seek(self._read_up_to.get(path, 0))
                whole = file.read().rpartition(b"\n")
            self._read_up_to[path] = self._read_up_to.get(path, 0) + len(whole[0] + whole[1])
            for line in whole[0].splitlines():
                try:
                    added.append(FORMAT.parse(json.loads(line), path))
                except ValueError:
                    continue  # Cut short by a kill, and so never confirmed to its grader.
        for decision in sorted(added, key=moment):
            self.latest[decision.entry][decision.grader] = decision
            if decision.grader != EDITOR:
                self.first_grader = self.first_grader or decision.grader

    def add(self, decision: Decision) -> None:
        """It is on the disk when this returns."""
        path = self.folder / f"{decision.grader}.jsonl"
        self.folder.mkdir(exist_ok=True)
        with naming(path), path.open("ab") as file:
            # It starts on a line of its own, whatever a kill has left at the end.
            file.write(f"\n{json.dumps(FORMAT.to_stored(decision), separators=(',', ':'))}\n".encode())
            file.flush()
            os.fsync(file.fileno())
        self.refresh()

    def owner(self, entry: str) -> str | None:
        """The grader whose outline the eye's mask file shows, and to whom a change of that file is put down.

        It is the first to give a verdict. Where the file was changed before any, it is the folder's first grader.
        """
        first = next((grader for grader, own in self.latest.get(entry, {}).items() if own.verdict), None)
        return self.first_grader if first == EDITOR else first

    def standing(self, entry: str) -> Decision | None:
        """The one that the table gives: its owner's, unless the mask's file was changed after that."""
        made = {grader: own for grader, own in self.latest.get(entry, {}).items() if own.verdict or own.eye}
        people = [own for grader, own in made.items() if grader != EDITOR]
        verdicts = [own for own in made.values() if own.verdict and own.grader in (EDITOR, self.owner(entry))]
        chosen = max(verdicts, key=moment, default=people[0] if people else None)
        return chosen and replace(chosen, eye=chosen.eye or next((own.eye for own in people if own.eye), None))


def moment(decision: Decision) -> datetime:
    return datetime.fromisoformat(decision.at)
