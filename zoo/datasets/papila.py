"""PAPILA: both eyes of 244 patients, each outlined by two experts. It has no official test part.

FundusImages/RET001OD.jpg                                        OD is the right eye, and 001 the patient
ExpertsSegmentations/Contours/RET001OD_{disc,cup}_exp{1,2}.txt   one x y on each line
ClinicalData/patient_data_{od,os}.xlsx                           Diagnosis: 0 healthy, 1 glaucoma, 2 suspect
"""

from functools import partial
from itertools import batched
from pathlib import Path

from zoo.datasets.dataset import Dataset, Sample
from zoo.datasets.download import PICTURE, Download, files_of, one_of, recognised_by
from zoo.imaging.masks import Masks
from zoo.imaging.metadata import parse_eye
from zoo.imaging.photograph import read_photograph
from zoo.references.polygons import fill_annotation, read_points

TERMS = "Kovalyk et al., Scientific Data 2022; see its page on figshare for the terms"
_PHOTOGRAPH = rf"fundusimages/ret(\d+)(od|os){PICTURE}"
_DIAGNOSES = {"0": "normal", "1": "glaucoma", "2": "suspect"}


@recognised_by(_PHOTOGRAPH)
def papila(root: Path | None, grader: str | None = None) -> Dataset:
    """`grader`, 1 or 2, selects that expert's outlines as the reference."""
    download, experts = Download(root), one_of("grader", grader, ("1", "2")) if grader else "12"
    contours = download.index(r"contours/ret(\d+)(od|os)_(disc|cup)_exp([12])\.txt")
    diagnoses = {
        (key.strip("#ret").lstrip("0"), side): _DIAGNOSES.get(value)
        for side in ("od", "os")
        for key, value in download.column(rf"patient_data_{side}\.xlsx", "id", "diagnosis").items()
    }
    samples = []
    for (patient, side), image in download.photographs(_PHOTOGRAPH, "FundusImages/RET001OD.jpg").items():
        keys = [(patient, side, structure, expert) for expert in experts for structure in ("disc", "cup")]
        eye, diagnosis = parse_eye(side), diagnoses.get((patient.lstrip("0"), side))
        if files := files_of(image, contours, keys, f"{image.stem}_cup_exp2.txt"):
            opinions = [partial(_read_masks, image, *pair) for pair in batched(files, 2, strict=True)]
            samples.append(Sample.graded(image, opinions, files, patient=patient, eye=eye, diagnosis=diagnosis))
        else:
            samples.append(Sample(image, patient=patient, eye=eye, diagnosis=diagnosis))
    return Dataset("PAPILA", samples, terms=TERMS)


def _read_masks(image: Path, disc: Path, cup: Path) -> Masks:
    shape = read_photograph(image).pixels.shape
    return Masks(*(fill_annotation([read_points(path)], shape, path) for path in (disc, cup)))
