"""IDRiD: photographs of 12 megapixels from a clinic in India, many with diabetic lesions. It labels no cups.

    A. Segmentation/1. Original Images/{a. Training Set,b. Testing Set}/IDRiD_01.jpg                54 and 27
    A. Segmentation/2. All Segmentation Groundtruths/.../5. Optic Disc/IDRiD_01_OD.tif
    C. Localization/1. Original Images/{a. Training Set,b. Testing Set}/IDRiD_001.jpg               413 and 103
    C. Localization/2. Groundtruths/.../*_{OD,Fovea}_Center_{Training,Testing} Set_Markups.csv

The two tasks are numbered apart. The disc lies nasal of the fovea, so the two centres tell the eye. Copies with
images/ and masks/ folders are read too.
"""

from dataclasses import replace
from pathlib import Path

from zoo.core.errors import ZooError
from zoo.datasets.dataset import Dataset, Sample
from zoo.datasets.download import PICTURE, Download, apart, one_of, recognised_by
from zoo.datasets.folders import folders

TERMS = "Porwal et al., Data 2018; CC BY 4.0"
_PHOTOGRAPH = r"1\. original images/[ab]\. (training|testing) set/(idrid_\d{{{}}})\.jpe?g"
_DIGITS = {"segmentation": 2, "localization": 3}


@recognised_by(_PHOTOGRAPH.format("2,3"))
def idrid(root: Path | None, task: str | None = None) -> Dataset:
    """`task` is `segmentation`, with outlined discs, or `localization`, with their centres."""
    download = Download(root)
    if not download.has(_PHOTOGRAPH.format("2,3")):
        return replace(folders(root), name="IDRiD", terms=TERMS)
    task = one_of("task", task or ("segmentation" if download.has(_PHOTOGRAPH.format(2)) else "localization"), _DIGITS)
    # The grading task, B, holds the pictures of C once more.
    pattern = rf"(?:c\. )?localization/{_PHOTOGRAPH.format(3)}" if task == "localization" else _PHOTOGRAPH.format(2)
    masks = download.index(rf"(idrid_\d+)_od{PICTURE}")
    parts: dict[str, list[Sample]] = {"training": [], "testing": []}
    centres = {(part, mark): _centres(download, part, mark) for part in parts for mark in ("od", "fovea")}
    for (part, name), image in download.photographs(pattern, "a. Training Set/IDRiD_01.jpg").items():
        disc, fovea = centres[part, "od"].get(name), centres[part, "fovea"].get(name)
        eye = ("right" if disc[0] > fovea[0] else "left") if disc and fovea else None
        if mask := masks.get(name):
            parts[part].append(Sample.graded(image, [apart(mask)], [mask]))
        else:
            parts[part].append(Sample(image, eye=eye, disc_centre=disc))
    return Dataset("IDRiD", parts["training"], parts["testing"], TERMS)


def _centres(download: Download, part: str, mark: str) -> dict[str, tuple[float, float]]:
    table = rf"[^/]*_{mark}_center_{part} set_markups\.csv"
    xs, ys = (download.column(table, "imageno", f"{axis}coordinate") for axis in "xy")
    try:
        return {name: (float(x), float(ys[name])) for name, x in xs.items() if name}
    except (ValueError, KeyError) as error:
        raise ZooError(f"A table of centres in {download.root} is damaged ({error}).") from error
