"""How well `zoo calibrate` adapts a model to a data set that it left out of training.

Usage: calibration.py RUN ROOT [RUN ROOT ...]    (a run, and the value of --data.root for the set that it left out)

References are drawn at random from the training part. The fitted profile is scored end to end on the test part.
"""

import sys
from dataclasses import replace
from typing import Any

import numpy as np
from common import report

import zoo
from zoo.calibration.calibrate import Example, fit_profile, score_example
from zoo.core.profiles import Profile
from zoo.core.progress import in_parallel
from zoo.data.cached_sample import CachedSample
from zoo.data.crops import read_crops, scoring_entry
from zoo.prediction.pipeline import segment
from zoo.prediction.predictor import Predictor
from zoo.results.style_maps import StyleMaps
from zoo.scoring.scores import vertical_cdr

DRAW_COUNT = 5
REFERENCE_SETS = {"20 masks": (20, True), "20 CDRs": (20, False), "5 CDRs": (5, False)}


def create_example(predictor: Predictor, cached: CachedSample) -> Example | None:
    """Return None if the locator finds no disc."""
    manifest = predictor.pack.manifest
    crops, shape = read_crops(scoring_entry(cached, manifest.contract, "locator"))
    result = segment(predictor.network, manifest.contract, crops, shape, profiles=manifest.profiles)
    if not result.crop:
        return None
    maps = StyleMaps(result.style_maps, result.crop.window, shape, result.crop.window)
    return Example(cached.group, shape, maps, vertical_cdr(cached.reference()), cached.reference)


def measure_source(run: str, root: str) -> tuple[str, dict[str, Any]]:
    predictor, data = zoo.load(run), zoo.FundusDataModule(root, validate=False)
    manifest, random = predictor.pack.manifest, np.random.default_rng(0)
    pool = [cached for cached in data.samples("train") if cached.cup_size()]
    profiles: dict[str, list[Profile]] = {"default": [Profile()]} | {name: [] for name in REFERENCE_SETS}
    for _ in range(DRAW_COUNT):
        drawn = list(filter(None, (create_example(predictor, pool[i]) for i in random.permutation(len(pool))[:20])))
        for name, (count, has_masks) in REFERENCE_SETS.items():
            examples = [example if has_masks else replace(example, read_masks=None) for example in drawn[:count]]
            profiles[name].append(fit_profile(examples, manifest, [True] * len(examples)))
    flat = [(name, profile) for name, fitted in profiles.items() for profile in fitted]

    def score_sample(cached: CachedSample) -> list[dict[str, float]]:
        if example := create_example(predictor, cached):
            return score_example(example, [profile for _, profile in flat], manifest)
        cdr = vertical_cdr(cached.reference())
        return [{"disc": 0.0} | ({} if cdr is None else {"cup": 0.0, "cdr_error": cdr})] * len(flat)

    rows = list(in_parallel(score_sample, data.samples("test"), root))
    results = {}
    for name, fitted in profiles.items():
        scores = [(row[index], profile) for row in rows for index, (key, profile) in enumerate(flat) if key == name]
        results[name] = {key: np.mean([s[key] for s, _ in scores if key in s]) for key in ("disc", "cup", "cdr_error")}
        if name in REFERENCE_SETS:
            results[name] |= {
                "range_held": np.mean([s["cdr_error"] <= p.margin for s, p in scores if "cdr_error" in s and p.margin]),
                "range_width": np.mean([2 * profile.margin for profile in fitted if profile.margin]),
                "profiles_kept": sum(bool(profile.weights) for profile in fitted),
            }
    return data.samples("test")[0].source.name, {"images": len(rows), **results}


if __name__ == "__main__":
    report("calibration", dict(map(measure_source, sys.argv[1::2], sys.argv[2::2], strict=True)))
