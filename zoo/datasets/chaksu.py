"""Chaksu: 1,009 training and 336 test photographs from three cameras in India, each outlined by five experts.

    {Train,Test}/1.0_Original_Fundus_Images/{Bosch,Forus,Remidio}/ID.jpg
    {Train,Test}/3.0_Doctors_Annotations_Binary_OD_OC/Expert {1..5}/CAMERA/{Cup,Disc}/ID.tif
    {Train,Test}/6.0_Glaucoma_Decision/Glaucoma_Decision_Comparison_CAMERA_majority.csv

The reference is what three of the five marked. Its only diagnoses are NORMAL and GLAUCOMA SUSPECT, so the suspects
count as glaucoma.
"""

from pathlib import Path

from zoo.datasets.dataset import Dataset, Sample
from zoo.datasets.download import PICTURE, Download, apart, files_of, one_of, recognised_by

TERMS = "Kumar et al., Scientific Data 2023; see its page on figshare for the terms"
_CAMERAS = ("bosch", "forus", "remidio")
_PHOTOGRAPH = rf"(train|test)/1\.0_original_fundus_images/(bosch|forus|remidio)/([^/]+){PICTURE}"
_MASK = rf"(train|test)/3\.0_[^/]+/expert ?([1-5])/(bosch|forus|remidio)/(disc|cup)/([^/]+){PICTURE}"
_DIAGNOSES = {"normal": "normal", "glaucoma suspect": "glaucoma"}


@recognised_by(_PHOTOGRAPH)
def chaksu(root: Path | None, camera: str | None = None) -> Dataset:
    """`camera` is bosch, forus or remidio. By default, all three."""
    download, cameras = Download(root), [one_of("camera", camera, _CAMERAS)] if camera else _CAMERAS
    masks = download.index(_MASK)
    diagnoses = {
        (part, maker, listed.partition(".")[0]): _DIAGNOSES.get(" ".join(decision.split()))
        for part in ("train", "test")
        for maker in cameras
        for listed, decision in download.column(
            rf"{part}/6\.0_[^/]+/[^/]*{maker}_majority\.csv", "images?", "(glaucoma|majority)decision"
        ).items()
    }
    parts: dict[str, list[Sample]] = {"train": [], "test": []}
    for (part, maker, name), image in download.photographs(_PHOTOGRAPH, "1.0_Original_Fundus_Images/Bosch/*").items():
        if maker not in cameras:
            continue
        keys = [(part, expert, maker, structure, name) for expert in "12345" for structure in ("disc", "cup")]
        diagnosis = diagnoses.get((part, maker, name))
        if files := files_of(image, masks, keys, f"Expert 5/{maker.title()}/Cup/{image.stem}.tif"):
            opinions = [apart(disc, cup) for disc, cup in zip(files[::2], files[1::2], strict=True)]
            parts[part].append(Sample.graded(image, opinions, files, diagnosis=diagnosis))
        else:
            parts[part].append(Sample(image, diagnosis=diagnosis))
    return Dataset(f"Chaksu {cameras[0].title()}" if camera else "Chaksu", parts["train"], parts["test"], TERMS)
