"""Helpers that several test modules share."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).parents[1]
ZOO = [sys.executable, "-m", "zoo"]

# Settings under which each built-in model trains in a moment, without downloading its encoder.
SMALL = {
    "gl_net": {"size": 32, "transfer_learning": False},
    "gradability": {"size": 32},
    "locator": {"size": 64, "transfer_learning": False, "attributes": True},
    "m_net": {"size": 32},
    "onh_net": {"size": 64, "blocks": 2, "transfer_learning": False},
    "patch_cnn": {"size": 32, "patch_size": 11},
    "stack_u_net": {"size": 32, "blocks": 2},
    "unet_baseline": {"size": 64, "transfer_learning": False},
}


def small_flags(model):
    return ["--model", model, *(f"--model.{key}={str(value).lower()}" for key, value in SMALL[model].items())]


def environment(path=()):
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, [*path, ROOT, *filter(None, [os.getenv("PYTHONPATH")])]))
    }


def run(command, path=(), status=0):
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 400}
    done = subprocess.run(list(map(str, command)), env=environment(path), **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def run_zoo(*arguments, **options):
    return run([*ZOO, *arguments], **options)


def install(what, target):
    run([sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--target", target, what])


def imported_by(*arguments, path=()):
    """The top-level packages that a command imports."""
    lines = run([sys.executable, "-X", "importtime", "-m", "zoo", *arguments], path).stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines if line.startswith("import time")}


def circle(radius, x=100, y=100, size=200):
    rows, columns = np.ogrid[:size, :size]
    return np.hypot(columns - x, rows - y) <= radius


def save(path, pixels, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def paint(disc, cup, background=255, rim=128, inner=0):
    return np.array([background, rim, inner], np.uint8)[disc.astype(int) + cup]


def read_dataset(root):
    from zoo.data.roots import Root

    (dataset,) = Root.parse(str(root)).read()
    return dataset


def save_dicom(path, pixels, **header):
    import pydicom

    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.OphthalmicPhotography8BitImageStorage
    dataset.set_pixel_data(np.ascontiguousarray(pixels), "RGB", 8 * pixels.itemsize)
    dataset.update(header)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return dataset


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


LAYOUTS = {
    "official": ("Training/Images", "Training/GT", "Test/Images", "Test/Test_GT"),
    "nested": tuple(
        f"Drishti-GS1_files/{p}" for p in ("Training/Images", "Training/GT", "Test/Images", "Test/Test_GT")
    ),
    "kaggle": (
        "Training-1/Training/Images/GLAUCOMA",
        "Training-1/Training/GT",
        "Test-2/Test/Images/normal",
        "Test-2/Test/Test_GT",
    ),
}


def write_drishti(layout="official", suffix=".png", test_references=True):
    folders = [Path("drishti") / folder for folder in LAYOUTS[layout]]
    for number in range(7):
        name, (images, references) = f"drishtiGS_{number:03}", folders[:2] if number < 5 else folders[2:]
        save(images / f"{name}{suffix}", np.full((200, 200, 3), 100 + 10 * number, np.uint8))
        for part, radius in (("OD", 60), ("cup", 30 + number)):
            votes = sum(circle(radius - 3 * expert).astype(int) for expert in range(4))
            if number < 5 or test_references:
                save(
                    references / name / "SoftMap" / f"{name}_{part}segSoftmap.png",
                    np.uint8([0, 64, 128, 191, 255])[votes],
                )
    return "drishti"
