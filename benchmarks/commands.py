"""The commands around training, on small and large inputs. Each data set starts from an empty cache."""

import os
import shutil
import tempfile
from pathlib import Path

import yaml
from common import ZOO, report, run
from PIL import Image

from zoo.datasets.drawn import draw_eye
from zoo.runs.folder import Run

FIT = ["fit", "--model=unet_baseline", "--trainer.max_epochs=1"]


def write_dataset(count: int, root: Path) -> Path:
    """Ten demo eyes of 600 px, repeated as files that all differ."""
    for kind in ("images", "masks"):
        (root / kind).mkdir(parents=True)
    for seed in range(10):
        pixels, masks = draw_eye(1000 + seed, 600)
        Image.fromarray(masks.to_grey()).save(mask := root / f"{seed}.png")
        for number in range(seed, count, 10):
            Image.fromarray(pixels).save(root / "images" / f"{number}.jpg", comment=str(number))
            (root / "masks" / f"{number}.png").hardlink_to(mask)
    return root


def copy_runs(original: Run, count: int, folder: Path) -> Path:
    """Each copy is another setting, which is the most work for `zoo compare`."""
    config = original.read_config()
    for number in range(count):
        copy = shutil.copytree(original.folder, folder / str(number), ignore=shutil.ignore_patterns("*.ckpt", "wandb"))
        config["model"]["lr"] = (1 + number) / 1000
        Run(copy).config.write_text(yaml.safe_dump(config))
    return folder


def timed(command: str, given: str, *arguments: object) -> dict[str, object]:
    seconds, memory, _ = run([*ZOO, *arguments])
    return {"command": command, "input": given, "seconds": seconds, "peak_memory_mb": memory}


def measure(work: Path) -> list[dict[str, object]]:
    rows, runs = [timed("list", "", "list")], {count: work / f"run{count}" for count in (10, 500, 5000)}
    for count, out in runs.items():
        os.environ["ZOO_CACHE"] = str(work / f"cache{count}")
        data = write_dataset(count, work / f"set{count}")
        rows.append(timed("fit", f"{count:,} photographs, one epoch", *FIT, "--data.root", data, "--out", out))
    for count in runs:
        os.environ["ZOO_CACHE"] = str(work / f"test_cache{count}")
        flags = ["--data.root", work / f"set{count}", "--out", work / f"test{count}"]
        rows.append(timed("test", f"{count:,} photographs", "test", runs[500], *flags))
    for count, images in ((2, 500), (100, 500), (2, 5000), (100, 5000)):
        copies = copy_runs(Run(runs[images]), count, work / f"copies{count}_{images}")
        given = f"{count} runs of {images // 5:,} images"
        rows.append(timed("compare", given, "compare", copies, "--out", copies / "comparison"))
    rows.append(timed("pack", "a run", "pack", runs[10], "--out", work / "pack"))
    rows.append(timed("export", "a run", "export", runs[10], "--out", work / "model.onnx"))
    (plan := work / "plan.yaml").write_text("folds: [0, 1, 2, 3]\nruns: {unet: {model: unet_baseline}}")
    for jobs in (1, 2):
        flags = ["--data.root", work / "set10", FIT[2], "--jobs", jobs, "--out", work / f"study{jobs}"]
        rows.append(timed(f"study --jobs {jobs}", "4 runs of the first fit", "study", plan, *flags))
    return rows


if __name__ == "__main__":
    os.environ["WANDB_MODE"] = "offline"
    with tempfile.TemporaryDirectory() as folder:
        report("commands", {"rows": measure(Path(folder))})
