"""Bringing a results folder's table, masks and pictures up to date with its graders' decisions."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from zoo.core.contract import STRUCTURES
from zoo.core.errors import ZooError, name_some
from zoo.core.progress import in_parallel
from zoo.files.hashing import file_hash
from zoo.imaging.decoding import UnreadableError
from zoo.imaging.drawing import as_jpeg, as_mask_png
from zoo.imaging.masks import Masks
from zoo.imaging.metadata import Metadata
from zoo.imaging.photograph import Photograph, read_photograph
from zoo.prediction.flags import Flag
from zoo.prediction.measurements import measure, with_sides
from zoo.prediction.picture import draw_pictures
from zoo.prediction.pipeline import Segmentation
from zoo.references.declaration import Declaration
from zoo.references.folder import MaskFolder
from zoo.references.polygons import masks_of, outlines_of
from zoo.results.decisions import EDITOR, Decision, Decisions
from zoo.results.folder import ResultsFolder
from zoo.results.row import Entry, Row, compute_profile_id


def bring_up_to_date(results: ResultsFolder, *, look_at_masks: bool = True) -> list[str]:
    """Apply what is new, and publish. Returns a line about each mask that has been changed."""
    decisions = Decisions(results.folder)
    notes = take_changed_masks(results, decisions) if look_at_masks else []
    _apply_decisions(results, decisions)  # First, since an undone review makes its eye unreviewed again.
    notes += _apply_profile(results)
    _apply_decisions(results, decisions)  # A rebuilt row gets back the side that a grader has set.
    results.publish()
    return notes


def _apply_decisions(results: ResultsFolder, decisions: Decisions) -> None:
    for entry in list(results.entries.values()):
        if made := decisions.latest.get(entry.id):
            _apply(results, entry, made, decisions.standing(entry.id))


def _apply_profile(results: ResultsFolder) -> list[str]:
    """Rebuild each unreviewed row that has another profile than the active one. An interrupted call can be repeated."""
    profile, manifest = results.profiles.active_profile, results.training.manifest
    if not manifest:
        return []
    profile_id = compute_profile_id(profile)
    outdated = [e for e in results.entries.values() if e.profile_id != profile_id and not e.reviews]

    def rebuild_entry(entry: Entry) -> tuple[Row, dict[str, bytes] | None]:
        if not (maps := results.read_style_maps(entry)):
            return entry.row, None
        pictures = results.pictures(entry)
        row, changed = maps.rebuild_row(entry.row, pictures.get("crop"), manifest, profile)
        return row, {kind: content for kind, content in pictures.items() if kind != "outline"} | changed

    failed = []
    for entry, (row, pictures) in zip(
        outdated, in_parallel(rebuild_entry, outdated, "Applying the profile"), strict=True
    ):
        updated = replace(entry, row=replace(row, profile=profile.name), profile_id=profile_id, applied={})
        if pictures:
            results.add(updated, pictures, _list_file_names(entry))
        elif row.mask:
            failed.append(row.image)
        else:  # It has no outline with any profile.
            results.update(updated)
    advice = "Their files in style_maps/ are missing or damaged. Delete them, and run `zoo predict` again."
    return [f"The profile could not be applied to {name_some(failed)}. {advice}"] if failed else []


def _list_file_names(entry: Entry) -> list[str]:
    return [entry.name, f"{entry.name}{Path(entry.path).suffix}"]


def photograph_of(entry: Entry) -> Photograph:
    """Its photograph, if that is still where it was and still the same."""
    if not entry.is_at_its_path():
        raise UnreadableError(
            entry.row.image, "it has been moved or changed. Run `zoo predict` on its new place, into the same results"
        )
    return read_photograph(Path(entry.path))


def reviewed_row(entry: Entry, decision: Decision) -> Row:
    """The model's row as a decision changes it. The measuring code is the one that measured the model's outline."""
    row = entry.row
    if decision.eye:
        row = _with_side(row, decision.eye)
    if decision.verdict:
        row = replace(
            row, review=decision.verdict, reviewed_by=decision.grader, reviewed_at=decision.at[:19] + decision.at[-6:]
        )
    row = replace(row, model_vertical_cdr=entry.row.measures.get("vertical_cdr"))
    if decision.verdict == "rejected":
        return replace(row, status="rejected", doubtful=None, reason=decision.note, flags=[], measures={})
    if not decision.verdict or not decision.outlines:
        return replace(row, measures=with_sides(row.measures, row.eye))
    measures = measure(masks_of(decision.outlines, row.shape), Metadata(eye=row.eye, pixel_mm=row.pixel_mm))
    if decision.verdict == "accepted" and measures.get("vertical_cdr") == row.model_vertical_cdr:
        measures |= {key: value for key, value in row.measures.items() if key.startswith("vertical_cdr_")}
    status = "no_cup" if "cup" in decision.outlines and "cup_area_px2" not in measures else "ok"
    # A look at the outline settles neither the side nor the pixel size.
    flags = [flag for flag in row.flags if flag in (Flag.EYE_CONFLICT, Flag.PIXEL_SIZE)]
    reasons = ["no cup was outlined"] * (status == "no_cup") + [Flag(flag).in_reason(row.reason) for flag in flags]
    doubtful = "yes" if flags else "no"
    return replace(row, status=status, doubtful=doubtful, reason="; ".join(reasons), flags=flags, measures=measures)


def _with_side(row: Row, eye: str) -> Row:
    """A grader's word ends any conflict about it."""
    row = replace(row, eye=eye, eye_source="review")
    if Flag.EYE_CONFLICT not in row.flags:
        return row
    flags = [flag for flag in row.flags if flag != Flag.EYE_CONFLICT]
    reason = "; ".join(part for part in row.reason.split("; ") if part != Flag.EYE_CONFLICT.in_reason(row.reason))
    return replace(row, flags=flags, reason=reason, doubtful=row.doubtful and ("yes" if reason else "no"))


