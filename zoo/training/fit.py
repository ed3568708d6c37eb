"""`zoo fit`: from settings to a finished run folder."""

import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import yaml
from lightning import Callback, Trainer, seed_everything
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from zoo.core.errors import ZooError, quoted
from zoo.data.module import FundusDataModule
from zoo.datasets.drishti import HOW_TO_GET
from zoo.files.folders import is_unused
from zoo.files.writing import locked, write_text
from zoo.models.base import ZooModel
from zoo.models.factory import Trained, build, probe, read_trained
from zoo.models.method import Method
from zoo.packs.lookup import each_of
from zoo.runs.config import CHOICES
from zoo.runs.folder import Run
from zoo.runs.record import FORMAT, RunRecord
from zoo.training.callbacks.averaging import AverageWeights
from zoo.training.callbacks.checkpoints import Checkpoints
from zoo.training.callbacks.distillation import Distillation
from zoo.training.callbacks.history import History
from zoo.training.callbacks.method import RequireMethodUsed
from zoo.training.callbacks.ranks import SeedEachEpoch
from zoo.training.callbacks.scoring import ScoreCallback
from zoo.training.completion import changed_since, completed
from zoo.training.evaluation import evaluate, restore_split, save_split, typical_unsureness
from zoo.training.hardware import describe_hardware, is_first_process, is_long_gpu_run, make_trainer, quieten_libraries
from zoo.training.naming import method_name, run_name, shared_config
from zoo.training.schema import Schema
from zoo.training.settings import FitSettings
from zoo.training.tracking import Tracker, new_run_id

_DEMO_NOTICE = (
    f"Training on generated demo eyes, not on real ones. Get Drishti-GS at {HOW_TO_GET} and pass --data.root DIR."
)
# Data may move, since its content is checked against the saved split.
_FREE_ON_RESUMING = (
    *("trainer.", "wandb.", "compile"),
    *("data.root", "data.metadata", "data.test_root", "data.test_masks", "data.num_workers"),
)


@dataclass
class FitResult:
    """
    Attributes:
        record: What metrics.json holds. `record.evaluations["val"]` has the scores of the best checkpoint.
        wandb: Where the W&B run is, if there is one.
    """

    run: Run
    record: RunRecord
    has_test_images: bool
    wandb: str | None


