"""Scoring a model on a split, and keeping what came of it."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning import Trainer

from zoo.core.agreement import common_level
from zoo.core.errors import ZooError
from zoo.core.profiles import DEFAULT_PROFILE
from zoo.core.progress import in_parallel
from zoo.core.provenance import MODEL_LABELLED, Provenance
from zoo.data.cached_sample import CachedSample
from zoo.data.crops import crop_rule, read_crops, scoring_entry
from zoo.data.module import FundusDataModule
from zoo.data.selection import seen_by
from zoo.data.sources import Source
from zoo.datasets.generated import DEMO
from zoo.files.hashing import file_hash, key_of
from zoo.imaging.drawing import as_png, draw_sheet
from zoo.models.base import ZooModel
from zoo.models.factory import Trained
from zoo.prediction.pipeline import segment
from zoo.runs.folder import Run
from zoo.runs.record import SPLIT_FORMAT, Evaluation, SavedSplit, ScoredSet, SplitImage
from zoo.scoring.scores import ImageScores
from zoo.scoring.summary import summarise
from zoo.training.callbacks.scoring import Overlay, ScoreCallback
from zoo.training.hardware import describe_hardware

_TYPICAL_IMAGES = 100


@dataclass
class Results:
    """
    Attributes:
        rows: Each image's scores.
        graders: For each image with several graders, one grader's scores against the others.
    """

    evaluation: Evaluation
    rows: list[ImageScores]
    graders: list[ImageScores]
    overlays: dict[int, Overlay]
    outlines: dict[int, bytes]

    def save(self, run: Run) -> str:
        shown = [row for row in self.rows if row.index in self.overlays]
        sheet = draw_sheet([self.overlays[row.index].drawn for row in shown], list(map(_caption, shown)))
        return run.store(self.evaluation, self.rows, self.graders, self.outlines, as_png(sheet))


def evaluate(
    trainer: Trainer, model: ZooModel, data: FundusDataModule, split: str, members: Sequence[Trained]
) -> Results | None:
    """Every rank calls this. The first one gives `members`, the weights that the model holds, and gets the results."""
    (scores,) = (callback for callback in trainer.callbacks if isinstance(callback, ScoreCallback))  # type: ignore[attr-defined]
    (trainer.test if split == "test" else trainer.validate)(model, datamodule=data, verbose=False)
    if not members:
        return None
    rows, crops = scores.rows, data.crop_rule(model.contract)
    samples = [data.samples(split)[row.index] for row in rows]  # type: ignore[arg-type]
    locator = data.selection.locator.provenance if crops == "locator" else Provenance()
    seen, located = seen_by(model.provenance, samples), seen_by(locator, samples)
    graders = []
    for row, is_seen, panel in zip(
        rows, seen, in_parallel(CachedSample.panel, samples, "Comparing graders"), strict=True
    ):
        row.seen_in_training, row.expert_cdrs = is_seen, " ".join(f"{cdr:g}" for cdr in panel.cdrs) if panel else ""
        if panel and panel.scores:
            named: dict[str, Any] = {
                key: getattr(row, key) for key in ("index", "image", "image_hash", "reference_hash", "data", "group")
            }
            named |= panel.scores
            graders.append(ImageScores(**named))
    own_names = [name for trained in members if trained.run for name in trained.run.read().sources]
    sets = [
        ScoredSet(
            name=source.name,
            shared_name=source.shared_name,
            public=source.dataset.public,
            agreement=source.agreement,
            graders=source.graders,
            learnt=source.name in own_names or _has_learnt(model.provenance, source, samples, seen),
            learnt_by_locator=_has_learnt(locator, source, samples, located),
            unlike_official=_unlike_official(source, samples, seen, crops),
            profile=data.get_profile(source, model.get_profile_set()).name,
        )
        for source in sorted({cached.source for cached in samples}, key=lambda source: source.name)
    ]
    agreement, panel_size = common_level((scored.agreement, scored.graders) for scored in sets)
    levels = sorted({cached.reading_level() for cached in samples})
    profiles = [scored.profile for scored in sets if scored.profile != DEFAULT_PROFILE]
    evaluation = Evaluation(
        **vars(summarise(rows)),
        split="test" if split == "test" else "val",
        data=[scored.name for scored in sets],
        sets=sets,
        model=str(model.name),
        trained_on=list(model.provenance.sources),
        agreement=agreement,
        graders=panel_size,
        crops=crops,
        seen_in_training=sum(seen),
        seen_by_locator=sum(located),
        prediction_seconds=statistics.median(scores.seconds),
        hardware=describe_hardware(trainer, with_precision=False),
        identity=key_of(sorted(cached.content_hash for cached in samples), *levels, crops, *profiles),
        weights_sha256="+".join(sorted(file_hash(trained.file) for trained in members)),
        parameters=model.count_parameters(),
        training=members[0].budget() if len(members) == 1 else None,
    )
    return Results(evaluation, rows, graders, scores.overlays, scores.outlines)


def typical_unsureness(model: ZooModel, data: FundusDataModule, validated: Sequence[ImageScores]) -> float | None:
    """The median on the validation images or, without any, on some of the training images."""
    found = [row.unsureness for row in validated]
    if not validated and "cup" in model.contract.structures:
        samples, rule = data.samples("train"), crop_rule("reference", model.contract)
        for cached in samples[:: math.ceil(len(samples) / _TYPICAL_IMAGES)]:
            crops = read_crops(
                scoring_entry(cached, model.contract, "given" if data.settings.crops == "given" else rule)
            )
            result = segment(model.eval().infer, model.contract, *crops, profiles=model.get_profile_set())
            found.append(result.unsureness)
    return statistics.median(own) if (own := list(filter(None, found))) else None


def restore_split(run: Run, data: FundusDataModule) -> None:
    """Give a run the split that it began with, and make sure that its photographs are still the same."""
    saved = SPLIT_FORMAT.read(run.split)
    now = {cached.image_hash: str(cached.sample.image) for cached in data.selection.pool}
    if run.read().demo:  # Demo eyes are drawn anew on each machine, and another Pillow packs them into other bytes.
        drawn = {c.sample.image.name: c.image_hash for c in data.selection.pool if c.source.dataset.name == DEMO}
        for member in (*saved.train, *saved.val):
            member.hash = drawn.get(Path(member.image).name, member.hash)
    before = {member.hash: member.image for member in (*saved.train, *saved.val)}
    if changed := [Path((now | before)[key]).name for key in now.keys() ^ before.keys()]:
        raise ZooError(
            f"The images are no longer those of {run.split}; {min(changed)}, for one, differs. Restore the data, or "
            f"start a new run from these weights with --finetune {run.folder}."
        )
    data.selection.saved_val = {member.hash for member in saved.val}


def save_split(run: Run, data: FundusDataModule) -> None:
    sides = (data.samples("train"), data.samples("val"))
    listed = ([SplitImage(str(cached.sample.image.absolute()), cached.image_hash) for cached in side] for side in sides)
    SPLIT_FORMAT.write(run.split, SavedSplit(*listed))


def _has_learnt(provenance: Provenance, source: Source, samples: Sequence[CachedSample], seen: Sequence[bool]) -> bool:
    names = {source.dataset.name, source.root.options.get("name")}
    names |= {f"{name}{MODEL_LABELLED}" for name in names}
    return bool(names & provenance.sources.keys()) or any(
        s and c.source is source for c, s in zip(samples, seen, strict=True)
    )


def _unlike_official(source: Source, samples: Sequence[CachedSample], seen: Sequence[bool], crops: str) -> list[str]:
    own = [(cached, is_seen) for cached, is_seen in zip(samples, seen, strict=True) if cached.source is source]
    is_official = source.is_official_test and len(own) == len(source.dataset.test)
    marks = {
        f"images {key_of(sorted(cached.content_hash for cached, _ in own))[:4]}": not is_official,
        f"agreement {source.agreement}": source.agreement != source.official_agreement,
        f"{crops} crops": crops in ("reference", "given"),
        "seen in training": any(is_seen for _, is_seen in own),
    }
    return [mark for mark, holds in marks.items() if holds]


def _caption(row: ImageScores) -> str:
    scores = (f"{key} {row[key]:.3f}" for key in ("disc_f1", "cup_f1") if row[key] is not None)
    return f"#{row.index} {row.image}\n{'  '.join(scores)}"
