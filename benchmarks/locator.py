"""How often the shipped locator is right, on pictures that it has not learnt from.

Usage: locator.py NO_FUNDUS_DIR [--test], from the folder that holds the data/ of the recipe `locator`. Only --test
adds the official test images, which must play no part in choosing a locator.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from common import report

import zoo
from zoo.data.roots import Root
from zoo.data.selection import Selection
from zoo.datasets.drawn import draw_clutter
from zoo.datasets.folders import pictures_in
from zoo.imaging.geometry import Circle, Window, frame_window, resize
from zoo.imaging.photograph import read_photograph
from zoo.prediction.flags import flags_of_the_picture
from zoo.prediction.locator import DiscLocator
from zoo.prediction.predictor import SURE_OF_THE_EYE
from zoo.runs.config import read_config
from zoo.training.recipes import find_recipe

IDRID_DIAMETER = 520  # px. Its 516 photographs have only the disc's centre.
TESTS = {
    "Drishti-GS test": "data/Drishti-GS1_files",
    "REFUGE test": "data/REFUGE",
    "RIM-ONE DL test": "data/RIM-ONE_DL",
    "IDRiD test": "data/IDRiD,task=localization",
    "ACRIMA": "data/ACRIMA",
}


@dataclass
class Case:
    name: str
    pixels: np.ndarray
    disc: Circle | None
    eye: str | None = None
    flag: zoo.Flag | None = None  # that it should get


def mirrored(case: Case) -> Case:
    other = {"left": "right", "right": "left"}.get(case.eye)
    disc = replace(case.disc, x=case.pixels.shape[1] - case.disc.x)
    return replace(case, pixels=case.pixels[:, ::-1].copy(), disc=disc, eye=other)


def cropped(case: Case, name: str, span: float) -> Case:
    pixels = Window.around(case.disc, span).cut(case.pixels, 400)
    return Case(name, pixels, Circle(200, 200, 400 / span), case.eye)


def variations(case: Case, other: Case) -> Iterator[Case]:
    """Of a whole photograph. None of these is made as the training's augmentation makes its own."""
    scale = 640 / case.pixels.shape[1]
    pixels = resize(case.pixels, (round(len(case.pixels) * scale), 640))
    disc, green = Circle(*(scale * value for value in vars(case.disc).values())), pixels[..., 1]
    y, x = np.indices(green.shape)
    distance = np.hypot(x - disc.x, y - disc.y) / disc.diameter

    def changed(name: str, values: np.ndarray, flag: zoo.Flag | None = None) -> Case:
        return Case(name, np.clip(values, 0, 255).astype(np.uint8), disc, flag=flag)

    yield cropped(case, "a tight crop", 1.25)
    yield changed("half as bright", pixels / 2)
    yield changed(
        "hazy",
        (0.4 * cv2.GaussianBlur(pixels, (0, 0), disc.diameter / 40) + (90, 70, 50)) * (pixels > 8).any(2)[..., None],
    )
    yield changed("overexposed", pixels * (255 / np.percentile(green[distance < 0.5], 40)))
    glare = 255 * np.exp(-((np.hypot(x - disc.x, y - disc.y + 1.2 * disc.diameter) / disc.diameter * 3) ** 2))
    yield changed(
        "a phone's small field, with glare", (pixels + glare[..., None]) * np.clip(8 - 4 * distance, 0, 1)[..., None]
    )
    margins = cv2.copyMakeBorder(pixels, 75, 50, 250, 60, cv2.BORDER_CONSTANT, value=(210, 210, 215))
    yield Case("light margins", margins, Circle(disc.x + 250, disc.y + 75, disc.diameter))
    turned = Circle(disc.y, 640 - disc.x, disc.diameter)
    yield Case("on its side", np.rot90(pixels).copy(), turned, flag=zoo.Flag.SIDEWAYS)
    yield changed("tinted green", pixels * (0, 1, 0), zoo.Flag.UNUSUAL_COLOURS)
    yield changed(
        "filtered for contrast",
        4.0 * pixels - 4.0 * cv2.GaussianBlur(pixels, (0, 0), 11) + 128,
        zoo.Flag.UNUSUAL_COLOURS,
    )
    yield Case("two eyes", np.hstack([pixels, resize(other.pixels, pixels.shape)]), None, flag=zoo.Flag.TWO_EYES)
    left, right = pixels[:, : max(0, round(disc.x - disc.diameter))], pixels[:, round(disc.x + disc.diameter) :]
    yield Case("the retina beside the disc", max(left, right, key=np.size).copy(), None)
    yield Case("the disc painted out", cv2.inpaint(pixels, np.uint8(distance < 0.75), 5, cv2.INPAINT_TELEA), None)


