"""DoFE's "Fundus": 800 px disc crops of four domains, for generalisation. Each domain is a data set of its own.

    Domain{1,2,3,4}/{train,test}/ROIs/{image,mask}/ID.png

The domains are cut from Drishti-GS, RIM-ONE r3, and REFUGE's training and validation parts. Masks are 255 for the
background, 128 for the rim and 0 for the cup. In the first three, a name's first letter gives the diagnosis.
"""

from pathlib import Path

from zoo.datasets.dataset import Dataset, Sample
from zoo.datasets.download import PICTURE, Download, combined, recognised_by

_ORIGINS = {"1": "Drishti-GS", "2": "RIM-ONE r3", "3": "REFUGE's training part", "4": "REFUGE's validation part"}
_DIAGNOSES = {"g": "glaucoma", "n": "normal", "s": "suspect"}
_FILE = r"domain([1-4])/(train|test)/rois/{}/([^/]+)"


@recognised_by(_FILE.format("image") + PICTURE)
def dofe(root: Path | None) -> list[Dataset]:
    download = Download(root)
    masks = download.index(_FILE.format("mask") + PICTURE)
    domains: dict[str, dict[str, list[Sample]]] = {}
    for key, image in download.photographs(_FILE.format("image") + PICTURE, "Domain1/train/ROIs/image/*").items():
        (domain, part, name), mask = key, masks.get(key)
        diagnosis = _DIAGNOSES.get(name[0])
        samples = domains.setdefault(domain, {"train": [], "test": []})[part]
        if mask:
            samples.append(Sample.graded(image, [combined(mask, 255, 128, 0)], [mask], diagnosis=diagnosis))
        else:
            samples.append(Sample(image, diagnosis=diagnosis))
    terms = "Wang et al., IEEE TMI 2020, from {}; for research"
    return [
        Dataset(f"DoFE Domain{domain}", parts["train"], parts["test"], terms.format(_ORIGINS[domain]))
        for domain, parts in domains.items()
    ]
