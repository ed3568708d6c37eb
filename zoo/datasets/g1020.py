"""G1020: 1,020 photographs from a German practice. It has no official test part, and does not name its patients.

    Images/image_0.jpg    Images/image_0.json, from LabelMe, or Masks/image_0.png    G1020.csv: imageID,binaryLabels

About a fifth of the discs have no visible cup. Their cups count as not labelled. The annotation of image_2605
has no disc, so that image is skipped.
"""

from functools import partial
from pathlib import Path

from zoo.datasets.dataset import Dataset, Sample
from zoo.datasets.download import PICTURE, Download, combined, recognised_by
from zoo.references.polygons import read_labelme

TERMS = "Bajwa et al., IJCNN 2020; for research"
_DIAGNOSES = {"1": "glaucoma", "0": "normal"}
_KNOWN_DEFECTS = {"image_2605": "its annotation has no disc"}


@recognised_by(rf"g1020\.csv|g1020[^/]*/(images/)?image_\d+{PICTURE}")
def g1020(root: Path | None) -> Dataset:
    download = Download(root)
    polygons, masks = download.index(r"(image_\d+)\.json"), download.index(rf"masks/(image_\d+){PICTURE}")
    diagnoses = download.column(r"g1020\.csv", "imageid", "binarylabels")
    folder = "images/" if download.has(rf"images/image_\d+{PICTURE}") else ""
    samples, skipped = [], {}
    for name, image in download.photographs(rf"{folder}(image_\d+)\.jpe?g", "Images/image_0.jpg").items():
        diagnosis = _DIAGNOSES.get(diagnoses.get(image.name.lower(), ""))
        if name in _KNOWN_DEFECTS:
            skipped[image] = _KNOWN_DEFECTS[name]
        elif file := polygons.get(name) or masks.get(name):
            opinion = partial(read_labelme, file) if name in polygons else combined(file, 0, 1, 2)
            samples.append(Sample.graded(image, [opinion], [file], diagnosis=diagnosis))
        else:
            samples.append(Sample(image, diagnosis=diagnosis))
    return Dataset("G1020", samples, terms=TERMS, skipped=skipped)