def _apply(results: ResultsFolder, entry: Entry, made: dict[str, Decision], standing: Decision | None) -> None:
    stamps = {grader: decision.at for grader, decision in made.items()}
    if stamps == entry.applied:
        return
    reviews = {grader: reviewed_row(entry, decision) for grader, decision in made.items() if decision.verdict}
    changed = replace(
        entry, applied=stamps, reviews=reviews, reviewed=reviewed_row(entry, standing) if standing else None
    )
    own_mask = standing.file if standing else None
    if own_mask and not (results.folder / own_mask).is_file():  # It was removed, and is drawn again from its outlines.
        own_mask = None
    pictures = _pictures(results, entry, standing if standing and standing.verdict else None, bool(own_mask))
    results.add(changed, pictures, _list_file_names(entry), own_mask=own_mask)


def _pictures(results: ResultsFolder, entry: Entry, verdict: Decision | None, has_own_mask: bool) -> dict[str, bytes]:
    """Its files as a verdict or else the model has them. The model's mask is also kept apart."""
    pictures = results.pictures(entry)
    mask = pictures.pop("mask", None)
    if mask and not entry.shown.review:
        pictures.setdefault("model_mask", mask)  # Format 1 kept no second one.
    if not verdict and "model_mask" in pictures:
        pictures["mask"] = pictures["model_mask"]
    masks = None if verdict or not entry.shown.review else results.model_masks(entry)
    if verdict and verdict.outlines and verdict.verdict != "rejected":
        masks = masks_of(verdict.outlines, entry.row.shape)
        if not has_own_mask:
            pictures["mask"] = as_mask_png(masks)
    if masks and pictures.get("mask", b"") != mask:
        with suppress(UnreadableError):  # Without its photograph, its earlier pictures stay.
            pixels = photograph_of(entry).in_true_shape()
            crop, drawn, _ = draw_pictures(pixels, Segmentation(masks.resized(pixels.shape)))
            pictures |= {"crop": as_jpeg(crop), "outline": as_jpeg(drawn)}
    return pictures


def _read_changed(path: Path, row: Row) -> Masks:
    folder = MaskFolder(path.parent, [path], declared=Declaration(row.structures or STRUCTURES))
    masks, faults = folder.read_with_faults(next(iter(folder.files)))
    if faults or masks.shape != row.shape:
        raise ZooError(f"{path}: {faults[0].cause if faults else 'its size is no longer that of its photograph'}.")
    return masks


def take_changed_masks(results: ResultsFolder, decisions: Decisions) -> list[str]:
    """Each becomes a correction. Returns a line about each."""
    notes = []
    for entry, path in results.changed_masks():
        known, checksum = decisions.latest.get(entry.id, {}).get(EDITOR), file_hash(path)
        if known and known.file_hash == checksum:
            continue
        try:
            outlines = outlines_of(_read_changed(path, entry.row))
        except ZooError as error:
            notes.append(f"Not taken as a correction: {error}")
            continue
        eye = standing.eye if (standing := decisions.standing(entry.id)) else None
        decisions.add(
            Decision(
                entry=entry.id,
                grader=EDITOR,
                verdict="corrected" if any(outlines.values()) else "rejected",
                eye=eye,
                outlines=outlines,
                file=entry.shown.mask,
                file_hash=checksum,
            )
        )
        notes.append(f"Taken as a correction: {path}.")
    return notes
