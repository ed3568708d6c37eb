"""Why OpenCV is a dependency: our two hottest imaging steps against Pillow and SciPy. Needs scipy."""

import sys
import timeit

import cv2
import numpy as np
from common import report, run
from PIL import Image
from scipy import ndimage

from zoo.imaging.cleanup import to_masks
from zoo.imaging.geometry import Window

if __name__ == "__main__":
    cv2.setNumThreads(1)
    photograph = np.random.default_rng(0).integers(0, 255, (2048, 2048, 3), np.uint8)
    probability = (np.hypot(*np.mgrid[-80:80, -80:80]) < 50).astype(np.float32)

    def with_scipy() -> np.ndarray:
        parts, _ = ndimage.label(
            np.asarray(Image.fromarray(ndimage.gaussian_filter(probability, 1)).resize((600, 600))) > 0.5
        )
        return ndimage.binary_fill_holes(parts == 1 + np.bincount(parts.ravel())[1:].argmax())

    pairs = {
        "shrink_frame": (
            lambda: Window(0, 0, 2048).cut(photograph, 192),
            lambda: Image.fromarray(photograph).resize((192, 192), Image.Resampling.BOX, reducing_gap=2),
        ),
        "clean_mask": (lambda: to_masks({"disc": probability}, Window(0, 0, 600), (600, 600), "smooth"), with_scipy),
        "import": tuple(lambda m=m: run([sys.executable, "-c", f"import {m}"]) for m in ("cv2", "scipy.ndimage")),
    }
    results = {}
    for name, pair in pairs.items():
        ours, other = (min(timeit.repeat(step, number=1, repeat=5)) for step in pair)
        results[name] = {"opencv_seconds": ours, "other_seconds": other, "ratio": other / ours}
    report("imaging", results)