def with_sides(case: Case) -> Iterator[Case]:
    """Most of the labelled eyes are left ones, so each is also shown mirrored."""
    yield case
    if case.eye and not is_crop(case):
        yield replace(mirrored(case), name=f"{case.name}, mirrored")
        yield from (cropped(own, f"{case.name}, disc crops", 1.6) for own in (case, mirrored(case)))


def is_crop(case: Case) -> bool:
    return case.disc.diameter > 0.3 * case.pixels.shape[1]


def cases(no_fundus: Path, test: bool) -> Iterator[Case]:
    earlier = None
    held_out = Selection(zoo.DataSettings(**read_config(find_recipe("locator"))["data"])).samples("val")
    learnt = set(DiscLocator().provenance.image_hashes)  # The locator that it started from had another split.
    for number, cached in enumerate(own for own in held_out if own.image_hash not in learnt):
        if (disc := cached.reference().circle()) and cached.source.name != "demo eyes":
            pixels = read_photograph(cached.sample.image).pixels
            case = Case(f"{cached.source.name}, held out", pixels, disc, cached.metadata.eye)
            yield from with_sides(case)
            if not is_crop(case) and number % 2:
                yield from variations(case, earlier or case)
                earlier = case
    for name, root in TESTS.items() if test else ():
        (dataset,) = Root.parse(root).read()
        for sample in dataset.test or dataset.train:
            pixels, eye = read_photograph(sample.image).pixels, sample.eye
            disc = Circle(pixels.shape[1] / 2, len(pixels) / 2, 0.7 * len(pixels))  # ACRIMA's crops have no labels.
            if sample.disc_centre or sample.read_masks:
                disc = (
                    Circle(*sample.disc_centre, IDRID_DIAMETER) if sample.disc_centre else sample.read_masks(3).circle()
                )
            if name == "REFUGE test" and abs(offset := (disc.x - frame_window(pixels).left) / 512 - 0.5) > 0.17:
                eye = "right" if offset > 0 else "left"
            yield from with_sides(Case(name, pixels, disc, eye))
    yield from (Case("no fundus", read_photograph(path).pixels, None) for path in pictures_in(no_fundus))
    yield from (Case("generated clutter", draw_clutter(seed), None) for seed in range(2000, 2200))


if __name__ == "__main__":
    locator, counts = DiscLocator(), defaultdict(lambda: defaultdict(int))
    errors = defaultdict(list)
    for case in cases(Path(sys.argv[1]), "--test" in sys.argv):
        found, own = locator(case.pixels), counts[case.name]
        flags = {flag for flag, holds in flags_of_the_picture(found).items() if holds} if found else set()
        own["pictures"] += 1
        own["refused"] += not found
        own["flagged"] += case.flag in flags if case.flag else bool(flags)
        if (
            case.disc
            and found
            and math.dist((found.circle.x, found.circle.y), (case.disc.x, case.disc.y)) < case.disc.diameter / 2
        ):
            own["found"] += 1
            errors[case.name].append(abs(found.circle.diameter / case.disc.diameter - 1))
        if case.eye:
            side = found and found.eye(SURE_OF_THE_EYE)
            own["side_right" if side == case.eye else "side_wrong" if side else "side_empty"] += 1
    for name, values in errors.items():
        counts[name]["median_diameter_error"] = float(np.median(values))
    report("locator", dict(sorted(counts.items())))
