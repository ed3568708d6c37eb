"""ACRIMA: 705 disc crops from Spain, with a diagnosis and no outlines. It serves to score the glaucoma AUC.

Images/Im001_ACRIMA.jpg for a normal eye, Images/Im310_g_ACRIMA.jpg for one with glaucoma
"""

from pathlib import Path

from zoo.datasets.dataset import Dataset, Sample
from zoo.datasets.download import PICTURE, Download, recognised_by

TERMS = "Diaz-Pinto et al., BioMedical Engineering OnLine 2019; listed as open"
_PHOTOGRAPH = rf"_?(im\d+)(_g)?_acrima{PICTURE}"


@recognised_by(_PHOTOGRAPH)
def acrima(root: Path | None) -> Dataset:
    images = Download(root).photographs(_PHOTOGRAPH, "Images/Im001_ACRIMA.jpg")
    samples = [Sample(image, diagnosis="glaucoma" if mark else "normal") for (_, mark), image in images.items()]
    return Dataset("ACRIMA", samples, terms=TERMS)
