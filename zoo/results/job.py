"""One `zoo predict`: working out which photographs are new to a results folder, and measuring those."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, name_some
from zoo.core.profiles import Profile
from zoo.core.progress import in_parallel
from zoo.core.version import __version__
from zoo.files.hashing import text_key
from zoo.imaging.metadata import Metadata
from zoo.packs.pack import Pack
from zoo.packs.profile_file import read_fitted_images
from zoo.prediction.predictor import Predictor
from zoo.results.decisions import Decisions
from zoo.results.folder import ResultsFolder, Training
from zoo.results.inputs import Input
from zoo.results.measuring import Measurer, Task, content_of
from zoo.results.reviewed import bring_up_to_date, take_changed_masks
from zoo.results.row import Entry, Row


@dataclass
class Outcome:
    rows: list[Row] = field(default_factory=list)  # of this command's photographs
    reused: int = 0
    renewed: int = 0
    earlier: int = 0  # rows of other photographs
    notes: list[str] = field(default_factory=list)  # on the masks that the user has changed


class PredictionJob:
    def __init__(
        self,
        predictor: Predictor,
        metadata: Mapping[Path, Metadata],
        agreement: int | None,
        profile: Profile | None = None,
    ) -> None:
        self.profile = profile  # None keeps the results' active profile.
        self.predictor, self.metadata, self.agreement = predictor, metadata, agreement
        self.pack = predictor.pack
        # A table's patients may be pseudonyms. The DICOM headers' are then written for no photograph.
        self._hides_patients = any(facts.patient for facts in metadata.values())

    def run(self, inputs: Sequence[Input], results: ResultsFolder) -> Outcome:
        # A corrected mask counts for its photograph before anything is measured anew.
        notes = take_changed_masks(results, Decisions(results.folder))
        known, paths = [*results.entries.values(), *results.left_aside()], [item.path for item in inputs]
        self._hides_patients |= any(entry.listed.patient for entry in known)
        contents = in_parallel(content_of, paths, "Looking for new photographs") if known else [None] * len(inputs)
        tasks = [Task(item, content) for item, content in zip(inputs, contents, strict=True)]
        self._match(tasks, known)
        for task in tasks:
            task.listed = self.metadata.get(task.item.path) or (task.entry.listed if task.entry else Metadata())
        if any(map(self._has_other_setting, results.entries.values())):
            self._refuse_to_mix(tasks, results)
            results.set_aside(self.pack.manifest.profiles.basis_id)
        results.set_training(_describe_training(self.pack))
        if self.profile:
            results.set_profile(self.profile, read_fitted_images(self.profile))
        outcome, pending, ids = Outcome(notes=notes), [], {}
        for task in tasks:
            if task.entry and self._still_holds(task, task.entry, results):
                row, ids[task.item] = replace(task.entry.row, image=str(task.item.path)), task.entry.id
                moved: dict[str, Any] = {
                    "path": task.item.absolute,
                    "photograph": task.content,
                    "salt": None,
                    "row": row,
                }
                # Its reviews name the image too, so they are applied again.
                results.update(
                    replace(task.entry, **moved, applied={} if row != task.entry.row else task.entry.applied)
                )
            else:
                pending.append(task)
        outcome.reused, outcome.renewed = (
            len(ids),
            sum(bool(task.entry and task.entry.row.measures) for task in pending),
        )
        profile = results.profiles.active_profile
        measured = Measurer(self.predictor, self.agreement, self._hides_patients, profile).each(pending)
        for task, (entry, pictures) in zip(pending, measured, strict=True):
            names = [task.entry.name, *task.item.names] if task.entry else task.item.names
            is_kept = task.entry and results.entries.get(task.entry.name) is task.entry
            ids[task.item] = results.add(replace(entry, name=names[0] if is_kept else ""), pictures, names).id
        outcome.notes += bring_up_to_date(results, look_at_masks=False)
        rows = {entry.id: entry.row for entry in results.entries.values()}
        outcome.rows, outcome.earlier = [rows[ids[item]] for item in inputs], len(results.entries) - len(inputs)
        return outcome

    def _match(self, tasks: Sequence[Task], known: Sequence[Entry]) -> None:
        """A photograph is known by its content. Another one under an old name gets a row of its own."""
        by_path, by_content = defaultdict(list), defaultdict(list)
        unread_and_gone = defaultdict(list)  # These have no content to be known by, and only their names.
        for entry in known:
            if entry.photograph is None and not Path(entry.path).exists():
                unread_and_gone[Path(entry.path).name].append(entry)
            by_path[entry.path].append(entry)
            by_content[entry.photograph].append(entry)
        salts = {None, *(entry.salt for entry in known)}
        claimed = set()
        for task in tasks:
            here = by_path[task.item.absolute]
            task.entry = next((entry for entry in here if self._is_of(entry, task.content)), None)
            task.entry = task.entry or next((entry for entry in here if entry.photograph is None), None)
            claimed.add(task.entry and task.entry.id)
        asked = {task.item.absolute for task in tasks}
        for task in (task for task in tasks if task.content and not task.entry):  # It may have been moved.
            alike = (entry for salt in salts for entry in by_content[self._stored_form(salt, str(task.content))])
            for entry in (entry for entry in alike if entry.id not in claimed):
                if entry.path in asked or not self._is_of(entry, content_of(Path(entry.path))):
                    task.entry = entry
                    claimed.add(entry.id)
                    break
        for task in tasks:
            if not task.entry and (namesakes := unread_and_gone[task.item.path.name]):
                task.entry = namesakes.pop(0)

    def _is_of(self, entry: Entry, content: str | None) -> bool:
        if not content or not entry.photograph:
            return False
        # Format 1's key needs the weights that it was made with. Without them, the path has to do.
        is_unknowable = bool(entry.salt) and entry.row.weights_id != self.pack.identity[:8]
        return is_unknowable or entry.photograph == self._stored_form(entry.salt, content)

    def _stored_form(self, salt: str | None, content: str) -> str:
        return text_key(f"({salt.format(weights=self.pack.identity)}, '{content}')") if salt else content

    def _has_other_setting(self, entry: Entry) -> bool:
        return (entry.row.weights_id, entry.row.agreement) != (self.pack.identity[:8], self.agreement)

    def _refuse_to_mix(self, tasks: Sequence[Task], results: ResultsFolder) -> None:
        """One table has one set of weights and one level."""
        named = {task.entry.id for task in tasks if task.entry}
        if left := [entry.row.image for entry in results.entries.values() if entry.id not in named]:
            raise ZooError(
                f"{results.folder} holds results from other weights, or at another agreement level, for "
                f"{name_some(left)}. Choose another --out, or name those photographs too, to measure them again."
            )

    def _still_holds(self, task: Task, entry: Entry, results: ResultsFolder) -> bool:
        row, listed = entry.row, task.listed
        stated = (listed.patient, listed.eye, listed.pixel_mm and listed.pixel_mm[0])
        is_listed_so = all(
            new in (None, old) for new, old in zip(stated, (row.patient, row.eye, row.pixel_height_mm), strict=True)
        )
        return (
            results.entries.get(entry.name) is entry
            and bool(row.measures or (row.outline and row.zoo_version == __version__))  # A later version may succeed.
            and (is_listed_so and not listed.own if entry.salt else listed == entry.listed)
            and not (self._hides_patients and row.patient and not listed.patient)
            and results.has_pictures(entry)
        )


def _describe_training(pack: Pack) -> Training:
    provenance, manifest = pack.provenance, None
    if pack.contract.style_maps:
        brief = replace(provenance, image_hashes=[], fingerprints=[])
        manifest = replace(pack.manifest, provenance=brief, scores={}, cross_validation=None)
    return Training(provenance.sources, provenance.fingerprints, manifest)
