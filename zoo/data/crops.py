"""The cached crops that a model is trained and scored on."""

from dataclasses import astuple
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from zoo.core.contract import Contract
from zoo.core.errors import ZooError
from zoo.data.cache import entry, read_entry
from zoo.data.cached_sample import CachedSample
from zoo.imaging.geometry import Circle, Window, frame_window
from zoo.prediction.pipeline import Crop, take_crops

CropRule = Literal["locator", "reference", "frame", "given"]


def crop_rule(asked: str, contract: Contract) -> CropRule:
    """How a model's input is cut for scoring, given `--data.crops`."""
    if asked == "given":
        return "given"
    if asked == "locator" and contract.needs_locator:
        return "locator"
    return "reference" if contract.view == "crop" else "frame"


def create_training_entries(
    cached: CachedSample, contract: Contract, size: int, reach: float, *, given: bool
) -> dict[str, Path]:
    """Return entries by profile name: the crop, `reach` times as wide as the network's window, with its targets.

    One has the reference. If `contract` has style maps, each grader whose own masks are published gets another.
    """
    is_labelled, read_opinions = bool(cached.sample.read_masks), cached.sample.read_opinions
    taught = cached.source.taught_levels(contract) if is_labelled else {}
    grader_count = (cached.sample.graders or 0) if contract.style_maps and read_opinions else 0
    decode, read_annotations = cache(lambda: cached.decode().in_true_shape()), cache(read_opinions or list)

    def build(grader: int | None) -> dict[str, Any]:
        pixels = decode()
        if given or contract.view == "frame":
            window = Window.over(pixels.shape) if given else frame_window(pixels)
        else:
            found = None if is_labelled else cached.locator(pixels)
            window = Window.around(found.circle if found else _marked_disc(cached, pixels), contract.span)
        wide = window.scaled(reach)
        if grader:
            references = {contract.main_level: read_annotations()[grader - 1].resized(pixels.shape)}
        else:
            references = {level: cached.reference(read_at).resized(pixels.shape) for level, read_at in taught.items()}
        targets = np.zeros((len(contract.outputs), size, size), np.uint8)
        labelled = np.zeros(len(contract.outputs), np.float32)
        for channel, (name, level) in enumerate(contract.outputs):
            if level in references and (mask := references[level].present().get(name)) is not None:
                targets[channel], labelled[channel] = wide.cut(mask.view(np.uint8) * np.uint8(255), size), 1
        rows, columns = wide.placement(pixels.shape, size)[1]
        tight = contract.view == "crop" and max(rows.stop - rows.start, columns.stop - columns.start) < size
        image = wide.cut(pixels, size).transpose(2, 0, 1)
        return {"image": np.ascontiguousarray(image), "target": targets, "labelled": labelled, "tight": tight}

    placed_by = cached.reading_level() if is_labelled else cached.locator.identity
    key = ("training", cached.content_hash, contract, taught, placed_by, size, reach, given)
    return {
        cached.source.get_profile_name(grader): entry((*key, grader), partial(build, grader))
        for grader in (None, *range(1, grader_count + 1))
    }


def scoring_entry(cached: CachedSample, contract: Contract, rule: CropRule) -> Path:
    """The crops that prediction would take, or those that another rule asks for."""

    def build() -> dict[str, Any]:
        pixels = cached.decode().in_true_shape()
        if rule == "given":
            crops = [Crop.of(pixels, Window.over(pixels.shape), contract.size)]
        elif rule == "locator":
            crops = list(take_crops(pixels, contract, found.circle if (found := cached.locator(pixels)) else None))
        else:
            crops = list(take_crops(pixels, contract, _marked_disc(cached, pixels) if contract.needs_locator else None))
        windows = [astuple(crop.window) for crop in crops]
        return {"windows": windows, "crops": [crop.pixels for crop in crops], "shape": pixels.shape[:2]}

    return entry(
        ("scoring", cached.content_hash, contract, cached.reading_level(), rule, cached.locator.identity), build
    )


def read_crops(path: Path) -> tuple[list[Crop], tuple[int, int]]:
    """A scoring entry's crops, and the shape of the picture that they are from."""
    stored = read_entry(path)
    pairs = zip(stored["windows"].tolist(), stored["crops"], strict=True)
    return [Crop(Window(*window), pixels) for window, pixels in pairs], tuple(stored["shape"].tolist())


def _marked_disc(cached: CachedSample, pixels: np.ndarray) -> Circle:
    reference = cached.reference().resized(pixels.shape)
    if reference.disc is None or not (circle := reference.circle()):
        raise ZooError(f"{cached.mask_name} marks no disc, so there is nothing to crop around.")
    return circle
