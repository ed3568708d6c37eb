"""The errors that users are meant to read."""

import difflib
from collections.abc import Iterable


class ZooError(Exception):
    """Bad input or a fault outside the program. Commands print the message without a traceback."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known names, then lists them all."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    guess = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"{guess}Known: {', '.join(names) or 'none'}."


def quoted(path: object) -> str:
    """A path as a command that we suggest should hold it. Double quotes work in every shell."""
    return f'"{path}"' if any(mark in str(path) for mark in " &()';") else str(path)


def name_some(names: Iterable[object], most: int = 3) -> str:
    """The first few names and a count of the rest."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
