"""`zoo test`: scoring finished weights."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from zoo.core.errors import ZooError
from zoo.core.profiles import OWN_PROFILE
from zoo.core.provenance import Provenance
from zoo.data.module import FundusDataModule
from zoo.files.folders import is_unused
from zoo.files.hashing import key_of
from zoo.files.writing import locked
from zoo.models.average import AveragedModels
from zoo.models.factory import read_trained
from zoo.packs.lookup import Weights, each_of
from zoo.packs.profile_file import read_fitted_images, resolve_profile
from zoo.prediction.averaging import joint_name
from zoo.references.declaration import read_declaration
from zoo.runs.config import Config
from zoo.runs.folder import Run
from zoo.runs.record import Evaluation
from zoo.scoring.scores import ImageScores
from zoo.training.callbacks.scoring import ScoreCallback
from zoo.training.evaluation import evaluate, restore_split
from zoo.training.hardware import is_first_process, make_trainer, quieten_libraries
from zoo.training.schema import Schema
from zoo.training.settings import TestSettings, WandbOptions
from zoo.training.tracking import Tracker


@dataclass
class TestResult:
    """
    Attributes:
        rows: Each image's scores.
        graders: For each image with several graders, one grader's scores against the others.
        saved: The folder that holds the results, and their label there. A pack without `out` has none.
        wandb: Where the W&B run is, if there is one.
    """

    evaluation: Evaluation
    rows: list[ImageScores]
    graders: list[ImageScores]
    saved: tuple[Run, str] | None
    wandb: str | None


def test(settings: TestSettings) -> TestResult | None:
    """Score a run or a pack. Of several processes, only the first gets the result."""
    quieten_libraries()
    named, split, schema = each_of(settings.weights), settings.split, Schema()
    members, weights = list(map(read_trained, named)), Path(named[0])
    is_average = settings.mirror or len(members) > 1
    run = Run(weights) if Run(weights).exists() else None
    stored = run.read_config() if run else {"data": {}, "wandb": {}}
    changes = schema.parse({"the settings": {"data": settings.data, "wandb": settings.wandb}})
    names_data = bool(changes.get("data", {}).keys() & {"root", "test_root"})
    if not run and not names_data:
        raise ZooError(f"Name the data to score {named[0]} on, with --data.root DIR.")
    models = [trained.build() for trained in members]
    model = AveragedModels(models, named, settings.mirror) if is_average else models[0]
    data = FundusDataModule(**_data_settings(stored["data"], changes.get("data", {}), split, model.provenance))
    data.profile = (
        None if settings.profile == OWN_PROFILE else resolve_profile(settings.profile, model.get_profile_set())
    )
    data.selection.fitted_images = read_fitted_images(data.profile) if data.profile else ()
    data.require_like_levels(model.contract, model.provenance, split, named[0])
    if run and split == "val" and not names_data:
        if data.settings.fold != stored["data"]["fold"]:
            raise ZooError(f"{weights} has learnt from that fold. To score it all the same, give --data.root too.")
        restore_split(run, data)
    if split == "val" and not data.settings.validate:
        raise ZooError(f"{weights} was trained on all its images, so it has no validation part.")
    out = Run(Path(settings.out)) if settings.out else None
    if out and not is_unused(out.folder) and (out.exists() or not out.metrics.exists()):
        raise ZooError(f"{out.folder} is not empty. Choose another --out.")

    # A run's folder holds the scores of its own weights alone.
    target = out or (None if is_average else run)
    tracker = Tracker(WandbOptions(**stored["wandb"] | changes.get("wandb", {})))
    with locked(target.folder) if target and is_first_process() else nullcontext():
        data.prepare(model.contract, model.augmentation, [split])
        options = schema.trainer_options(settings.trainer) | {"enable_checkpointing": False}
        trainer = make_trainer(options, model, [ScoreCallback()])
        if not (results := evaluate(trainer, model, data, split, members if is_first_process() else [])):
            return None
        if is_average:
            results.evaluation.weights_sha256 = key_of(results.evaluation.weights_sha256, settings.mirror)
        if out:  # Such a folder may hold the scores of several weights.
            results.evaluation.identity += results.evaluation.weights_sha256[:8]
            results.evaluation.weights = joint_name(list(map(_title, named)), settings.mirror)
        saved = (target, results.save(target)) if target else None
        if saved and not out:
            tracker.start(saved[0])
            tracker.log_scores(saved[1], results)
        return TestResult(results.evaluation, results.rows, results.graders, saved, tracker.finish())


def _title(weights: Weights) -> str:
    return Path(weights).resolve().name if Path(weights).exists() else str(weights)


def _data_settings(stored: Config, changes: Config, split: str, provenance: Provenance) -> Config:
    """A run's own, less those that belong to other images than the ones now named."""
    stored = stored | {"agreement": stored.get("agreement") or provenance.chosen_agreement}
    if split == "test" and "root" in changes:
        changes = {key: value for key, value in changes.items() if key != "root"} | {"test_root": changes["root"]}
    if "root" in changes:
        stored |= {"repeats": None, "validate": True}
    if "test_root" in changes:
        stored |= {"test_masks": None, "test_agreement": None}
    if split == "test" and (masks := (stored | changes).get("test_masks")):  # Like is scored with like.
        level = (stored | changes).get("test_agreement") or read_declaration(Path(masks)).agreement
        stored |= {"agreement": level} if level else {}
    return stored | changes
