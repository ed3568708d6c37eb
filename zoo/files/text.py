"""Reading the text and the YAML files that users hand us."""

from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from zoo.core.errors import ZooError

_HINTS = {
    "escape": " Write a Windows path without quotes, or in single ones.",
    r"'\t'": " Indent with spaces, not tabs.",
}


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """YAML readers let the later of two equal keys win, which would drop a whole section in silence."""
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.YAMLError(f"Line {key.start_mark.line + 1} repeats '{key.value}'. Join the two.")
                seen.add(key.value)
        return node


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 with its byte-order mark, or else Windows-1252: what editors and Excel save."""
    from bs4 import UnicodeDammit  # Imported late: most predictions read no text, and start-up time counts.

    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_yaml(path: Path) -> Any:
    """Plain values only, so that no file can run code."""
    try:
        return deepcopy(_parsed(read_text(path)))
    except (yaml.YAMLError, ValueError) as error:
        raise ZooError(f"{path} is not valid YAML. {_explain(error)}") from error


@lru_cache(8)  # A comparison asks for each run's settings several times, and parsing is slow.
def _parsed(text: str) -> Any:
    return yaml.load(text, _Loader)


def _explain(error: Exception) -> str:
    if isinstance(error, yaml.reader.ReaderError):
        return "Save it as plain text in UTF-8."
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        return " ".join(str(error).split())
    hint = next((hint for sign, hint in _HINTS.items() if sign in str(error.problem)), "")
    return f"Line {error.problem_mark.line + 1}: {error.problem}.{hint}"
