"""Drishti-GS1: 50 training and 51 test photographs, each marked by four experts. Three of them make the reference.

    Training/Images/ID.png    Training/GT/ID/SoftMap/ID_{OD,cup}segSoftmap.png    Training/GT/ID/ID_cdrValues.txt
    Test/Images/ID.png        Test/Test_GT/ID/...
    Training/GT/Notching___Image__level_decisions.xlsx, with the diagnoses of all 101

Kaggle's copy sorts the images into GLAUCOMA/ and NORMAL/.
"""

import re
from functools import partial
from pathlib import Path

from zoo.core.errors import ZooError, name_some
from zoo.datasets.dataset import Dataset, Sample
from zoo.datasets.download import PICTURE, Download, recognised_by
from zoo.files.text import read_text
from zoo.imaging.masks import Masks
from zoo.references.votes import read_structure

HOW_TO_GET = "https://cvit.iiit.ac.in/projects/mip/drishti-gs/mip-dataset2/Home.php"
TERMS = "Sivaswamy et al., ISBI 2014 and JSM Biomedical Imaging Data Papers 2015; free to use, with citation"
_EXPERTS = 4
_SOFT_MAP = rf"(training|test)/(?:test_)?gt/(?:.+/)?([^/]+)_(od|cup)segsoftmap{PICTURE}"


def _recognise(download: Download) -> bool:
    is_named = download.has(rf"(training|test)/images/(.+/)?drishtigs_\d+{PICTURE}") and not download.has("masks?/.+")
    return is_named or download.has(_SOFT_MAP)


@recognised_by(_recognise)
def drishti_gs(root: Path | None) -> Dataset:
    download = Download(root)
    images = download.photographs(rf"(training|test)/images/(?:.+/)?([^/]+){PICTURE}", "Training/Images/ID.png")
    maps, cdrs = download.index(_SOFT_MAP), download.index(r"(?:training|test)/.+/([^/]+)_cdrvalues\.txt")
    diagnoses = download.column(r"notching[^/]*\.xlsx", "image(id|number)", "normalglaucom.*")
    labelled = {part for part, _, _ in maps}
    parts: dict[str, list[Sample]] = {"training": [], "test": []}
    lacking = []
    for (part, name), image in sorted(images.items()):
        listed = diagnoses.get(name.rpartition("_")[2].lstrip("0")) or image.parent.name.lower()
        diagnosis = {"g": "glaucoma", "glaucoma": "glaucoma", "n": "normal", "normal": "normal"}.get(listed)
        disc, cup = (maps.get((part, name, structure)) for structure in ("od", "cup"))
        if disc and cup:
            read, levels = partial(_read_masks, disc, cup), tuple(range(1, _EXPERTS + 1))
            sample = Sample(image, read, (disc, cup), levels, None, _read_cdrs(cdrs.get(name)), diagnosis=diagnosis)
        else:
            sample = Sample(image, diagnosis=diagnosis, graders=_EXPERTS)
            lacking += [image.name] if part in labelled else []
        parts[part].append(sample)
    if lacking:
        raise ZooError(f"{root} lacks a soft map (SoftMap/ID_ODsegSoftmap.png) for {name_some(lacking)}.")
    # A clinic may lay its own photographs out this way, and those are not public.
    if all(re.fullmatch(r"drishtigs_\d{3}", name) for _, name in images):
        return Dataset("Drishti-GS1", parts["training"], parts["test"], TERMS, public=True)
    return Dataset(None, parts["training"], parts["test"])


def _read_cdrs(file: Path | None) -> tuple[float, ...]:
    try:
        cdrs = tuple(map(float, read_text(file).split())) if file else ()
        if all(0 <= cdr <= 1 for cdr in cdrs):
            return cdrs
    except ValueError:
        pass
    raise ZooError(f"{file} should hold the experts' vertical CDRs, as in 0.76 0.77 0.79 0.75.")


def _read_masks(disc_file: Path, cup_file: Path, agreement: int) -> Masks:
    disc, cup = (read_structure(file, agreement, _EXPERTS) for file in (disc_file, cup_file))
    if disc.shape != cup.shape:
        raise ZooError(f"{disc_file} and {cup_file} differ in size.")
    return Masks(disc | cup, cup)
