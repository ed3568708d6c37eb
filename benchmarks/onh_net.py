"""What a pack's F1 does not tell: its bias by cup size, its range, its rims, its stability, its flags and
its gradability score.

Usage: onh_net.py PACK ROOT...    (values for --data.root; the test part of each is used)

Outlines are drawn with each data set's own grader profile.
"""

import io
import sys
from collections import Counter, defaultdict
from functools import partial
from typing import Any

import cv2
import numpy as np
from common import report
from PIL import Image

import zoo
from zoo.core.progress import in_parallel
from zoo.data.cached_sample import CachedSample
from zoo.imaging.metadata import Metadata
from zoo.imaging.photograph import read_photograph
from zoo.prediction.measurements import measure as measure_masks
from zoo.scoring.scores import compare_masks

LARGE_ERROR = 0.15
CHANGED_PHOTOGRAPHS = 30  # of each set
DROPPED_FRACTIONS = (0, 0.05, 0.1, 0.25, 0.5)
QUADRANTS = ("superior", "inferior", "left", "right")


def as_jpeg(pixels: np.ndarray) -> Image.Image:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=70)
    return Image.open(file)


CHANGES = {
    "mirrored": lambda pixels: pixels[:, ::-1],
    "halved": lambda pixels: Image.fromarray(pixels).reduce(2),
    "30% darker": lambda pixels: cv2.convertScaleAbs(pixels, alpha=0.7),
    "JPEG quality 70": as_jpeg,
}


def judge(model: Any, cached: CachedSample, is_changed: bool) -> dict[str, Any] | None:
    pixels = read_photograph(cached.sample.image).pixels
    predict = partial(model.predict, profile=cached.source.get_profile_name())
    if (result := predict(pixels)).vertical_cdr is None:
        return None
    scores, (low, high) = compare_masks(result.masks, cached.reference()), result.vertical_cdr_range
    opinions = panel.cdrs if (panel := cached.panel()) else [scores["reference_cdr"]] * ("vertical_cdr_bias" in scores)
    changed = {name: predict(change(pixels)).vertical_cdr for name, change in CHANGES.items() if is_changed}
    scores |= {"gradability": result.gradability, "diagnosis": cached.metadata.diagnosis, "data": cached.source.name}
    if is_changed:
        level_3, level_4 = (model.predict(pixels, agreement=level).vertical_cdr or 0 for level in (3, 4))
        scores["level_gap"] = level_3 - level_4
    moves = {name: abs((cdr or 0) - result.vertical_cdr) for name, cdr in changed.items()}
    theirs, keys = measure_masks(cached.reference(), Metadata()), {side: f"rim_{side}_mean_share" for side in QUADRANTS}
    rims = {side: result.measures[key] - theirs[key] for side, key in keys.items() if key in theirs}
    held = [low <= cdr <= high for cdr in opinions]
    return scores | {"flags": result.flags, "held": held, "width": high - low, "moves": moves, "rims": rims}


def describe_gradability(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the CDR error after dropping each set's least gradable fraction, and the flags' rates by diagnosis."""
    by_data = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["gradability"]):
        by_data[row["data"]] += [row["vertical_cdr_error"]] if "vertical_cdr_error" in row else []
    errors = {
        str(fraction): np.mean([np.mean(values[round(fraction * len(values)) :]) for values in by_data.values()])
        for fraction in DROPPED_FRACTIONS
    }
    rates = {}
    for diagnosis in ("glaucoma", "normal"):
        flags = [row["flags"] for row in rows if row["diagnosis"] == diagnosis]
        counts = {flag: sum(flag in raised for raised in flags) for flag in ("low_gradability", "unsure")}
        rates[diagnosis] = {"images": len(flags), "any_flag": sum(map(bool, flags)), **counts}
    return {"error_after_dropping": errors, "flags_by_diagnosis": rates}


def describe(rows: list[dict[str, Any]]) -> dict[str, Any]:
    gradability, rows = describe_gradability(rows), [row for row in rows if "vertical_cdr_bias" in row]
    bias, reference = (np.array([row[key] for row in rows]) for key in ("vertical_cdr_bias", "reference_cdr"))
    flagged, large = np.array([bool(row["flags"]) for row in rows]), np.abs(bias) > LARGE_ERROR
    parts = {"flagged": flagged, "not_flagged": ~flagged, "under_0.3": reference < 0.3}
    parts["low_gradability"] = np.array(["low_gradability" in row["flags"] for row in rows])
    parts["gradable"] = ~parts["low_gradability"]
    parts |= {f"from_{fifth / 5}": np.minimum(reference * 5 // 1, 4) == fifth for fifth in range(5)}
    moves = {name: [row["moves"][name] for row in rows if name in row["moves"]] for name in CHANGES}
    rims = {side: np.array([row["rims"][side] for row in rows if row["rims"]]) for side in QUADRANTS}
    return {
        "measured": len(rows),
        "range_held": np.mean([held for row in rows for held in row["held"]]),
        "range_width": np.mean([row["width"] for row in rows]),
        "rim_share": {side: {"error": np.abs(own).mean(), "bias": own.mean()} for side, own in rims.items()},
        "level_3_minus_4": np.mean([row["level_gap"] for row in rows if "level_gap" in row]),
        **gradability,
        "large_errors": int(large.sum()),
        "large_errors_flagged": int((large & flagged).sum()),
        "flags": Counter(str(flag) for row in rows for flag in row["flags"]),
        **{
            name: {"images": int(own.sum()), "error": np.abs(bias[own]).mean(), "bias": bias[own].mean()}
            for name, own in parts.items()
            if own.any()
        },
        "cdr_moves": {name: {"mean": np.mean(own), "largest": max(own)} for name, own in moves.items()},
    }


def measure(model: Any, root: str) -> tuple[str, list[dict[str, Any]]]:
    samples = zoo.FundusDataModule(test_root=root).samples("test")
    changed = set(np.linspace(0, len(samples) - 1, CHANGED_PHOTOGRAPHS).round())
    rows = in_parallel(lambda n: judge(model, samples[n], n in changed), range(len(samples)), root)
    return samples[0].source.name, list(filter(None, rows))


if __name__ == "__main__":
    pack = zoo.load(sys.argv[1])
    sets = dict(measure(pack, root) for root in sys.argv[2:])
    sets["all"] = [row for rows in sets.values() for row in rows]
    report("onh_net", {name: describe(rows) for name, rows in sets.items()})
