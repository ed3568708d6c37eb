"""Score runs as the patch paper seems to: on reference-centred crops, at the network's own resolution.

python benchmarks/score_on_crops.py RUN...

Each run's validation images are scored into val_on_crops.csv, which papers.py reads.
"""

import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from zoo.data.module import FundusDataModule
from zoo.files.tables import write_rows
from zoo.imaging.geometry import Window
from zoo.imaging.masks import Masks
from zoo.models.factory import read_trained
from zoo.prediction.pipeline import Crop, segment
from zoo.runs.folder import Run
from zoo.scoring.scores import ImageScores, compare_masks


def score_on_crops(run: Run) -> list[ImageScores]:
    model = read_trained(run.best).build().eval()
    data = FundusDataModule(**run.read_config()["data"] | {"crops": "reference"})
    data.trainer = SimpleNamespace(lightning_module=model)
    data.prepare(model.contract, model.augmentation, ["val"])
    size, rows = model.contract.size, []
    for case in data.val_dataloader():
        crop = case.crops[0]
        shrunk = (crop.window.cut(m.view(np.uint8) * np.uint8(255), size) for m in case.reference.present().values())
        reference = Masks(*(mask > 127 for mask in shrunk))
        whole = Crop(Window(0, 0, size), crop.pixels)
        masks = segment(model.infer, model.contract, [whole], (size, size), case.level, model.get_profile_set()).masks
        rows.append(replace(case.row, **compare_masks(masks, reference)))
    return rows


if __name__ == "__main__":
    for run in map(Run.open, map(Path, sys.argv[1:])):
        write_rows(run.folder / "val_on_crops.csv", ImageScores, score_on_crops(run))
