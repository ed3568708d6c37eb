"""Lists of images or patients, for the `--data.root` options `test=` and `exclude=`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote

from zoo.core.errors import ZooError, name_some
from zoo.datasets.dataset import Dataset, Sample
from zoo.files.tables import read_sheets
from zoo.imaging.metadata import patient_spelling
from zoo.imaging.metadata_table import classify_heading, index_images, normalize_image_name, read_metadata

LIST_OPTIONS = ("test", "exclude")
_SHIPPED_LISTS = {path.stem: path for path in (Path(__file__).parent / "lists").glob("*.csv")}
_KINDS = ("image", "patient")
_SEPARATOR = "|"

# "image", "patient" or None if the list does not say which, and the entries.
SampleList = tuple[str | None, list[str]]


def read_sample_list(value: str) -> SampleList:
    """Resolve an option value: a shipped list's name, a file, or the inline form from `inline_sample_list`."""
    if _SEPARATOR in value:
        first, *entries = map(unquote, value.split(_SEPARATOR))
        return (first, entries) if first in _KINDS else (None, list(filter(None, [first, *entries])))
    path = _SHIPPED_LISTS.get(value) or Path(value).expanduser()
    if not path.is_file():
        raise ZooError(f"There is no list file {value}. Shipped lists: {', '.join(sorted(_SHIPPED_LISTS))}.")
    sheets = [[cells for _, cells in sheet if any(map(str.strip, cells))] for sheet in read_sheets(path)]
    for heading, *rows in filter(None, sheets):
        kinds = list(map(classify_heading, heading))
        if kind := next((kind for kind in _KINDS if kind in kinds), None):
            column = kinds.index(kind)
            return kind, [row[column].strip() for row in rows if len(row) > column and row[column].strip()]
    if not (rows := next(filter(None, sheets), [])):
        raise ZooError(f"The list {path} is empty.")
    return None, [cell.strip() for row in rows for cell in row if cell.strip()]


def inline_sample_list(value: str) -> str:
    """Return an option value that contains the entries of list `value`, so that a run does not depend on its file."""
    if value in _SHIPPED_LISTS:
        return value
    kind, entries = read_sample_list(value)
    return _SEPARATOR.join([kind or "", *map(quote, entries)])


def apply_sample_lists(datasets: Sequence[Dataset], options: Mapping[str, str], metadata: str | None) -> list[Dataset]:
    """Move the `test` list's samples to the test part, and drop those of the `exclude` list.

    A test image takes its patient's other images with it. `metadata` is the path of the table that names patients.
    """
    if not options.keys() & set(LIST_OPTIONS):
        return list(datasets)
    if "test" in options and (official := next((dataset for dataset in datasets if dataset.test), None)):
        raise ZooError(f"{official.name or 'This data set'} already has a test part. Remove the option test=.")
    samples = [sample for dataset in datasets for sample in (*dataset.train, *dataset.val, *dataset.test)]
    images = [sample.image for sample in samples] + [image for dataset in datasets for image in dataset.skipped]
    table = read_metadata(Path(metadata), images, may_list_none=True).facts if metadata else {}
    patients = {
        sample.image: patient_spelling(patient)
        for sample in samples
        if (patient := table.get(sample.image, sample.metadata).patient or sample.patient)
    }
    test_images, excluded = (
        _match_entries(option, options[option], images, patients) if option in options else set()
        for option in LIST_OPTIONS
    )
    test_patients = {patients[image] for image in test_images & patients.keys()}
    test_images |= {image for image, patient in patients.items() if patient in test_patients}

    def select_samples(part: Sequence[Sample], *, is_test: bool = False) -> list[Sample]:
        return [s for s in part if s.image not in excluded and (s.image in test_images) == is_test]

    return [
        replace(
            dataset,
            train=select_samples(dataset.train),
            val=select_samples(dataset.val),
            test=select_samples(dataset.test) + select_samples([*dataset.train, *dataset.val], is_test=True),
            skipped=dict(dataset.skipped)
            | {s.image: "excluded" for s in (*dataset.train, *dataset.val, *dataset.test) if s.image in excluded},
        )
        for dataset in datasets
    ]


def _match_entries(option: str, value: str, images: Sequence[Path], patients: Mapping[Path, str]) -> set[Path]:
    kind, entries = read_sample_list(value)
    by_name, by_patient = index_images(images), defaultdict(set)
    for image, patient in patients.items():
        by_patient[patient].add(image)
    matched: set[Path] = set()
    unmatched = []
    for entry in entries:
        as_image = set(by_name.get(normalize_image_name(entry), ())) if kind != "patient" else set()
        as_patient = by_patient.get(patient_spelling(entry), set()) if kind != "image" else set()
        if len(as_image) > 1:
            raise ZooError(f"{option}=: '{entry}' matches {name_some(sorted(as_image))}. Add its directory.")
        if as_image and as_patient and not as_image <= as_patient:
            raise ZooError(f"{option}=: '{entry}' is both an image and a patient. Head the list 'image' or 'patient'.")
        matched |= as_image | as_patient
        unmatched += [] if as_image or as_patient else [entry]
    # A misspelt entry would leave a test image in the training part. A shipped list also serves a partial download.
    if not matched or (unmatched and value not in _SHIPPED_LISTS):
        raise ZooError(f"{option}=: no {kind or 'image or patient'} matches {name_some(unmatched) or 'an empty list'}.")
    return matched
