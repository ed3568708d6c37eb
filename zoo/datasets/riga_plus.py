"""RIGA+: disc crops from five sources, each outlined by six ophthalmologists. Each source is a data set of its own.

    {BinRushed,Magrabia,MESSIDOR_Base1,MESSIDOR_Base2,MESSIDOR_Base3}_{train,test}.csv    image,mask
    RIGA/SOURCE/FOLDER/image1.tif    RIGA-mask/SOURCE/FOLDER/image1-{1..6}.tif

Masks are 0 for the background, 255 for the rim and 128 for the cup. The reference is what four of the six marked.
"""

from pathlib import Path

from zoo.core.errors import ZooError
from zoo.datasets.dataset import Dataset, Sample
from zoo.datasets.download import PICTURE, Download, combined, files_of, one_of, recognised_by

TERMS = "Almazroa et al., SPIE Medical Imaging 2018, and Hu et al., MICCAI 2022; see its page on Zenodo for the terms"
_SOURCES = ("BinRushed", "Magrabia", "MESSIDOR_Base1", "MESSIDOR_Base2", "MESSIDOR_Base3")
_GRADERS = "123456"


@recognised_by(rf"({'|'.join(_SOURCES).lower()})_(train|test)\.csv")
def riga_plus(root: Path | None, grader: str | None = None) -> list[Dataset]:
    """`grader`, from 1 to 6, takes that one's outlines alone, as some papers do."""
    download, graders = Download(root), one_of("grader", grader, tuple(_GRADERS)) if grader else _GRADERS
    images = download.index(rf"riga/(.+){PICTURE}")
    masks = download.index(rf"riga-mask/(.+)-([1-6]){PICTURE}")

    def part(table: str) -> list[Sample]:
        samples = []
        for listed in download.column(rf"{table.lower()}\.csv", "image", "mask"):
            name = listed.replace("\\", "/").rpartition("riga/")[2].rpartition(".")[0]
            if image := images.get(name):
                files = files_of(image, masks, [(name, number) for number in graders], f"{image.stem}-6.tif")
                opinions = [combined(file, 0, 255, 128) for file in files]
                samples.append(Sample.graded(image, opinions, files) if files else Sample(image))
        return samples

    datasets = [Dataset(f"RIGA+ {name}", part(f"{name}_train"), part(f"{name}_test"), TERMS) for name in _SOURCES]
    if not (found := [dataset for dataset in datasets if dataset.train or dataset.test]):
        raise ZooError(f"{root} holds no table such as BinRushed_train.csv with its photographs in RIGA/.")
    return found
