"""Outlines that are stored as points: LabelMe's JSON files, and plain lists."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

import cv2
import numpy as np

from zoo.core.errors import ZooError, name_some
from zoo.files.text import read_text
from zoo.imaging.decoding import SUFFIXES, check_size
from zoo.imaging.masks import Masks
from zoo.imaging.metadata import letters
from zoo.imaging.photograph import read_photograph

_LABELS = {
    **dict.fromkeys(("disc", "disk", "od", "opticdisc", "opticdisk"), "disc"),
    **dict.fromkeys(("cup", "oc", "opticcup"), "cup"),
}
# By structure, the (x, y) of the pixels along its edge. A structure that is known to be absent has none.
Outlines = dict[str, list[tuple[float, float]]]


def structure_named(label: str) -> str | None:
    return _LABELS.get(letters(label))


def outlines_of(masks: Masks) -> Outlines:
    """`masks_of` gives the very same masks back, if each is one solid region."""
    outlines: Outlines = {}
    for name, mask in masks.present().items():
        found, _ = cv2.findContours(
            np.ascontiguousarray(mask).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        outlines[name] = [(x, y) for x, y in max(found, key=cv2.contourArea)[:, 0].tolist()] if found else []
    return outlines


def masks_of(outlines: Outlines, shape: tuple[int, ...]) -> Masks:
    """The cup ends where the disc does."""
    masks = {name: fill([np.array(points)] if points else [], shape) for name, points in outlines.items()}
    if len(masks) > 1:
        masks["cup"] &= masks["disc"]
    return Masks(masks.get("disc"), masks.get("cup"))


def fill(polygons: Iterable[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The pixels inside polygons of (x, y) points."""
    mask = np.zeros(shape[:2], np.uint8)
    for points in polygons:
        cv2.fillPoly(mask, [np.rint(points * 16).astype(np.int32)], 1, shift=4)
    return mask.view(bool)


def fill_annotation(polygons: Sequence[np.ndarray], shape: tuple[int, ...], path: Path) -> np.ndarray:
    """Return `fill(polygons, shape)` for the annotation file `path`, which must lie mostly inside the image."""
    points = np.concatenate(polygons)
    if len(points) < 3 or ((points >= -1) & (points <= shape[1::-1])).all(axis=1).mean() < 0.5:
        raise ZooError(
            f"{path} has no outline inside its {shape[1]}x{shape[0]} px photograph. Was the photograph resized?"
        )
    return fill(polygons, shape)


def read_points(path: Path) -> np.ndarray:
    """A text file with one `x y` on each line."""
    try:
        return np.array(read_text(path).replace(",", " ").split(), float).reshape(-1, 2)
    except ValueError as error:
        raise ZooError(f"{path} should hold one point on each line, as in '1024.5 988'.") from error


def is_labelme(path: Path) -> bool:
    return path.suffix.lower() == ".json" and '"shapes"' in read_text(path)


def read_labelme(path: Path, shape: tuple[int, ...] | None = None, *, needs_both: bool = False) -> Masks:
    """The shapes that are labelled as a disc or a cup. A structure without one is None.

    With `needs_both`, it may be missing only where no other shape could be meant for it.
    """
    try:
        content = json.loads(read_text(path))
        shape = _picture_shape(path, content) if content.get("imageHeight") or not shape else shape
        outlines: dict[str, list[np.ndarray]] = {}
        for drawn in content["shapes"]:
            if structure := structure_named(drawn["label"]):
                outlines.setdefault(structure, []).append(_polygon(path, drawn))
        labels = [drawn["label"] for drawn in content["shapes"]]
    except (ValueError, KeyError, TypeError) as error:
        raise ZooError(f"{path} is damaged, or no LabelMe file ({type(error).__name__}: {error}).") from error
    is_mistyped = needs_both and len(outlines) < 2 and not all(map(structure_named, labels))
    if labels and (is_mistyped or not outlines):
        raise ZooError(f"{path} has the labels {name_some(labels)}. Label the outlines 'disc' and 'cup'.")
    disc, cup = (fill_annotation(outlines[name], shape, path) if name in outlines else None for name in ("disc", "cup"))
    return Masks(disc, cup) if outlines else Masks(fill([], shape), fill([], shape))


def _polygon(path: Path, drawn: dict) -> np.ndarray:
    points, kind = np.array(drawn["points"], float).reshape(-1, 2), drawn.get("shape_type") or "polygon"
    if kind == "circle":
        angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
        return np.asarray(points[0] + np.hypot(*(points[1] - points[0])) * np.c_[np.cos(angles), np.sin(angles)])
    if kind not in ("polygon", "linestrip") or len(points) < 3:
        raise ZooError(f"{path}: '{drawn['label']}' is a {kind} of {len(points)} points. Draw a polygon or a circle.")
    return points


def _picture_shape(path: Path, content: dict) -> tuple[int, ...]:
    if content.get("imageHeight") and content.get("imageWidth"):
        check_size(path, content["imageHeight"] * content["imageWidth"])
        return int(content["imageHeight"]), int(content["imageWidth"])
    # Early versions of LabelMe did not store the size.
    named = path.with_name(PureWindowsPath(content.get("imagePath") or path.name).name)
    for picture in (*(path.with_suffix(suffix) for suffix in sorted(SUFFIXES)), named):
        if picture != path and picture.is_file():
            return read_photograph(picture).pixels.shape[:2]
    raise ZooError(f"{path} does not give its picture's size. Put it beside its photograph.")
