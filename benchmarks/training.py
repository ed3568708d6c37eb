"""`zoo fit` against a plain Lightning script, on PNGs. Usage: training.py DATA"""

import csv
import shutil
import sys
import tempfile
from pathlib import Path

import torch
from common import ZOO, report, run
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

import zoo
from zoo.data.roots import Root

IMAGES = 20
EPOCHS = {"gl_net": 3, "unet_baseline": 8}


def copy_as_png(source: str, root: Path) -> None:
    for sample in Root.parse(source).read()[0].train[:IMAGES]:
        stem = sample.image.stem
        (root / "Training" / "Images").mkdir(parents=True, exist_ok=True)
        Image.open(sample.image).save(root / "Training" / "Images" / f"{stem}.png")
        shutil.copytree(sample.mask_files[0].parent, root / "Training" / "GT" / stem / "SoftMap")


def fit(model: str, root: Path, *flags: str) -> dict[str, float]:
    """Speed after the first epoch, which warms up."""
    out = Path(tempfile.mkdtemp(dir=root.parent))
    budget = ["--data.validate=false", f"--trainer.max_epochs={EPOCHS[model]}", "--out", out]
    seconds, memory, _ = run([*ZOO, "fit", "--config", f"{model}_cpu", "--data.root", root, *budget, *flags])
    with (out / "history.csv").open() as file:
        epochs = list(csv.DictReader(file))[1:]
    keys = ("images_per_second", "data_wait_share")
    means = {key: sum(float(row[f"train/{key}"]) for row in epochs) / len(epochs) for key in keys}
    return means | {"seconds": seconds, "peak_memory_mb": memory}


def compare(model: str, root: Path) -> dict[str, object]:
    plain = [sys.executable, Path(__file__).with_name("plain_training.py"), model, root]
    rates = {workers: float(run([*plain, workers])[2]) for workers in (0, 2)}
    ours = {"default": fit(model, root), "fp32": fit(model, root, "--trainer.precision=32")}
    best = max(rates.values())
    return {name: own | {"ratio_to_faster_plain": own["images_per_second"] / best} for name, own in ours.items()} | {
        "plain_images_per_second": rates[0],
        "plain_images_per_second_with_2_workers": rates[2],
    }


def compiled(model: str, root: Path) -> dict[str, float]:
    return {f"compiled_{key}": value for key, value in fit(model, root, "--compile=true").items()}


def gflop_per_image(name: str) -> float:
    model = zoo.create_model(name)
    with FlopCounterMode(display=False) as counter:
        model(torch.rand(1, 3, model.contract.size, model.contract.size)).sum().backward()
    return counter.get_total_flops() / 1e9


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        copy_as_png(f"{sys.argv[1]}/Drishti-GS1_files", root := Path(folder) / "drishti")
        results = {model: compare(model, root) for model in ("unet_baseline", "gl_net")}
        results["gl_net"]["gflop_per_image"] = gflop_per_image("gl_net")
        results["unet_baseline"] |= compiled("unet_baseline", root)
        report("training", results)
