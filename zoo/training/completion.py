"""From the settings that a user gave to all the settings of a run."""

from collections.abc import Collection
from dataclasses import replace

from zoo.core.errors import ZooError
from zoo.core.registry import MODELS
from zoo.models.factory import Trained, model_class
from zoo.runs.config import flattened
from zoo.runs.folder import Run
from zoo.training.schema import Schema
from zoo.training.settings import FitSettings

_DEMO_EPOCHS = 6
_TEACHER_DECAY = 0.99


def completed(settings: FitSettings, start: Trained | None = None) -> FitSettings:
    """With every default filled in. A fine-tune takes them from its starting weights."""
    settings = _with_one_learning_rate(settings)
    if start:
        description = start.description
        if settings.model not in (None, description.model):
            raise ZooError(f"{settings.finetune} holds weights for {description.model}, not for {settings.model}.")
        data = replace(settings.data, agreement=settings.data.agreement or description.provenance.chosen_agreement)
        arguments = description.arguments | settings.arguments
        settings = replace(settings, model=description.model, arguments=arguments, data=data)
    if not settings.model:
        raise ZooError(f"Name a model with --model, or a recipe with --config. Models: {', '.join(MODELS.names())}.")
    config = Schema(settings.model).parse({"the settings": settings.as_config()}, defaults=True)
    trainer = config["trainer"]
    if settings.data.unlabelled and not settings.teacher:  # The average is their teacher.
        config["weight_averaging"] = config["weight_averaging"] or _TEACHER_DECAY
    if "sync_batchnorm" not in settings.trainer:  # It follows from the hardware, which may change on resuming.
        del trainer["sync_batchnorm"]
    if trainer["max_epochs"] is None and trainer["max_steps"] < 0:
        trainer["max_epochs"] = _DEMO_EPOCHS if settings.data.root is None else model_class(str(settings.model)).epochs
    return replace(FitSettings.from_config(config), out=settings.out, resume=settings.resume)


def _with_one_learning_rate(settings: FitSettings) -> FitSettings:
    """`optimizer.lr` is Lightning's name for `model.lr`."""
    if not isinstance(settings.optimizer, dict) or "lr" not in settings.optimizer:
        return settings
    if "lr" in settings.arguments:
        raise ZooError("The learning rate is given twice, as optimizer.lr and as model.lr. Give only model.lr.")
    others = dict(settings.optimizer)
    arguments = settings.arguments | {"lr": others.pop("lr")}
    return replace(settings, arguments=arguments, optimizer=others or None)


def changed_since(run: Run, settings: FitSettings, free: Collection[str]) -> list[str]:
    """The settings that differ from those that a run began with, but for those that start with a `free` name."""
    before, now = flattened(run.read_config()), flattened(settings.with_absolute_paths().as_config())
    return [key for key in before if now.get(key) != before[key] and not key.startswith(tuple(free))]
