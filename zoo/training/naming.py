"""What a run and its settings are called in W&B. Any free text may be a path or name a patient, and is held back."""

from typing import Any

from zoo.data.module import FundusDataModule
from zoo.files.hashing import key_of
from zoo.runs.config import CHOICES, METHOD, NOT_OF_A_SETTING, flattened, in_short
from zoo.training.completion import completed
from zoo.training.settings import FitSettings

_CHOICES = (
    *("model.view", "model.architecture", "model.encoder", "model.augment", "data.crops", "trainer.precision"),
    *CHOICES,
)
_OF_A_CHOICE = ("name", "mode", "monitor", "interval", "weight_decay")
_LONGEST = 100  # W&B takes 128 characters for a group.
_TOLD_OTHERWISE = ("model.name", "data.root", "data.repeats", "data.unlabelled", "data.metadata")


def _shared_settings(settings: FitSettings) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that may be sent, and the defaults."""
    defaults = flattened(completed(FitSettings(settings.model, data=type(settings.data)("demo"))).as_config())

    def is_safe(key: str, value: Any) -> bool:
        return isinstance(value, bool | int | float | None) or key in _CHOICES or value == defaults.get(key)

    own = flattened(settings.with_absolute_paths().as_config())
    own = {key: value for key, value in own.items() if key.startswith(("model.", "data.", "trainer.", *METHOD))}
    for kind in filter(own.get, CHOICES):
        own[kind] = {
            key: value for key, value in own[kind].items() if key in _OF_A_CHOICE or not isinstance(value, str)
        }
    return {
        key: value for key, value in own.items() if settings.wandb.log_private_data or is_safe(key, value)
    }, defaults


def method_name(settings: FitSettings) -> str:
    """The model, with each setting that is not its default. Folds, seeds and data sets have no part in it."""
    shared, defaults = _shared_settings(settings)
    changed = {key: value for key, value in shared.items() if value != defaults.get(key) and value is not None}
    told = [f"{key.rpartition('.')[2]}={in_short(value)}" for key, value in changed.items() if _is_telling(key)]
    # A class's name is code, and no data.
    told += [in_short(settings.trainer["callbacks"])] if settings.trainer.get("callbacks") else []
    marks = {
        "fine-tuned": settings.finetune,
        "distilled": settings.teacher,
        "with unlabelled": settings.data.unlabelled,
    }
    name = " ".join([str(settings.model), *(mark for mark, holds in marks.items() if holds), *told])
    return name if len(name) <= _LONGEST else f"{name[: _LONGEST - 8]}... {key_of(name)[:4]}"


def _is_telling(key: str) -> bool:
    return key not in (*NOT_OF_A_SETTING, *_TOLD_OTHERWISE, "trainer.callbacks")


def run_name(settings: FitSettings, data: FundusDataModule) -> str:
    parts = [
        f"{method_name(settings)} on {_data_sets(data)}",
        f"fold {settings.data.fold}" if settings.data.fold else "",
        f"seed {settings.seed_everything}" if settings.seed_everything else "",
    ]
    return ", ".join(filter(None, parts))


def shared_config(settings: FitSettings, data: FundusDataModule) -> dict[str, Any]:
    """No key holds a period, which W&B reads as nesting.

    None is named as a section of a config, such as `model`: a sweep has its parameters there, and locks them.
    """
    sections: dict[str, Any] = {}
    for key, value in _shared_settings(settings)[0].items():
        section, _, name = key.rpartition(".")
        (sections.setdefault(section, {}) if section else sections)[name] = value
    return {
        "model_name": settings.model,
        "method": method_name(settings),
        "data_sets": _data_sets(data),
        "fold": settings.data.fold if settings.data.validate else None,
        "seed": settings.seed_everything,
        "settings": sections,
    }


def _data_sets(data: FundusDataModule) -> str:
    return " + ".join(source.shared_name for source in data.selection.training_sources)
