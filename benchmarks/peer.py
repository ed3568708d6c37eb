"""`unet_baseline` against nnU-Net v2: the test F1 that each reaches from the same images in the same wall time.

Usage: peer.py DATA PYTHON. That Python is of an environment with `pip install nnunetv2`.

nnU-Net cannot learn from whole photographs in minutes on a CPU, so it is handed our crops, and its maps take our way
back to masks. Its clock starts after that cropping; ours covers the whole `zoo fit`, from an empty cache.
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from common import ZOO, report, run
from PIL import Image

from zoo import Contract, FundusDataModule
from zoo.augment import Augmentation
from zoo.data.crops import training_entry
from zoo.files.records import as_plain
from zoo.imaging.cleanup import to_masks
from zoo.runs.folder import Run
from zoo.scoring.scores import ImageScores, compare_masks
from zoo.scoring.summary import summarise

SECONDS = 240
CONTRACT = Contract(size=160)


def nnunet(python: str, data: FundusDataModule, work: Path) -> dict[str, object]:
    raw = work / "raw" / "Dataset001_Discs"
    for name in ("imagesTr", "labelsTr", "imagesTs"):
        (raw / name).mkdir(parents=True)
    for number, cached in enumerate(data.samples("train")):
        crop = np.load(training_entry(cached, CONTRACT, CONTRACT.size, 1.0, given=False))
        Image.fromarray(crop["image"].transpose(1, 2, 0)).save(raw / "imagesTr" / f"{number}_0000.png")
        Image.fromarray((crop["target"] > 127).sum(0, np.uint8)).save(raw / "labelsTr" / f"{number}.png")
    data.trainer = SimpleNamespace(lightning_module=SimpleNamespace(contract=CONTRACT, augmentation=Augmentation()))
    cases = list(data.test_dataloader())
    for case in cases:
        Image.fromarray(case.crops[0].pixels).save(raw / "imagesTs" / f"{case.row.index}_0000.png")
    output = run([python, Path(__file__).with_name("peer_nnunet.py"), work, SECONDS])[2]
    rows = []
    for case in cases:
        classes = np.load(work / "predicted" / f"{case.row.index}.npz")["probabilities"][:, 0]
        masks = to_masks(
            {"disc": 1 - classes[0], "cup": classes[2]}, case.crops[0].window, case.reference.shape, "smooth"
        )
        rows.append(ImageScores(**compare_masks(masks, case.reference)))
    return json.loads(output.splitlines()[-1]) | {"scores": as_plain(summarise(rows))}


def ours(epochs: int, flags: list[str], work: Path) -> dict[str, object]:
    os.environ["ZOO_CACHE"], out = str(work / f"cache{epochs}"), Run(work / f"run{epochs}")
    seconds = run(
        [*ZOO, "fit", "--model=unet_baseline", *flags, f"--trainer.max_epochs={epochs}", "--out", out.folder]
    )[0]
    run([*ZOO, "test", out.folder])
    record = out.read()
    scores = {
        key: as_plain(record.evaluations["test"][key]) for key in ("disc_f1", "cup_f1", "images", "failures", "spread")
    }
    return {"epochs": epochs, "seconds": seconds, "training_seconds": record.training_seconds, "scores": scores}


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    settings = {"root": str(folder / "Drishti-GS1_files"), "agreement": 4, "validate": False, "test_agreement": 4}
    settings["test_masks"] = str(folder / "drishti-test-unanimous" / "masks")
    flags = ["--wandb.mode=disabled", *(f"--data.{key}={value}" for key, value in settings.items())]
    with tempfile.TemporaryDirectory() as temporary:
        peer = nnunet(sys.argv[2], FundusDataModule(**settings), Path(temporary))
        short = ours(25, flags, Path(temporary))
        spare = (peer["seconds"] - short["seconds"]) / (short["training_seconds"] / short["epochs"])
        report("peer", {"nnunet": peer, "ours": [short, ours(short["epochs"] + int(spare), flags, Path(temporary))]})
