"""Which mask files belong to which photograph."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from zoo.core.errors import ZooError, name_some
from zoo.imaging.decoding import SUFFIXES

_PARTS = {"disc": "disc", "disk": "disc", "discs": "disc", "od": "disc", "cup": "cup", "cups": "cup", "oc": "cup"}
_PART_ENDING = re.compile(r"(.+)[_\-. ](disc|disk|od|cup|oc)(?:[_\-. ]mask|segsoftmap)?")
# What tools add to a photograph's stem when they name its mask: eye_mask.png, eye_disc.png, eye.jpg.png.
_ADDITION = re.compile(rf"([_\-. ](mask|disc|disk)|{'|'.join(map(re.escape, SUFFIXES))})$")

Files = dict[str, Path]  # by what each holds: "disc", "cup", or "mask" for both


def pairing_key(relative: Path) -> str:
    """What a photograph and its masks have in common: the path without extension, in no particular case."""
    return unicodedata.normalize("NFC", relative.with_suffix("").as_posix()).lower().removesuffix(".nii")


class MaskIndex:
    """Mask files by pairing key."""

    def __init__(self, folder: Path, paths: Iterable[Path]) -> None:
        keys = {path: pairing_key(path.relative_to(folder)) for path in paths}
        parts = {path: _parse(key) for path, key in keys.items()}
        # OD is also the right eye, and a photograph may be called p1_disc. So these words name a structure only
        # beside cups in files of their own.
        if all(part != "cup" for _, part in parts.values()):
            parts = {path: (key, "mask") for path, key in keys.items()}
        self.files: dict[str, Files] = {}
        for path, (key, part) in parts.items():
            files = self.files.setdefault(key, {})
            if files and (part in files or "mask" in (part, *files)):
                raise ZooError(f"{name_some([*files.values(), path])} are masks of one photograph. Keep one.")
            files[part] = path
        self._named: dict[str, list[str]] = defaultdict(list)
        self._ending_in: dict[str, list[str]] = defaultdict(list)
        for key in self.files:
            for name in {key, _ADDITION.sub("", key)}:
                self._named[name].append(key)
                for ending in _endings(name)[1:]:
                    self._ending_in[ending].append(key)

    def find(self, key: str) -> str | None:
        """The key of a photograph's masks. One side may lack the other's outer folders, but the folders that both
        have must be the same: patient_A/OD is not patient_B/OD.
        """
        if key in self.files:
            return key
        for name in (key, _ADDITION.sub("", key)):
            fits = [self._named.get(ending) for ending in _endings(name)]
            if found := fits[0] or self._ending_in.get(name) or next(filter(None, fits), None):
                return found[0] if len(found) == 1 else None
        return None


def _endings(key: str) -> list[str]:
    parts = key.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _parse(key: str) -> tuple[str, str]:
    """Split `cup/eye` or `eye_cup` into the photograph's key and what the file holds."""
    *folders, name = key.split("/")
    ending = _PART_ENDING.fullmatch(name)
    folder = next((folder for folder in folders if folder in _PARTS), None)
    if folder and (folder != "od" or not ending or ending[2] == "od"):  # In od/eye_cup, it is the right eye.
        folders.remove(folder)
        return "/".join([*folders, re.sub(rf"[_\-. ]{folder}$", "", name)]), _PARTS[folder]
    return ("/".join([*folders, ending[1]]), _PARTS[ending[2]]) if ending else (key, "mask")
