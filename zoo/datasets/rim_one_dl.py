"""RIM-ONE DL: 485 disc crops from three Spanish hospitals, each with one reference and a diagnosis.

    RIM-ONE_DL_images/partitioned_by_hospital/{training_set,test_set}/{glaucoma,normal}/ID.png     311 and 174
    RIM-ONE_DL_images/partitioned_randomly/...                                                     339 and 146
    RIM-ONE_DL_reference_segmentations/{glaucoma,normal}/ID-1-{Disc,Cup}-T.png

Both partitions hold the same pictures. Names of the third release give the eye: r3_G-1-L_left_half is a left one.
"""

import re
from pathlib import Path

from zoo.datasets.dataset import Dataset, Sample
from zoo.datasets.download import PICTURE, Download, apart, files_of, one_of, recognised_by
from zoo.imaging.metadata import parse_eye

TERMS = (
    "Fumero et al., Image Analysis & Stereology 2020; for research and education, with no redistribution and no "
    "unauthorised commercial use"
)
_PARTITIONS = {"hospital": "partitioned_by_hospital", "random": "partitioned_(?:by_)?randomly"}
_PHOTOGRAPH = rf"(training|test)_set/(glaucoma|normal)/(r[123]_[^/]+){PICTURE}"


@recognised_by(rf"partitioned_[a-z_]+/{_PHOTOGRAPH}")
def rim_one_dl(root: Path | None, partition: str | None = None) -> Dataset:
    """`partition` is `hospital`, which tests on other hospitals' cameras, or `random`."""
    download = Download(root)
    partition = partition or ("hospital" if download.has(f"{_PARTITIONS['hospital']}/.+") else "random")
    folder = _PARTITIONS[one_of("partition", partition, _PARTITIONS)]
    images = download.photographs(f"{folder}/{_PHOTOGRAPH}", f"training_set/normal/r2_Im001.png in {folder}")
    masks = download.index(rf"([^/]+)-1-(disc|cup)-t{PICTURE}")
    parts: dict[str, list[Sample]] = {"training": [], "test": []}
    for (part, diagnosis, name), image in images.items():
        side = re.match(r"r3_[gns]-\d+-([lr])", name)
        eye = parse_eye(side[1]) if side else None
        if files := files_of(image, masks, [(name, "disc"), (name, "cup")], f"{image.stem}-1-Cup-T.png"):
            parts[part].append(Sample.graded(image, [apart(*files)], files, eye=eye, diagnosis=diagnosis))
        else:
            parts[part].append(Sample(image, eye=eye, diagnosis=diagnosis))
    # The two partitions test on other images, so their scores must not go by one name.
    name = "RIM-ONE DL" if folder == _PARTITIONS["hospital"] else "RIM-ONE DL, random partition"
    return Dataset(name, parts["training"], parts["test"], TERMS)
