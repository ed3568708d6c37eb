"""From photographs' files to their rows and pictures, on as many cores as the memory allows."""

import secrets
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import cv2

from zoo.core.errors import ZooError
from zoo.core.machine import cores, free_memory
from zoo.core.profiles import Profile
from zoo.core.progress import in_parallel
from zoo.core.version import __version__
from zoo.files.hashing import file_hash
from zoo.imaging.decoding import OUT_OF_MEMORY, UnreadableError, check_file, is_out_of_memory, memory_to_measure
from zoo.imaging.drawing import as_jpeg, as_mask_png
from zoo.imaging.metadata import Metadata
from zoo.imaging.photograph import read_photograph
from zoo.prediction.predictor import Predictor
from zoo.results.inputs import Input
from zoo.results.row import Entry, Row, compute_profile_id
from zoo.results.style_maps import StyleMaps

Measured = tuple[Entry, dict[str, bytes]]  # with its pictures' files, by their kind

_THREAD_MEMORY = 30_000_000  # for the networks' intermediate results
_PROCESS_MEMORY = 300_000_000  # for Python, its libraries and a copy of the networks
_THREADS_SUFFICE = 4  # More of them spend much of their time waiting for Python's lock.
_WORTH_A_PROCESS = 40  # photographs. Starting one takes as long as measuring 15.
_MOST_PROCESSES = 60  # Windows allows no more.

cv2.setNumThreads(1)  # Whole photographs run side by side, which overlaps decoding, inference and writing.


@dataclass
class Task:
    item: Input
    content: str | None  # the hash of its file
    entry: Entry | None = None  # what the folder already has for it
    listed: Metadata = field(default_factory=Metadata)


class Measurer:
    def __init__(self, predictor: Predictor, agreement: int | None, hides_patients: bool, profile: Profile) -> None:
        self.profile, self._profile_id = profile, compute_profile_id(profile)
        self.predictor, self.agreement, self.hides_patients = predictor, agreement, hides_patients
        self._origins = [str(Path(own).absolute()) if Path(own).exists() else own for own in predictor.origins]
        self._learnt = set(predictor.pack.provenance.image_hashes)

    def each(self, tasks: Sequence[Task]) -> Iterator[Measured]:
        """In order. It takes no more than half of the free memory."""
        memory = free_memory() // 2
        processes = min(cores(), len(tasks) // _WORTH_A_PROCESS, memory // (2 * _PROCESS_MEMORY), _MOST_PROCESSES)
        if processes <= _THREADS_SUFFICE or self.predictor.device != "cpu":  # A GPU's batches come from threads.
            processes = 0
        memory -= processes * _PROCESS_MEMORY
        try:
            yield from in_parallel(
                self.measure,
                tasks,
                "Measuring",
                workers=processes or cores(),
                processes=bool(processes),
                share=lambda task: (_THREAD_MEMORY + memory_to_measure(task.item.path)) / memory,
            )
        except BrokenExecutor as error:
            raise ZooError(
                "One of the measuring processes was ended, perhaps for lack of memory. Run the same command to go on."
            ) from error

    def measure(self, task: Task) -> Measured:
        pack, item = self.predictor.pack, task.item
        row = Row(
            image=str(item.path),
            status="unreadable",
            patient=task.listed.patient,
            weights=pack.name,
            weights_id=pack.identity[:8],
            agreement=self.agreement,
            graders=pack.provenance.graders if self.agreement else None,
            measured_at=datetime.now().astimezone().isoformat(timespec="seconds"),
            zoo_version=__version__,
            profile=self.profile.name,
            own=task.listed.own,
        )
        key = task.entry.id if task.entry else secrets.token_hex(8)
        entry = Entry(id=key, name="", path=item.absolute, photograph=None, listed=task.listed, row=row)
        entry.weights, entry.mirror, entry.profile_id = self._origins, self.predictor.mirror, self._profile_id
        try:
            content = task.content or content_of(item.path)
            pictures = self._fill_in(row, task)
        except Exception as error:
            if not isinstance(error, UnreadableError) and not is_out_of_memory(error):
                raise
            if task.entry and task.entry.row.measures:  # A passing fault must not cost an earlier measurement.
                raise ZooError(f"{item.path} was measured before, and cannot be read now: {error}") from error
            row.status, row.reason = getattr(error, "status", row.status), getattr(error, "reason", OUT_OF_MEMORY)
            return entry, {}
        return replace(entry, photograph=content, learnt=str(content)[:16] in self._learnt), pictures

    def _fill_in(self, row: Row, task: Task) -> dict[str, bytes]:
        photograph = read_photograph(task.item.path).told(task.listed, "the metadata table")
        facts, prediction = (
            photograph.metadata,
            self.predictor.run(photograph, self.agreement, None, None, self.profile),
        )
        row.image_height_px, row.image_width_px = photograph.pixels.shape[:2]
        del photograph  # Frees its memory before the full-size mask is drawn.
        pictures = {"outline": as_jpeg(prediction.picture)}
        if prediction.masks:
            pictures["crop"] = as_jpeg(prediction.crop)
            # Twice, since the user may paint over the first.
            pictures["mask"] = pictures["model_mask"] = as_mask_png(prediction.masks)
            row.doubtful = "yes" if prediction.doubtful else "no"
        if style_maps := StyleMaps.from_prediction(prediction):
            pictures["style_maps"] = style_maps.to_bytes()
        row.status, row.reason, row.flags = prediction.status, prediction.reason, list(prediction.flags)
        row.patient = task.listed.patient if self.hides_patients else facts.patient
        row.measures, row.eye, row.gradability = prediction.measures, prediction.eye, prediction.gradability
        row.eye_source = "table" if task.listed.eye else "dicom" if facts.eye else "picture" if row.eye else None
        row.pixel_height_mm, row.pixel_width_mm = facts.pixel_mm or (None, None)
        return pictures


def content_of(path: Path) -> str | None:
    """The hash of a file that can be read."""
    try:
        check_file(path)
        return file_hash(path)
    except UnreadableError, OSError:
        return None
