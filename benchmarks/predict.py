"""`zoo predict`, the Python API and `zoo score`, from one photograph to thousands. Usage: predict.py DATA"""

import itertools
import statistics
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from common import ROOT, ZOO, report, run
from PIL import Image

import zoo

WEIGHTS = ROOT / "weights" / "onh_net"


def jpegs(photographs: Path, width: int, work: Path) -> list[Path]:
    """They are from a camera that no model has learnt from."""
    paths = []
    for image in map(Image.open, sorted(photographs.glob("hrf/*"))):
        paths.append(work / f"{width}_{len(paths)}.jpg")
        image.resize((width, width * image.height // image.width)).save(paths[-1], quality=92)
    return paths


def kinds(photographs: Path, work: Path) -> dict[str, tuple[list[Path], tuple[int, ...]]]:
    """Each kind of file, and how many of it to time."""
    return {
        "JPEG, 600 px": (jpegs(photographs, 600, work), (1, 100, 2000)),
        "JPEG, 6 megapixels": (jpegs(photographs, 3000, work), (1, 500)),
        "JPEG, 24 megapixels": (jpegs(photographs, 6000, work), (1, 100)),
        "PNG, 2047 px": (sorted(photographs.glob("drishti-png/*")), (1, 100)),
    }


def folder_of(count: int, originals: list[Path], work: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=work))
    for number, original in zip(range(count), itertools.cycle(originals)):
        (folder / f"{number}{original.suffix}").symlink_to(original.absolute())
    return folder


def seconds_each(work, files: list[Path]) -> float:
    return min(timeit.repeat(lambda: [work(file) and None for file in files], number=1, repeat=3)) / len(files)


def measure(files: list[Path], count: int, work: Path) -> dict[str, float]:
    folder, out = folder_of(count, files, work), Path(tempfile.mkdtemp(dir=work))
    command = [*ZOO, "predict", folder, "--weights", WEIGHTS, "--out", out]
    seconds, memory, _ = run(command)
    score_seconds, score_memory, _ = run([*ZOO, "score", out / "masks", out / "masks"])
    return {
        "photographs": count,
        "seconds": seconds,
        "peak_memory_mb": memory,
        "ratio_to_decoding": seconds / count / seconds_each(lambda file: Image.open(file).load(), files[:count]),
        "seconds_again": run(command)[0],
        "score_seconds": score_seconds,
        "score_peak_memory_mb": score_memory,
    }


def cold_start(photograph: Path, work: Path) -> dict[str, float]:
    commands = ([*ZOO, "predict", photograph, "--weights", WEIGHTS, "--out", work / f"cold{n}"] for n in range(5))
    pairs = [(run(command)[0], run([sys.executable, "-c", "import torch"])[0]) for command in commands]
    ours, torch = map(statistics.median, zip(*pairs, strict=True))
    return {"seconds": ours, "import_torch_seconds": torch, "ratio": ours / torch}


def time_calibration(files: list[Path], count: int, work: Path) -> dict[str, float]:
    """Time `zoo calibrate` on `count` photographs with 20 reference masks, beside the prediction that it replaces."""
    directory = Path(tempfile.mkdtemp(dir=work))
    (directory / "images").mkdir()
    for index, original in zip(range(count), itertools.cycle(files)):  # Trailing bytes make each file another patient.
        (directory / "images" / f"{index}.jpg").write_bytes(original.read_bytes() + str(index).encode())
    predict = [*ZOO, "predict", "--weights", WEIGHTS, "--out"]
    predict_seconds = run([*predict, directory / "study", directory / "images"])[0]
    run([*predict, directory / "reference", "--profile=papila", *sorted((directory / "images").iterdir())[:20]])
    seconds, memory, _ = run([*ZOO, "calibrate", directory / "study", directory / "reference/masks"])
    return {"photographs": count, "seconds": seconds, "peak_memory_mb": memory, "ratio": seconds / predict_seconds}


def time_network(weights: Path) -> float:
    predictor = zoo.load(weights)
    crop = np.random.default_rng(0).random((1, 3, *[predictor.pack.contract.size] * 2), np.float32)
    return statistics.median(timeit.repeat(lambda: predictor.network(crop), number=1, repeat=50))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        work, model = Path(temporary), zoo.load(WEIGHTS)
        inputs = kinds(Path(sys.argv[1]) / "photographs", work)
        pngs = inputs["PNG, 2047 px"][0]
        results = {
            "cold_start": cold_start(pngs[0], work),
            "command": {name: [measure(files, n, work) for n in counts] for name, (files, counts) in inputs.items()},
            "python_seconds_each": {name: seconds_each(model.predict, files) for name, (files, _) in inputs.items()},
            "network_seconds": {name: time_network(WEIGHTS.with_name(name)) for name in ("onh_net", "onh_net_2")},
            "calibrate": [time_calibration(inputs["JPEG, 6 megapixels"][0], count, work) for count in (20, 300)],
            "python_load_seconds": timeit.timeit(lambda: zoo.load(WEIGHTS), number=3) / 3,
            "python_seconds_by_pack": {
                pack.name: seconds_each(zoo.load(pack).predict, pngs) for pack in sorted(WEIGHTS.parent.iterdir())
            },
        }
        report("predict", results)
