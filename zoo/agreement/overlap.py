"""Which of a results folder's photographs its weights have learnt from."""

from collections.abc import Sequence

from zoo.core.progress import in_parallel
from zoo.imaging.decoding import UnreadableError
from zoo.imaging.fingerprint import FingerprintIndex, take_views
from zoo.results.folder import ResultsFolder
from zoo.results.reviewed import photograph_of
from zoo.results.row import Entry


def learnt_from(results: ResultsFolder, entries: Sequence[Entry]) -> set[str]:
    """The ids of those that are a training photograph's very file, or a resized or newly saved copy of one.

    Copies are looked for here, in the few photographs that are compared, so that no prediction pays for it.
    """
    index = FingerprintIndex(results.training.fingerprints)

    def is_learnt(entry: Entry) -> bool:
        if entry.learnt or not results.training.fingerprints or not (masks := results.model_masks(entry)):
            return entry.learnt
        try:
            pixels = photograph_of(entry).in_true_shape()
        except UnreadableError:
            return False
        disc = masks.resized(pixels.shape).circle()
        return bool(disc and index.matches(take_views(pixels, disc)))

    found = in_parallel(is_learnt, entries, "Looking for training photographs")
    return {entry.id for entry, is_so in zip(entries, found, strict=True) if is_so}
