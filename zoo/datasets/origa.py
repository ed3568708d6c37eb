"""ORIGA: 650 photographs of a population study in Singapore. Its set A trains, and its set B tests.

    images/001.jpg    manual marking/001.mat, or Semi-automatic-annotations.../001.mat, or Masks/001.png
    binary_labels.xlsx or OrigaList.csv, with the columns Filename, Set and Glaucoma

Masks are 0 for the background, 1 for the rim and 2 for the cup. Without the table there is no test part.
"""

from functools import partial
from pathlib import Path

import numpy as np

from zoo.core.errors import ZooError
from zoo.datasets.dataset import Dataset, Sample
from zoo.datasets.download import PICTURE, Download, combined, recognised_by
from zoo.imaging.masks import Masks
from zoo.imaging.metadata import parse_eye
from zoo.imaging.photograph import read_photograph

TERMS = "Zhang et al., EMBC 2010; for research"
_MATRIX = r"(?:manual[ _]marking|semi-automatic[^/]*)/([^/]+)\.mat"
_KAGGLE_MASK = rf"origa[^/]*/masks/(\d+){PICTURE}"
_TABLE = r"binary_labels\.xlsx|origalist\.csv"
_DIAGNOSES = {"1": "glaucoma", "true": "glaucoma", "0": "normal", "false": "normal"}


@recognised_by(f"{_MATRIX}|{_KAGGLE_MASK}")
def origa(root: Path | None) -> Dataset:
    download = Download(root)
    masks = download.index(_KAGGLE_MASK) | download.index(_MATRIX)
    sets, diagnoses, eyes = (
        {Path(name.strip("'")).stem: value for name, value in download.column(_TABLE, "filename", heading).items()}
        for heading in ("set", r"glaucoma|diagnosis.*", "eye")
    )
    parts: dict[bool, list[Sample]] = {False: [], True: []}
    for name, image in download.photographs(rf"images/([^/]+){PICTURE}", "images/001.jpg").items():
        eye, diagnosis = parse_eye(eyes.get(name, "")), _DIAGNOSES.get(diagnoses.get(name, ""))
        if mask := masks.get(name):
            sample = Sample.graded(image, [partial(_read_masks, image, mask)], [mask], eye=eye, diagnosis=diagnosis)
        else:
            sample = Sample(image, eye=eye, diagnosis=diagnosis)
        parts[sets.get(name, "").strip("'") == "b"].append(sample)
    return Dataset("ORIGA", parts[False], parts[True], TERMS)


def _read_masks(image: Path, file: Path) -> Masks:
    masks = _read_matrix(file) if file.suffix.lower() == ".mat" else combined(file, 0, 1, 2)()
    return masks.resized(read_photograph(image).pixels.shape)  # A few masks have another size than their photograph.


def _read_matrix(file: Path) -> Masks:
    from scipy.io import loadmat  # Imported late: every reader is loaded to recognise a folder.

    try:
        classes = np.ascontiguousarray(loadmat(file)["mask"])
    except Exception as error:
        raise ZooError(f"{file} is damaged, or holds no matrix called 'mask'.") from error
    return Masks(classes >= 1, classes == 2)
