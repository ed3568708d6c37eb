"""A results folder. It alone reads and writes its rows, their pictures and its history.

Nothing that was measured is removed unless the user asks. A file that the user has made or changed is known by its
content: it is never overwritten or removed, and ours takes another name.
"""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, count
from pathlib import Path, PurePosixPath
from typing import Self

import msgspec
import numpy as np

from zoo.core.contract import STRUCTURES
from zoo.core.errors import ZooError
from zoo.core.profiles import Profile
from zoo.core.version import __version__
from zoo.files.folders import require_folder
from zoo.files.guarded import Journal
from zoo.files.hashing import content_hash, file_hash, key_of
from zoo.files.records import Stored, as_json, as_plain
from zoo.files.writing import locked, write_bytes, write_text
from zoo.imaging.decoding import UnreadableError, open_upright
from zoo.imaging.masks import Masks
from zoo.imaging.metadata import Metadata
from zoo.packs.manifest import Manifest
from zoo.packs.profile_file import PROFILE_FORMAT
from zoo.prediction.measurements import measure
from zoo.references.declaration import DECLARATION, declaration_text
from zoo.results import own_range
from zoo.results.decisions import REVIEWS
from zoo.results.own_range import OWN_RANGE, OwnRange
from zoo.results.patients import patients_table
from zoo.results.profile_history import HISTORY_FORMAT, PROFILE_FILE, PROFILE_HISTORY, ProfileChange, ProfileHistory
from zoo.results.report import page
from zoo.results.row import FORMAT, Entry, Row, compute_profile_id, table_of
from zoo.results.style_maps import StyleMaps

TABLE, REPORT, JOURNAL = "measurements.csv", "report.html", ".journal.jsonl"
MODEL_TABLE, PATIENTS, AGREEMENT = "measurements-model.csv", "patients.csv", "agreement"
_PICTURES = {
    "mask": "masks/{}.png",
    "outline": "outlines/{}.jpg",
    "crop": "crops/{}.jpg",
    "model_mask": "model_masks/{}.png",
    "style_maps": "style_maps/{}.npz",
}
SUBFOLDERS = {*(form.partition("/")[0] for form in _PICTURES.values()), REVIEWS, AGREEMENT}
_WAIT_SECONDS = 5  # for a review that is writing its table


@dataclass
class Training:
    """What a folder's weights have learnt from: data sets with their credit, and the photographs' fingerprints.

    Attributes:
        manifest: For weights with style maps, what it takes to decode the stored maps without the pack.
    """

    sources: dict[str, str] = field(default_factory=dict)
    fingerprints: list[str] = field(default_factory=list)
    manifest: Manifest | None = None


