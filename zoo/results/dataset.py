"""A results folder as a data set: its reviewed eyes, to fine-tune on."""

from functools import partial
from pathlib import Path

from zoo.core.errors import ZooError, name_some
from zoo.core.provenance import MODEL_LABELLED
from zoo.datasets.dataset import Dataset, Sample
from zoo.datasets.download import Download, recognised_by
from zoo.imaging.masks import Masks
from zoo.references.polygons import masks_of
from zoo.results.decisions import Decision, Decisions
from zoo.results.folder import JOURNAL, ResultsFolder
from zoo.results.reviewed import bring_up_to_date
from zoo.results.row import Entry

# An accepted outline is still a model's. Scores on it say how like the earlier model a new one is, and no more.
_NAMES = {"corrected": "corrected in review", "accepted": f"accepted in review{MODEL_LABELLED}"}


@recognised_by(lambda download: (download.root / JOURNAL).is_file())
def reviewed(root: Path | None) -> list[Dataset]:
    with ResultsFolder.writing(ResultsFolder.require(Download(root).root)) as results:
        bring_up_to_date(results)
    decisions, samples = Decisions(results.folder), {verdict: list[Sample]() for verdict in _NAMES}
    gone = []
    for entry in results.entries.values():
        row, decision = entry.shown, decisions.standing(entry.id)
        if decision and row.review in samples and row.mask:
            gone += [] if entry.is_at_its_path() else [row.image]
            read, files = partial(_masks, entry, decision), (results.folder / row.mask,)
            samples[row.review].append(Sample(Path(entry.path), read, files, patient=row.patient, eye=row.eye))
    if gone:
        raise ZooError(f"{name_some(gone)}: moved or changed. Run `zoo predict` on their new place, into {root}.")
    if not any(samples.values()):
        raise ZooError(f"No eye in {root} has been accepted or corrected yet. Review some first: zoo review {root}")
    # A grader may have pointed at a disc that the locator misses, so the masks' places are not checked.
    register = f"results {results.folder.resolve()}"
    return [Dataset(_NAMES[verdict], own, check=False, patients=register) for verdict, own in samples.items() if own]


def _masks(entry: Entry, decision: Decision, agreement: int) -> Masks:
    return masks_of(decision.outlines or {}, entry.row.shape)
