"""Outlines to and from other programs: LabelMe's JSON, and QuPath's GeoJSON."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from zoo.core.errors import ZooError, name_some
from zoo.files.folders import is_unused, require_folder, walk
from zoo.files.records import Format
from zoo.files.text import read_text
from zoo.files.writing import write_text
from zoo.imaging.drawing import COLOURS
from zoo.imaging.masks import Masks
from zoo.references.check import checked
from zoo.references.pairing import MaskIndex, pairing_key
from zoo.references.polygons import Outlines, fill, masks_of, outlines_of, read_labelme, structure_named
from zoo.results.decisions import Decision
from zoo.results.row import Entry
from zoo.review.session import ReviewSession

_EXPORTED = ".exported"


@dataclass
class _Exported:
    """By entry. A file that comes back as it went out must not undo what was decided meanwhile."""

    outlines: dict[str, Outlines]


_FORMAT = Format(_Exported)


def export_outlines(session: ReviewSession, kind: str, out: Path) -> int:
    """One file for each outlined photograph. Returns how many."""
    if not is_unused(out):
        raise ZooError(f"{out} is in use, and is never overwritten. Choose another folder.")
    suffix, as_content = KINDS[kind]
    exported = [(entry, _few_points(outlines)) for entry in session.entries if (outlines := session.outlines(entry))]
    for entry, outlines in exported:
        path = out / f"{entry.name}{suffix}"
        write_text(path, json.dumps(as_content(entry, outlines, path), ensure_ascii=False))
    _FORMAT.write(out / _EXPORTED, _Exported({entry.id: outlines for entry, outlines in exported}))
    return len(exported)


def import_outlines(session: ReviewSession, folder: Path) -> tuple[int, int]:
    """Take the outlines that were changed as corrections: all, or none. Returns the changed and the unchanged."""
    index = MaskIndex(folder, (p for p in walk(require_folder(folder)) if p.suffix.lower() in (".json", ".geojson")))
    paired = {key: entry for entry in session.entries if (key := index.find(pairing_key(Path(f"{entry.name}.json"))))}
    if spare := [path for key, files in index.files.items() if key not in paired for path in files.values()]:
        raise ZooError(f"{session.folder} has no photograph for {name_some(spare)}. Nothing was taken in.")
    if not paired:
        raise ZooError(f"{folder} holds no .json or .geojson files.")
    corrections, exported = [], _FORMAT.read(path).outlines if (path := folder / _EXPORTED).exists() else {}
    for key, entry in paired.items():
        masks, ours = _read(next(iter(index.files[key].values())), entry), session.outlines(entry)
        sent, theirs = exported.get(entry.id) or (ours and _few_points(ours)), outlines_of(masks)
        if theirs not in (ours, sent and outlines_of(checked(masks_of(sent, entry.row.shape))[0])):
            corrections.append((entry, theirs))
    for entry, outlines in corrections:
        eye = own.eye if (own := session.decisions.latest[entry.id].get(session.grader)) else None
        session.decisions.add(
            Decision(entry=entry.id, grader=session.grader, verdict="corrected", eye=eye, outlines=outlines)
        )
    return len(corrections), len(paired) - len(corrections)


def _few_points(outlines: Outlines) -> Outlines:
    """Few enough to drag by hand, and within a pixel of the outline."""
    return {
        name: [(x, y) for x, y in cv2.approxPolyDP(np.array(points, np.float32), 0.8, True)[:, 0].tolist()]
        if points
        else []
        for name, points in outlines.items()
    }


def _as_labelme(entry: Entry, outlines: Outlines, path: Path) -> dict[str, Any]:
    shapes: list[dict[str, Any]] = [
        {"label": name, "points": points, "group_id": None, "shape_type": "polygon", "flags": {}}
        for name, points in outlines.items()
        if points
    ]
    try:
        image = os.path.relpath(entry.path, path.parent)
    except ValueError:  # On Windows, it lies on another drive.
        image = entry.path
    height, width = entry.row.shape
    return {
        **{"version": "5.0.1", "flags": {}, "shapes": shapes, "imagePath": image, "imageData": None},
        **{"imageHeight": height, "imageWidth": width},
    }


def _as_geojson(entry: Entry, outlines: Outlines, path: Path) -> dict[str, Any]:
    features = [
        {
            "type": "Feature",
            # QuPath counts from a pixel's corner, and closes its rings.
            "geometry": {"type": "Polygon", "coordinates": [[[x + 0.5, y + 0.5] for x, y in (*points, points[0])]]},
            "properties": {"objectType": "annotation", "classification": {"name": name, "color": COLOURS[name]}},
        }
        for name, points in outlines.items()
        if points
    ]
    return {"type": "FeatureCollection", "features": features}


KINDS: dict[str, tuple[str, Callable[[Entry, Outlines, Path], dict[str, Any]]]] = {
    "labelme": (".json", _as_labelme),
    "geojson": (".geojson", _as_geojson),
}


def _read(path: Path, entry: Entry) -> Masks:
    text, shape = read_text(path), entry.row.shape
    masks = read_labelme(path, shape, needs_both=True) if '"shapes"' in text else _read_geojson(path, text, shape)
    if masks.disc is None or not masks.disc.any() or masks.shape != entry.row.shape:
        raise ZooError(f"{path} has no outline called 'disc' on a picture of this photograph's size.")
    masks, faults = checked(Masks(masks.disc, np.zeros_like(masks.disc) if masks.cup is None else masks.cup))
    if faults:
        raise ZooError(f"{path}: {faults[0].cause}. Nothing was taken in.")
    return masks


def _read_geojson(path: Path, text: str, shape: tuple[int, int]) -> Masks:
    rings: dict[str | None, list[np.ndarray]] = {"disc": [], "cup": [], None: []}
    try:
        content = json.loads(text)
        for feature in content if isinstance(content, list) else content.get("features", [content]):
            geometry, properties = feature["geometry"], feature.get("properties") or {}
            names = ((properties.get("classification") or {}).get("name"), properties.get("name"))
            name = next(filter(None, (structure_named(name or "") for name in names)), None)
            polygons = {"Polygon": [geometry["coordinates"]], "MultiPolygon": geometry["coordinates"]}.get(
                geometry["type"], []
            )
            rings[name] += [np.array(polygon[0], float)[:, :2] - 0.5 for polygon in polygons]
    except (ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise ZooError(f"{path} is damaged, or neither LabelMe's JSON nor GeoJSON ({error}).") from error
    if rings[None] and not rings["cup"]:
        raise ZooError(
            f"{path} has an outline that is neither 'disc' nor 'cup', and no cup. Classify it, or delete it."
        )
    return Masks(fill(rings["disc"], shape), fill(rings["cup"], shape))
