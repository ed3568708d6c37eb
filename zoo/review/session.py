"""One grader's work on a results folder. It holds no lock, so a prediction or another grader can go on beside it."""

import sys
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from zoo.core.errors import ZooError
from zoo.imaging.photograph import Photograph
from zoo.prediction.predictor import Predictor
from zoo.references.check import checked
from zoo.references.polygons import Outlines, masks_of, outlines_of
from zoo.results.decisions import EDITOR, Decision, Decisions, grader_name
from zoo.results.folder import ResultsFolder
from zoo.results.report import page, shown_cells
from zoo.results.reviewed import bring_up_to_date, photograph_of, reviewed_row
from zoo.results.row import Entry, Row


class ConflictError(ZooError):
    """Another tab has decided on the same eye."""


class ReviewSession:
    """
    Args:
        load: Opens the weights of an entry. It is called only when the grader points at a disc.
    """

    def __init__(self, folder: Path, grader: str, load: Callable[[Entry], Predictor]) -> None:
        self.folder, self._load = ResultsFolder.require(folder), load
        self.decisions = Decisions(folder)
        # Her files must be the same ones on a disk that ignores case.
        known = (name for made in self.decisions.latest.values() for name in made)
        self.grader = next(
            (name for name in known if name.casefold() == grader_name(grader).casefold()), grader_name(grader)
        )
        if self.grader == EDITOR:
            raise ZooError(f"'{EDITOR}' stands for changed mask files. Choose another --grader.")
        self._lock, self._publishing = threading.RLock(), threading.Lock()
        self._unpublished = threading.Event()
        self.photograph = lru_cache(maxsize=3)(self._read_photograph)
        self._take(ResultsFolder(folder))

    def page(self) -> str:
        with self._lock:
            self.decisions.refresh()
            if not self._publishing.locked() and self._results.is_outdated():  # Another command has written since.
                self._take(ResultsFolder(self.folder))
            rows = list(map(self._row, self._entries.values()))
            return page(rows, {"grader": self.grader, "ids": list(self._entries)})

    def picture(self, path: str) -> Path | None:
        """One of the folder's own pictures. No other file is ever served."""
        file = self.folder / path
        return file if path in self._pictures and file.resolve().is_relative_to(self.folder.resolve()) else None

    def open(self, key: str) -> dict[str, Any]:
        with self._lock:
            self.decisions.refresh()
            entry, decision = self.entry(key), self._decision(key)
            outlines = decision.outlines or self.model_outlines(entry)
        opened = {"cells": shown_cells(self._row(entry)), "at": self._last_saved(key), "aspect": 1, "tone": [0.5] * 3}
        opened["decision"] = {
            "verdict": decision.verdict,
            "note": decision.note,
            "eye": decision.eye,
            "outlines": outlines,
        }
        try:
            photograph = self.photograph(key)
        except ZooError as error:
            return opened | {"problem": str(error), "height": entry.row.shape[0] or 1, "width": entry.row.shape[1] or 1}
        height, width = photograph.pixels.shape[:2]
        return opened | {
            "height": height,
            "width": width,
            "aspect": photograph.pixel_aspect,
            "tone": _tone(photograph, outlines),
        }

    def decide(self, decision: Decision, after: str | None) -> dict[str, Any]:
        """Save a decision that follows the one made at `after`."""
        entry = self.entry(decision.entry)
        if decision.verdict == "rejected" and not decision.note.strip():
            raise ZooError("Say why the photograph is ungradable.")
        if not decision.verdict and decision.outlines == self.model_outlines(entry):
            decision = replace(decision, outlines=None)  # She has not judged them, so other weights may replace them.
        if decision.outlines:
            _require_sound(decision.outlines, entry, is_drawn=decision.verdict == "corrected")
        elif decision.verdict in ("accepted", "corrected"):
            raise ZooError("There is no outline to accept.")
        with self._lock:
            self.decisions.refresh()
            if self._last_saved(entry.id) != after:
                raise ConflictError("This eye was changed in another tab. It is now shown as it was saved there.")
            self.decisions.add(decision)
        self._unpublished.set()
        return {"at": decision.at, "cells": shown_cells(self._row(entry))}

    def outline_at(self, key: str, x: float, y: float) -> Outlines:
        # Other weights, from --weights, cannot use the results' profile.
        is_same = self._predictor.pack.identity.startswith((row := self.entry(key).row).weights_id)
        profile = self._results.profiles.active_profile if is_same else None
        prediction = self._predictor.run(self.photograph(key), row.agreement, disc_at=(x, y), profile=profile)
        if not prediction.masks:
            raise ZooError("The model outlines no disc there. Point at its middle, or reject the photograph.")
        return outlines_of(prediction.masks)

    def publish(self, *, look_at_masks: bool = True) -> None:
        """Write the decisions into the table, the masks and the report."""
        with self._publishing, ResultsFolder.writing(self.folder, self._results) as results:
            notes = bring_up_to_date(results, look_at_masks=look_at_masks)
            with self._lock:
                self._take(results)
                self.decisions.refresh()
            notes += results.about_kept()
        for note in notes:
            print(note, file=sys.stderr)

    def try_to_publish(self, *, look_at_masks: bool = True) -> bool:
        try:
            self.publish(look_at_masks=look_at_masks)
        except (ZooError, OSError) as error:  # A prediction is running, or a spreadsheet holds the table open.
            print(f"Your decisions are saved, but the table is not up to date yet: {error}", file=sys.stderr)
            self._unpublished.set()
            return False
        return True

    def keep_publishing(self) -> None:
        """For a thread of its own. A large folder is published more seldom, so that the page stays quick."""
        pause = 0.3
        while self._unpublished.wait():
            time.sleep(pause)
            self._unpublished.clear()
            start = time.monotonic()
            pause = max(0.3, 10 * (time.monotonic() - start)) if self.try_to_publish(look_at_masks=False) else 30

    @property
    def entries(self) -> list[Entry]:
        return list(self._entries.values())

    def entry(self, key: str) -> Entry:
        if key not in self._entries:
            raise ZooError("This photograph is no longer in the results. Reload the page.")
        return self._entries[key]

    def outlines(self, entry: Entry) -> Outlines | None:
        """As this grader sees them."""
        decision = self._decision(entry.id)
        return None if decision.verdict == "rejected" else decision.outlines or self.model_outlines(entry)

    def model_outlines(self, entry: Entry) -> Outlines | None:
        masks = self._results.model_masks(entry)
        return outlines_of(masks) if masks else None

    def _take(self, results: ResultsFolder) -> None:
        self._results, self._entries = results, {entry.id: entry for entry in results.entries.values()}
        rows = (entry.shown for entry in results.entries.values())
        self._pictures = {path for row in rows for path in (row.outline, row.crop, row.mask)}

    def _decision(self, key: str) -> Decision:
        """Her own, or that of a changed mask file of hers. She never sees another grader's."""
        standing, own = self.decisions.standing(key), self.decisions.latest.get(key, {}).get(self.grader)
        is_file = standing and standing.grader == EDITOR and not self._is_anothers(key)
        return (standing if is_file else own) or Decision(entry=key, grader=self.grader)

    def _is_anothers(self, key: str) -> bool:
        return self.decisions.owner(key) not in (None, self.grader)

    def _last_saved(self, key: str) -> str | None:
        own = self.decisions.latest.get(key, {}).get(self.grader)
        return own.at if own else None

    def _row(self, entry: Entry) -> Row:
        row, shown = entry.row, entry.shown
        if entry.id in self.decisions.latest:
            decision = self._decision(entry.id)
            is_applied = entry.applied.get(decision.grader) == decision.at and decision.grader in entry.reviews
            row = entry.reviews[decision.grader] if is_applied else reviewed_row(entry, decision)
        # The pictures in the folder show the first grader's outlines.
        is_anothers = shown.review and self._is_anothers(entry.id)
        pictures = (
            {"outline": shown.crop, "mask": None} if is_anothers else {"outline": shown.outline, "mask": shown.mask}
        )
        return self._results.with_own_range(replace(row, crop=shown.crop, **pictures))  # type: ignore[arg-type]

    def _read_photograph(self, key: str) -> Photograph:
        return photograph_of(self.entry(key))

    @cached_property
    def _predictor(self) -> Predictor:
        return self._load(self.entries[-1])


def _require_sound(outlines: Outlines, entry: Entry, *, is_drawn: bool) -> None:
    if not all(entry.row.shape):
        raise ZooError("This photograph could not be read, so it can only be rejected.")
    masks = masks_of(outlines, entry.row.shape)
    if not masks.present() or not masks.outer.any():
        raise ZooError("The outline lies outside the photograph.")
    if is_drawn and (faults := checked(masks)[1]):
        raise ZooError(f"This outline cannot be measured: {faults[0].cause}.")


def _tone(photograph: Photograph, outlines: Outlines | None) -> list[float]:
    """The mean colour around the disc, which more contrast turns to mid grey."""
    pixels, points = photograph.pixels, next(filter(None, (outlines or {}).values()), None)
    if points:
        (left, top), (right, bottom) = np.min(points, 0).clip(0).astype(int), np.max(points, 0).astype(int) + 1
        pixels = pixels[top:bottom, left:right]
    return list((pixels[::4, ::4].mean((0, 1)) / 255).tolist()) if pixels.size else [0.5] * 3