class ResultsFolder:
    """
    Attributes:
        entries: By name, in the order in which they were first measured.
        kept: What was renamed while it was open, so as not to be overwritten.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._seen = self._stamp()
        self._journal = journal = Journal(folder / JOURNAL, FORMAT.version)
        journal.refuse_foreign(folder / name for name in (TABLE, REPORT, "masks", "outlines"))
        self.entries = _entries_in(journal)
        self.training = next(
            (msgspec.convert(line["training"], Training) for line in journal.entries if "training" in line), Training()
        )
        journal.entries.clear()  # They are a large folder's memory once more.
        self._has_news = False
        self._own_range = own_range.FORMAT.read(path) if (path := folder / OWN_RANGE).exists() else None
        self.profiles = HISTORY_FORMAT.read(path) if (path := folder / PROFILE_HISTORY).exists() else ProfileHistory()
        self.kept: list[Path] = []
        self._taken = set(map(_folded, self.entries))
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))

    @staticmethod
    def require(folder: Path) -> Path:
        if not (require_folder(folder) / JOURNAL).is_file():
            raise ZooError(f"{folder} is no results folder of `zoo predict`: it has no hidden file {JOURNAL}.")
        return folder

    @classmethod
    @contextmanager
    def writing(cls, folder: Path, known: Self | None = None) -> Iterator[Self]:
        """`known` is an earlier reading of the folder, which saves another unless it is outdated."""
        if folder.is_file():
            raise ZooError(f"{folder} is a file. --out names a folder.")
        with locked(folder, _WAIT_SECONDS):
            results = known if known and not known.is_outdated() else cls(folder)
            results.kept = []
            if not results._journal.is_tidy:
                results._save()
            yield results

    def add(
        self, entry: Entry, pictures: dict[str, bytes], names: Iterable[str] = (), own_mask: str | None = None
    ) -> Entry:
        """Store a measurement, in place of the entry of its name if there is one.

        Args:
            pictures: The files' contents, by their kind.
            names: The names that it would like, if it has none or the user's files are in the way of its own.
            own_mask: The user's file that is its reviewed mask.
        """
        earlier = self.entries.get(entry.name)
        ours = self._untouched(earlier) if earlier else []

        def is_free(name: str) -> bool:
            files = {_PICTURES[kind].format(name): content for kind, content in pictures.items()}
            found = (path for path in files if path not in ours and (self.folder / path).exists())
            return all(file_hash(self.folder / path) == content_hash(files[path]) for path in found)

        name = entry.name if earlier and is_free(entry.name) else next(filter(is_free, self._unused(list(names))))
        paths = {kind: _PICTURES[kind].format(name) for kind in pictures}
        checksums = {path: content_hash(pictures[kind]) for kind, path in paths.items()}
        if earlier:  # Should a kill come between the files and the entry, the new files are ours all the same.
            self._journal.append(as_plain(replace(earlier, coming=list(checksums.values()))))
        for kind, path in sorted(
            paths.items(), reverse=True
        ):  # The model's mask is safe before another takes its place.
            write_bytes(self.folder / path, pictures[kind])
        shown = {"outline": paths.get("outline"), "crop": paths.get("crop")}
        is_judged = bool(entry.shown.review)
        row = replace(entry.row, mask=paths.get("model_mask" if is_judged else "mask"), **shown)  # type: ignore[arg-type]
        reviewed = entry.reviewed and replace(entry.reviewed, mask=own_mask or paths.get("mask"), **shown)  # type: ignore[arg-type]
        added = replace(entry, name=name, checksums=checksums, coming=[], row=row, reviewed=reviewed)
        self._taken.add(_folded(name))
        if earlier and name != earlier.name:  # It keeps its place in the table.
            self.entries = {(name if own is earlier else key): own for key, own in self.entries.items()}
        self.entries[name] = added
        if earlier and name != earlier.name:
            self._save()
        else:
            self._journal.append(as_plain(added))
        for path in set(ours) - set(checksums):
            (self.folder / path).unlink()
        return added

    def pictures(self, entry: Entry) -> dict[str, bytes]:
        """Those of its files that are as we wrote them, by their kind."""
        ours, paths = self._untouched(entry), {kind: form.format(entry.name) for kind, form in _PICTURES.items()}
        return {kind: (self.folder / path).read_bytes() for kind, path in paths.items() if path in ours}

    def model_masks(self, entry: Entry) -> Masks | None:
        """None if the model drew none, or if the user has written over the only ones, as format 1 kept."""
        apart = _PICTURES["model_mask"].format(entry.name)
        path = apart if (self.folder / apart).is_file() else entry.row.mask
        is_ours = path == apart or path in self._untouched(entry)
        return _as_masks(self.folder / path, entry.row) if path and is_ours else None

    def set_own_range(self, calibrated: OwnRange) -> None:
        own_range.FORMAT.write(self.folder / OWN_RANGE, calibrated)
        self._own_range = calibrated
        self.publish()

    def set_profile(self, profile: Profile, fitted_images: Iterable[str] = ()) -> None:
        """Make `profile` the active one. `bring_up_to_date` then applies it to the unreviewed rows."""
        if compute_profile_id(profile) == compute_profile_id(self.profiles.active_profile):
            return
        self.profiles.changes.append(ProfileChange(profile, self._own_range))
        if profile.fit and profile.weights:
            known = self.profiles.fitted_images.get(profile.name, ())
            self.profiles.fitted_images[profile.name] = sorted({*known, *fitted_images})
            self.profiles.fitted_profiles[profile.name] = profile
        self._save_profiles(None)

    def undo_profile(self) -> None:
        if not self.profiles.changes:
            raise ZooError(f"{self.folder} has no calibration to undo.")
        self._save_profiles(self.profiles.changes.pop().replaced_range)

    def _save_profiles(self, cdr_range: OwnRange | None) -> None:
        if cdr_range:  # In this order, a kill between the two writes loses no range.
            own_range.FORMAT.write(self.folder / OWN_RANGE, cdr_range)
        HISTORY_FORMAT.write(self.folder / PROFILE_HISTORY, self.profiles)
        if not cdr_range:
            (self.folder / OWN_RANGE).unlink(missing_ok=True)
        self._own_range, self._has_news = cdr_range, True

    def find_related_entries(self, image_hashes: Collection[str]) -> list[Entry]:
        """Return the entries with these hashes, and the other entries of their patients."""
        patients = {entry.patient_key for entry in self.entries.values() if entry.image_hash in image_hashes}
        return [entry for entry in self.entries.values() if entry.patient_key in patients]

    def read_style_maps(self, entry: Entry) -> StyleMaps | None:
        """Return None if the entry has no stored maps, or if their file fails its checksum."""
        path = _PICTURES["style_maps"].format(entry.name)
        if path not in entry.checksums or not (self.folder / path).is_file() or self._is_changed(entry, path):
            return None
        return StyleMaps.from_bytes((self.folder / path).read_bytes())

    def set_training(self, training: Training) -> None:
        self._has_news |= training != self.training
        self.training = training

    def with_own_range(self, row: Row) -> Row:
        return self._own_range.apply(row) if self._own_range else row

    def update(self, entry: Entry) -> None:
        """Note something new about a measurement that itself still holds."""
        self._has_news |= entry != self.entries.get(entry.name)
        self.entries[entry.name] = entry

    def remove(self, entries: Iterable[Entry]) -> None:
        """With their pictures, but for any that the user has changed."""
        entries = list(entries)
        for entry in entries:
            del self.entries[entry.name]
        self._save()
        for path in (path for entry in entries for path in self._untouched(entry)):
            (self.folder / path).unlink()

    def set_aside(self, basis_id: str) -> None:
        """Archive every measurement, to make room for those of other weights or another agreement level.

        The grader profiles are archived too, unless they apply to `basis_id`, that of the next weights.
        """
        number = next(n for n in count(1) if not any(path.exists() for path in self._history(n)))
        table, history = self._history(number)
        self.kept += filter(None, [self._journal.keep_edited(self.folder / TABLE), table])
        write_text(table, table_of([self.with_own_range(entry.shown) for entry in self.entries.values()]))
        Journal(history / JOURNAL, FORMAT.version).rewrite(self._lines())
        for path in (path for entry in self.entries.values() for path in self._untouched(entry)):
            (history / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).rename(history / path)
        is_same_basis = self.training.manifest and self.training.manifest.profiles.basis_id == basis_id
        if (self.folder / PROFILE_HISTORY).exists() and not is_same_basis:
            (self.folder / PROFILE_HISTORY).rename(history / PROFILE_HISTORY)
            self.profiles = ProfileHistory()
        self.entries, self._taken, self._has_news = {}, set(), True
        self.publish()

    def left_aside(self) -> list[Entry]:
        """What was last set aside and has not been measured again, as after a command that was stopped."""
        number = next(n for n in count(1) if not self._history(n)[1].exists())
        earlier = _entries_in(Journal(self._history(number - 1)[1] / JOURNAL, FORMAT.version))
        measured = {entry.id for entry in self.entries.values()}
        return [entry for entry in earlier.values() if entry.id not in measured]

    def about_kept(self) -> list[str]:
        return [f"Kept what you had edited as {path}." for path in self.kept]

    def has_pictures(self, entry: Entry) -> bool:
        maps = [path for path in entry.checksums if path == _PICTURES["style_maps"].format(entry.name)]
        return all((self.folder / path).exists() for path in (entry.shown.mask, entry.shown.outline, *maps) if path)

    def changed_masks(self) -> list[tuple[Entry, Path]]:
        """Those that are not as we wrote them."""
        changed = []
        for entry in (entry for entry in self.entries.values() if entry.shown.mask):
            file = self.folder / (mask := str(entry.shown.mask))
            if self._is_changed(entry, mask):
                if mask in entry.checksums and _measures_as(file, entry.shown):  # It was only saved again.
                    self.update(replace(entry, checksums=entry.checksums | {mask: file_hash(file)}))
                else:
                    changed.append((entry, file))
            elif mask not in entry.checksums and file.is_file():  # Format 1's, which is slow to check.
                self.update(replace(entry, checksums=entry.checksums | {mask: file_hash(file)}))
        return changed

    def publish(self) -> None:
        """Write the tables, the report and the masks' declaration from the entries, unless they are up to date."""
        basis = key_of(__version__, self._own_range, self.profiles.active_profile)
        if not self._has_news and self._journal.is_published(basis):
            return
        entries = self.entries.values()
        rows = [self.with_own_range(entry.shown) for entry in entries]
        texts = {TABLE: table_of(rows), REPORT: page(rows)}
        if any(row.patient for row in rows):
            texts[PATIENTS] = patients_table(rows)
        if self.profiles.active_profile.fit:
            texts[PROFILE_FILE] = as_json(PROFILE_FORMAT.to_stored(self.profiles.active_profile)) + "\n"
        if any(entry.reviewed for entry in entries):
            texts[MODEL_TABLE] = table_of([entry.row for entry in entries])
        for grader in {grader for entry in entries for grader in entry.applied}:
            own = [replace(e.reviews[grader], image=e.row.image, mask=None) for e in entries if grader in e.reviews]
            texts[f"{REVIEWS}/{grader}.csv"] = table_of(own)
        if measured := [row for row in rows if row.mask]:
            structures = [name for name in STRUCTURES if any(name in row.structures for row in measured)]
            texts[f"masks/{DECLARATION}"] = declaration_text(structures, measured[0].agreement, measured[0].graders)
        files = {self.folder / name: text for name, text in texts.items()}
        optional = [self.folder / name for name in (PATIENTS, MODEL_TABLE, PROFILE_FILE, f"masks/{DECLARATION}")]
        optional += (self.folder / REVIEWS).glob("*.csv")
        self._journal.withdraw(path for path in optional if path not in files)
        self.kept += self._journal.publish(files, self._lines(), basis)
        self._seen, self._has_news = self._stamp(), False

    def is_outdated(self) -> bool:
        """Whether the folder has been written to since this was read or published."""
        return self._seen != self._stamp()

    def _stamp(self) -> list[tuple[int, int, int]]:
        files = (path.stat() for name in (JOURNAL, OWN_RANGE, PROFILE_HISTORY) if (path := self.folder / name).exists())
        return [(file.st_ino, file.st_mtime_ns, file.st_size) for file in files]

    def _lines(self) -> Iterator[Stored]:
        yield {"training": as_plain(self.training)}
        yield from map(as_plain, self.entries.values())

    def _save(self) -> None:
        self._journal.rewrite(self._lines())

    def _history(self, number: int) -> tuple[Path, Path]:
        return self.folder / f"measurements-earlier-{number}.csv", self.folder / f"earlier-{number}"

    def _unused(self, wished: list[str]) -> Iterator[str]:
        wished = [_shortened(name) for name in wished]
        numbered = (f"{wished[-1]}-{number}" for number in self._numbers[wished[-1]])
        return (name for name in chain(wished, numbered) if _folded(name) not in self._taken)

    def _untouched(self, entry: Entry) -> list[str]:
        paths = dict.fromkeys(filter(None, (*entry.checksums, entry.row.mask, entry.row.outline)))
        return [path for path in paths if (self.folder / path).is_file() and not self._is_changed(entry, path)]

    def _is_changed(self, entry: Entry, path: str) -> bool:
        file = self.folder / path
        if not file.is_file():
            return False
        if path in entry.checksums:
            return file_hash(file) not in (entry.checksums[path], *entry.coming)
        if entry.row.zoo_version != "0.2.0" or entry.shown.review:
            return path != entry.row.outline
        # Format 1 kept no checksums. There, a mask is ours if it still measures as its row says.
        return path == entry.row.mask and not _measures_as(file, entry.row)


def _entries_in(journal: Journal) -> dict[str, Entry]:
    stored = ({"format": journal.stored_version, **line} for line in journal.entries if "training" not in line)
    return {entry.name: entry for entry in (FORMAT.parse(line, journal.path) for line in stored)}


def _as_masks(file: Path, row: Row) -> Masks:
    """A mask in our own convention."""
    image = open_upright(file)[0]
    grey = image if isinstance(image, np.ndarray) else np.asarray(image.convert("L"))
    return Masks(grey < 255 if "disc" in row.structures else None, grey == 0 if "cup" in row.structures else None)


def _measures_as(file: Path, row: Row) -> bool:
    try:
        masks = _as_masks(file, row)
    except UnreadableError:
        return False
    found = measure(masks, Metadata()) if masks.shape == row.shape else {}
    return bool(found) and all(abs(value - row.measures.get(key, value)) < 1e-6 for key, value in found.items())


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _shortened(name: str) -> str:
    """Leaves room for a number and an extension within the 255 bytes that a file's name may have."""
    path = PurePosixPath(name)
    return str(path.with_name(os.fsencode(path.name)[:240].decode(errors="ignore") or "photograph"))