def fit(settings: FitSettings) -> FitResult | None:
    """Train a model into a run folder. Of several processes, only the first gets the result."""
    quieten_libraries()
    resumed = Run.open(Path(settings.resume)) if settings.resume else None
    if resumed and not settings.model:
        saved = FitSettings.from_config(resumed.read_config())
        settings = replace(saved, trainer=saved.trainer | settings.trainer, resume=resumed.folder)
    continues = bool(resumed and resumed.last.exists())
    start = read_trained(settings.finetune) if settings.finetune and not continues else None
    settings = completed(settings, start)
    if resumed:
        _check_resumable(resumed, settings)
    if settings.data.root is None and is_first_process():
        print(_DEMO_NOTICE, flush=True)
    run = resumed or Run(Path(settings.out) if settings.out else _free_folder(str(settings.model)))
    seed_everything(settings.seed_everything, workers=True, verbose=False)
    model, data = build(str(settings.model), settings.arguments), FundusDataModule(**vars(settings.data))
    model.train_with(Method(**{kind: getattr(settings, kind) for kind in CHOICES}))
    if settings.augmentation_strength is not None:
        model.augmentation = model.augmentation.at_strength(settings.augmentation_strength)
    teachers = list(map(read_trained, each_of(settings.teacher))) if settings.teacher else []
    distillation = [Distillation(model, [teacher.build() for teacher in teachers], data)] if teachers else []
    with _claimed(run, new=not resumed) if is_first_process() else nullcontext():
        if is_first_process():
            config = {"format": FORMAT.version, **settings.with_absolute_paths().as_config()}
            write_text(run.config, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
            if not resumed:
                sources = [name for weights in (start, *teachers) for name in _sources_of(weights)]
                run.update(id=new_run_id(), model=settings.model, demo=True, sources=sources)
        if start:
            start.load_into(model, may_grow=True)
        if resumed and run.split.exists():
            restore_split(run, data)
        data.prepare(model.contract, model.augmentation, ["train", "val"])
        if not start and not continues:
            model.load_pretrained_encoder()
        return _train(run, model, data, settings, continues, distillation)


def _train(
    run: Run,
    model: ZooModel,
    data: FundusDataModule,
    settings: FitSettings,
    continues: bool,
    callbacks: Sequence[Callback],
) -> FitResult | None:
    tracker, scores = Tracker(settings.wandb), ScoreCallback()
    history, checkpoints = History(run, tracker.log), Checkpoints(run, scores)
    options = Schema().trainer_options(settings.trainer) | {"default_root_dir": run.folder}
    averaging = [] if settings.weight_averaging is None else [AverageWeights(settings.weight_averaging)]
    trainer = make_trainer(
        options,
        model,
        [
            SeedEachEpoch(settings.seed_everything),
            RequireMethodUsed(),
            *callbacks,
            *averaging,
            scores,
            history,
            checkpoints,
        ],
    )
    steps = (
        data.shown_per_epoch() // (settings.data.batch_size or model.batch_size) * (settings.trainer["max_epochs"] or 0)
    )
    if settings.compile is True or (
        settings.compile == "auto" and is_long_gpu_run(trainer, steps // trainer.world_size)
    ):
        model.network.compile()
    try:
        if is_first_process():
            _begin(run, model, data, settings)
            tracker.start(run, shared_config(settings, data))
        trainer.fit(model, datamodule=data, ckpt_path=run.last if continues else None, weights_only=True)
        if trainer.is_global_zero and not history.rows:
            raise ZooError("The --trainer limits left no step to train.")
        # Nothing may touch the weights from here on. Weight averaging, for one, would swap in its own.
        trainer.callbacks = [scores]  # type: ignore[attr-defined]
        _score_best(run, trainer, model, data, tracker)
        if not trainer.is_global_zero:
            return None
        run.update(
            epochs=int(history.rows[-1]["epoch"]),
            best_epoch=checkpoints.best_epoch,
            training_seconds=history.rows[-1]["train/seconds"],
            hardware=describe_hardware(trainer),
            finetuned=bool(settings.finetune),
            finished=True,
        )
    except BaseException as error:
        tracker.finish(failed=True)
        if trainer.interrupted and isinstance(error, SystemExit):  # How Lightning passes on a Ctrl-C.
            raise KeyboardInterrupt from error
        if isinstance(error, MisconfigurationException):
            raise ZooError(f"Lightning refuses these settings: {error}") from error
        raise
    has_test_images = bool(settings.data.test_root) or any(s.dataset.test for s in data.selection.training_sources)
    return FitResult(run, run.read(), has_test_images, tracker.finish())


def _begin(run: Run, model: ZooModel, data: FundusDataModule, settings: FitSettings) -> None:
    if not run.split.exists():
        save_split(run, data)
    record, counts = run.read(), [len(data.samples("train")), len(data.samples("val"))]
    run.update(
        demo=record.demo and data.provenance(model.contract).after(model.provenance).demo,
        sources=list(dict.fromkeys([*record.sources, *(source.name for source in data.selection.training_sources)])),
        title=record.title or run_name(settings, data),
        method=record.method or method_name(settings),
        parameters=model.count_parameters(),
        training_images=counts[0],
        finished=False,
    )
    unlabelled = f", {len(data.selection.unlabelled)} unlabelled" if data.selection.unlabelled else ""
    print(f"{model.name}: {counts[0]} training{unlabelled} and {counts[1]} validation images, into {run.folder}")


def _score_best(run: Run, trainer: Trainer, model: ZooModel, data: FundusDataModule, tracker: Tracker) -> None:
    best = read_trained(run.best) if trainer.is_global_zero else None
    if best:
        best.load_into(model)  # Lightning sends these weights to the other ranks.
    results = evaluate(trainer, model, data, "val", [best] if best else []) if data.settings.validate else None
    if results:
        tracker.log_scores(results.save(run), results)
    if best:
        run.update(typical_unsureness=typical_unsureness(model, data, results.rows if results else []))
        run.update(probe=probe(model))


def _sources_of(start: Trained | None) -> list[str]:
    if not start:
        return []
    return (start.run and start.run.read().sources) or list(start.description.provenance.sources)


def _check_resumable(run: Run, settings: FitSettings) -> None:
    """Flags apply to a resumed run too. Those that would make it another experiment are refused."""
    if settings.out and Path(settings.out).resolve() != run.folder.resolve():
        raise ZooError(f"A resumed run stays in {run.folder}. For a new folder, use --finetune {run.folder}.")
    changed = changed_since(run, settings, _FREE_ON_RESUMING)
    if Method(lr_scheduler=settings.as_config()["lr_scheduler"]).fixes_the_length:
        changed += [
            key for key in changed_since(run, settings, ()) if key in ("trainer.max_epochs", "trainer.max_steps")
        ]
    if changed:
        raise ZooError(
            f"--{changed[0]} cannot change when a run is resumed. To train on from its weights with other settings, "
            f"use --finetune {run.folder}."
        )


def _free_folder(model: str) -> Path:
    return Path("runs") / f"{model}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"


@contextmanager
def _claimed(run: Run, *, new: bool) -> Iterator[None]:
    """Hold a run's folder. A run that fails before its first epoch leaves it as it was, free for the next try."""
    if new and not is_unused(run.folder):
        go_on = f", or go on with it: zoo fit --resume {quoted(run.folder)}" if run.exists() else "."
        raise ZooError(f"{run.folder} is in use, and is never overwritten. Choose another --out{go_on}")
    with locked(run.folder):
        config, progress = None if new else run.config.read_text(encoding="utf-8"), _progress(run)
        try:
            yield
        except KeyboardInterrupt:
            print(f"\nStopped. Go on from the last checkpoint with: zoo fit --resume {quoted(run.folder)}", flush=True)
            raise
        except Exception:
            if _progress(run) != progress:
                raise
            if config is not None:
                write_text(run.config, config)  # Flags that never worked are not kept.
            else:
                for path in (run.config, run.metrics, run.split, run.history):
                    path.unlink(missing_ok=True)
                shutil.rmtree(run.folder / "wandb", ignore_errors=True)
            raise


def _progress(run: Run) -> list[int]:
    """Changes whenever a checkpoint is written."""
    return [path.stat().st_mtime_ns for path in (run.best, run.last) if path.exists()]
