"""REFUGE: 400 training photographs from a Zeiss camera, and 400 validation and 400 test photographs from a Canon.

    Training400/{Glaucoma,Non-Glaucoma}/g0001.jpg    Annotation-Training400/Disc_Cup_Masks/.../g0001.bmp
    REFUGE-Validation400/V0001.jpg                   REFUGE-Validation400-GT/Disc_Cup_Masks/V0001.bmp
    Test400/T0001.jpg                                REFUGE-Test-GT/Disc_Cup_Masks/{G,N}/T0001.bmp

Masks are 255 for the background, 128 for the rim and 0 for the cup. The diagnosis is in the training names (g or n),
and in the test masks' folders. Copies with images/ and masks/ folders are read too.
"""

from dataclasses import replace
from pathlib import Path

from zoo.datasets.dataset import Dataset, Sample
from zoo.datasets.download import PICTURE, Download, combined, recognised_by
from zoo.datasets.folders import folders

TERMS = "Orlando et al., Medical Image Analysis 2020; for research and education, not for commercial use"
_FOLDERS = r"[^/]*(?:training|validation|test|train-|val-|test-)400/(?:(?:non-)?glaucoma/)?"
_PHOTOGRAPH = rf"{_FOLDERS}([gnvt]\d{{4}})\.(?:jpe?g|png)"
_DIAGNOSES = {"g": "glaucoma", "n": "normal"}


@recognised_by(_PHOTOGRAPH)
def refuge(root: Path | None) -> Dataset:
    download = Download(root)
    if not download.has(_PHOTOGRAPH):
        copy = folders(root)
        train = [replace(sample, diagnosis=_DIAGNOSES.get(sample.image.name[0].lower())) for sample in copy.train]
        return replace(copy, name="REFUGE", terms=TERMS, train=train)
    masks = download.index(rf"disc_cup_masks/(?:.+/)?([gnvt]\d{{4}}){PICTURE}")
    parts: dict[str, list[Sample]] = {"g": [], "n": [], "v": [], "t": []}
    for name, image in download.index(_PHOTOGRAPH).items():
        mask = masks.get(name)
        diagnosis = _DIAGNOSES.get(name[0]) or (_DIAGNOSES.get(mask.parent.name.lower()) if mask else None)
        if mask:
            parts[name[0]].append(Sample.graded(image, [combined(mask, 255, 128, 0)], [mask], diagnosis=diagnosis))
        else:
            parts[name[0]].append(Sample(image, diagnosis=diagnosis))
    return Dataset("REFUGE", parts["g"] + parts["n"], parts["t"], TERMS, val=parts["v"])
