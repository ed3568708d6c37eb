"""Configs: settings of `zoo fit` as YAML."""

from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError
from zoo.files.text import read_yaml

Config = dict[str, Any]
SECTIONS = ("model", "data", "trainer", "wandb")
# How any model is trained. Each is None where the model has its own way.
CHOICES = ("loss", "optimizer", "lr_scheduler")  # each a class's name, with its arguments
METHOD = (*CHOICES, "augmentation_strength", "weight_averaging")
NOT_OF_A_SETTING = (
    *("data.fold", "data.num_workers", "data.test_root", "data.test_masks", "data.test_agreement"),
    *("trainer.accelerator", "trainer.default_root_dir", "trainer.enable_progress_bar"),
)


def read_config(path: Path) -> Config:
    config = read_yaml(path)
    if not isinstance(config, dict):
        raise ZooError(f"{path} holds no settings. `zoo fit --model NAME --print_config` shows their form.")
    return merged({key: value for key, value in config.items() if key != "format"})  # A run's own copy states one.


def merged(*configs: Config) -> Config:
    """Each over the ones before it, setting by setting."""
    result: Config = {}
    for key, value in (item for config in configs for item in config.items()):
        value = {"name": value} if key == "model" and not isinstance(value, dict) else value
        if key in CHOICES:
            result[key] = _chosen(result.get(key), value)
            continue
        joins = key in SECTIONS and isinstance(value or {}, dict) and isinstance(result.get(key, {}), dict)
        result[key] = result.get(key, {}) | (value or {}) if joins else value
    return result


def _chosen(earlier: Config | None, value: Any) -> Config | None:
    """A name alone, or with arguments, also in Lightning's form. Another class drops the earlier arguments."""
    if value is None:
        return None
    given = dict(value) if isinstance(value, dict) else {"name": value}
    if "class_path" in given:
        given = {"name": given["class_path"], **(given.get("init_args") or {})}
    is_other = earlier and "name" in earlier and given.get("name", earlier["name"]) != earlier["name"]
    return given if is_other else (earlier or {}) | given


def in_short(value: Any) -> str:
    """A setting's value for a name: a class without its module, and a path without its folders."""
    if isinstance(value, list):
        return "+".join(map(in_short, value))
    if isinstance(value, dict) and "class_path" in value:
        return str(value["class_path"]).rpartition(".")[2]
    if isinstance(value, dict):
        return ",".join(str(own).rpartition(".")[2] if key == "name" else f"{key}={own}" for key, own in value.items())
    return Path(value).name if isinstance(value, str) else str(value)


def flattened(config: Config) -> Config:
    """Under keys such as `model.lr`."""
    flat: Config = {}
    for key, value in config.items():
        is_section = key in SECTIONS and isinstance(value, dict)
        flat |= {f"{key}.{name}": own for name, own in value.items()} if is_section else {str(key): value}
    return flat


def migrate_model_arguments(model: str | None, arguments: Config) -> Config:
    """Add the arguments that formats 1 and 2 lacked, with the values that describe the networks stored in them."""
    return arguments | {"style_maps": 0} if model == "onh_net" and "style_maps" not in arguments else arguments


def config_from_version_1(config: Config) -> Config:
    """The settings that format 1 spelt another way, or could not choose."""
    data, trainer = config["data"], config["trainer"]
    if data.get("agreement") == 3:  # Its default, for Drishti-GS's official level.
        data["agreement"] = None
    if (trainer.get("check_val_every_n_epoch") or 0) >= 1_000_000:
        trainer["check_val_every_n_epoch"] = None
    if (model := config["model"]).get("name") == "unet_baseline" and "mobilenet" not in model["encoder"]:
        model["encoder_lr_share"] = 1.0  # for a transformer too
    return config
