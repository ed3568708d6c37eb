"""A folder of masks. What its values mean is settled once, and every mask that is read is checked."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from zoo.core.agreement import majority
from zoo.core.contract import STRUCTURES
from zoo.core.errors import ZooError
from zoo.files.folders import require_folder, walk
from zoo.imaging.decoding import is_picture
from zoo.imaging.masks import Masks
from zoo.references.check import Fault, checked
from zoo.references.convention import Convention, Labels
from zoo.references.declaration import DECLARATION, Declaration, read_declaration
from zoo.references.pairing import Files, MaskIndex
from zoo.references.polygons import is_labelme, read_labelme
from zoo.references.regions import Marking, show
from zoo.references.votes import count_graders, read_structure

_VOTERS = 5  # So many files settle a folder's convention.
_SEARCHED = 100


class MaskFolder:
    """Masks by pairing key.

    Args:
        folder: It may hold a masks.yaml.
        paths: Its mask files. By default, all its pictures and LabelMe files.
        declared: What to take in place of its masks.yaml.
        predicted: Whether a model drew them. Where a cup is missing, it has then failed to find one.
    """

    def __init__(
        self,
        folder: Path,
        paths: Iterable[Path] | None = None,
        *,
        declared: Declaration | None = None,
        predicted: bool = False,
    ) -> None:
        self.folder, self.predicted = require_folder(folder), predicted
        self.declared = declared or read_declaration(folder)
        found = (path for path in walk(folder) if is_picture(path) or is_labelme(path)) if paths is None else paths
        index = MaskIndex(folder, found)
        self.files, self.find = index.files, index.find
        if not self.files:
            raise ZooError(f"{folder} holds no masks.")
        self._settling = threading.Lock()

    @cached_property
    def voters(self) -> int:
        """How many graders' votes its files count. It is 1 for ordinary masks."""
        apart = [path for files in self.files.values() for part, path in files.items() if part != "mask"]
        if len(self.declared.structures) == 1 and self.declared.graders:
            apart = [path for files in self.files.values() for path in files.values()]
        counted = count_graders(path for path in apart[: 2 * _VOTERS] if path.suffix.lower() != ".json")
        return self.declared.graders or counted if counted > 1 else 1

    @property
    def graders(self) -> int | None:
        return self.voters if self.voters > 1 else self.declared.graders

    @property
    def agreement(self) -> int | None:
        """The level that it is read at unless another is asked for."""
        return self.declared.agreement or (majority(self.voters) if self.voters > 1 else None)

    @property
    def levels(self) -> tuple[int, ...]:
        return tuple(range(1, self.voters + 1)) if self.voters > 1 else (self.agreement,) if self.agreement else ()

    def read(self, key: str, agreement: int | None = None) -> Masks:
        """Masks that pass the check."""
        masks, faults = self.read_with_faults(key, agreement)
        if faults:
            raise self.refusal(key, faults[0])
        return masks

    def read_with_faults(self, key: str, agreement: int | None = None) -> tuple[Masks, list[Fault]]:
        """A reference without a cup has none labelled, unless the folder declares that it labels cups."""
        masks, structures = self._as_drawn(self.files[key], agreement or self.agreement or 1), self.declared.structures
        if structures == ("cup",):
            masks = Masks(None, masks.disc if masks.cup is None else masks.cup)
        elif structures == ("disc",):
            masks = Masks(masks.disc)
        elif len(masks.present()) < 2 and (structures or self.predicted):
            empty, drawn = np.zeros(masks.shape, bool), structures or self._drawn_anywhere
            masks = Masks(*(masks.present().get(name, empty if name in drawn else None) for name in STRUCTURES))
        masks, faults = checked(masks)
        return masks, faults if self.declared.check else []

    def refusal(self, key: str, fault: Fault) -> ZooError:
        files = self.files[key]
        return ZooError(
            f"{files.get('cup' if fault.cause.startswith('the cup') else 'disc') or next(iter(files.values()))}: "
            f"{fault.cause}. If the masks are meant so, write 'check: false' in {self.folder / DECLARATION}."
        )

    def _as_drawn(self, files: Files, agreement: int) -> Masks:
        level = (agreement, self.voters) if self.voters > 1 else (1, 1)
        if "mask" not in files:
            disc, cup = (read_structure(files[name], *level) if name in files else None for name in STRUCTURES)
            if disc is not None and cup is not None and disc.shape != cup.shape:
                raise ZooError(f"{files['disc']} and {files['cup']} differ in size.")
            return Masks(disc, cup)
        if files["mask"].suffix.lower() == ".json":
            return read_labelme(files["mask"])
        if self.voters > 1 and len(self.declared.structures) == 1:
            return Masks(read_structure(files["mask"], *level))
        labels = Labels.of(Marking.read(files["mask"]))
        with self._settling:
            convention = self._convention
        own = labels.own_convention()
        if self.declared.convention and not labels.follows(self.declared.convention):
            raise ZooError(
                f"{files['mask']} has {show(labels.values[0])} along its border and the values "
                f"{', '.join(map(show, labels.values))}, but {DECLARATION} declares {convention}."
            )
        # A file that was saved another way than the rest speaks for itself.
        return labels.masks(convention if convention and labels.follows(convention) else own)

    @cached_property
    def _convention(self) -> Convention | None:
        """The declared one, or else the one that most of the first files with a cup show."""
        if self.declared.convention:
            return self.declared.convention
        shown = filter(None, (labels.own_convention() for labels in islice(self._combined(), _SEARCHED)))
        return next((convention for convention, _ in Counter(islice(shown, _VOTERS)).most_common(1)), None)

    def _combined(self) -> Iterator[Labels]:
        for files in self.files.values():
            with suppress(ZooError):  # It is refused in its own turn.
                if "mask" in files:
                    yield Labels.of(Marking.read(files["mask"]))

    @cached_property
    def _drawn_anywhere(self) -> set[str]:
        drawn = {"disc" if part == "mask" else part for files in self.files.values() for part in files}
        polygons = (files["mask"] for files in self.files.values() if is_labelme(files.get("mask", Path())))
        # A disc in mid grey leaves room for a cup, which a model may have missed everywhere.
        has_room = (len(labels.values) > 2 or labels.values[-1] in ((127,), (128,)) for labels in self._combined())
        has_cups = any(read_labelme(path).cup is not None for path in polygons) or any(has_room)
        return drawn | {"cup"} if has_cups else drawn
