"""Every setting's name, type, default and help, taken from the signatures of the classes that they are for."""

import argparse
import difflib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import yaml
from lightning import Trainer
from lightning.pytorch.cli import LightningArgumentParser

from zoo.core.errors import ZooError
from zoo.data.settings import DataSettings
from zoo.models.factory import model_class
from zoo.runs.config import Config, flattened
from zoo.training.hardware import TRAINER_DEFAULTS
from zoo.training.settings import WandbOptions

_CHOICE_EXAMPLES = {
    "loss": "One of smp's, as in --loss FocalLoss --loss.gamma 1, or a sum such as DiceLoss+FocalLoss.",
    "optimizer": "One of torch.optim, as in --optimizer SGD --optimizer.momentum 0.9 --optimizer.weight_decay 1e-4.",
    "lr_scheduler": "One of torch.optim.lr_scheduler, as in --lr_scheduler StepLR --lr_scheduler.step_size 10.",
}


class Schema:
    """The settings of `zoo fit` for one model or, without a model, those of `zoo test`."""

    def __init__(self, model: str | None = None) -> None:
        parser = self._parser = LightningArgumentParser(prog=f"zoo {'fit' if model else 'test'}", exit_on_error=False)
        parser.add_argument("--config", action="config", help="A YAML file of settings, or a recipe in `zoo list`.")
        parser.add_lightning_class_args(Trainer, "trainer")
        parser.set_defaults({f"trainer.{key}": value for key, value in TRAINER_DEFAULTS.items()})
        parser.add_class_arguments(DataSettings, "data", instantiate=False)
        parser.add_class_arguments(WandbOptions, "wandb", instantiate=False)
        parser.add_argument("--seed_everything", type=int, default=0, help="Seeds the weights and the augmentation.")
        if model:
            parser.add_class_arguments(model_class(model), "model", instantiate=False, fail_untyped=False)
            parser.add_argument("--model.name", type=str, default=model, help="The same as --model NAME.")
            parser.add_argument("--out", type=str | None, help="The new run folder. By default, a dated one in runs/.")
            parser.add_argument("--finetune", type=str | None, help="Start from this run's or pack's weights.")
            parser.add_argument(
                "--teacher",
                type=str | list[str] | None,
                help="Distil this run or pack, or a list of them, into the model.",
            )
            for kind, example in _CHOICE_EXAMPLES.items():
                parser.add_argument(f"--{kind}", type=dict[str, Any] | None, metavar="NAME", help=example)
            parser.add_argument(
                "--augmentation_strength", type=float | None, help="From 0, for none, to 2. The model's own is 1."
            )
            parser.add_argument(
                "--weight_averaging",
                type=float | None,
                help="Score and keep a running average of the weights. Each step keeps this share of it, as 0.99.",
            )
            parser.add_argument(
                "--compile",
                type=bool | Literal["auto"],
                default=False,
                help="Use torch.compile. auto: in long GPU runs.",
            )

    def parse(self, configs: Mapping[str, Config], flags: Sequence[str] = (), *, defaults: bool = False) -> Config:
        """The checked and typed settings that configs, by where each came from, and then flags give."""
        known = set(self._parser.get_defaults().keys(branches=True)) - {"config"} | {"help"}
        for origin, config in configs.items():
            _check_names(flattened(config), known, f"{origin} has")
        _check_names((flag[2:].split("=")[0] for flag in flags if flag.startswith("--")), known, "There is")
        # Configs go first, wherever they stood: a later one would silently override a flag.
        texts = [f"--config={json.dumps(config, default=str, ensure_ascii=False)}" for config in configs.values()]
        try:
            parsed = self._parser.parse_args([*texts, *flags], defaults=defaults)
            return dict(yaml.safe_load(self._parser.dump(parsed, skip_unset=False, skip_validation=True)) or {})
        except (argparse.ArgumentError, TypeError) as error:
            raise ZooError(f"Bad setting in {' or '.join([*configs, 'the flags'])}: {error}") from error

    def trainer_options(self, trainer: Mapping[str, Any]) -> dict[str, Any]:
        """All the Trainer's arguments, with callbacks and the like as objects."""
        checked = self.parse({"the trainer's settings": {"trainer": dict(trainer)}})
        try:
            made = self._parser.instantiate(self._parser.parse_object(checked), instantiate_groups=False)
        except (TypeError, ValueError) as error:
            raise ZooError(f"Lightning refuses these --trainer options: {error}") from error
        # Lightning's default for it cannot say "decide for me".
        return dict(made.trainer.items()) | {"sync_batchnorm": trainer.get("sync_batchnorm")}


def _check_names(names: Iterable[str], known: set[str], where: str) -> None:
    for name in names:
        if name.endswith("weight_decay") and name not in known:
            raise ZooError(f"{where} no setting '{name}'. Did you mean 'optimizer.weight_decay'?")
        # Deeper names, such as a callback's arguments, are the parser's to check.
        if ".".join(name.rstrip("+").split(".")[:2]) not in known:
            containing = [key for key in sorted(known) if name.rpartition(".")[2] in key]
            nearest = difflib.get_close_matches(name, known, n=1, cutoff=0.8) or containing[:3]
            hint = f"Did you mean {' or '.join(map(repr, nearest))}?" if nearest else "--help lists them."
            raise ZooError(f"{where} no setting '{name}'. {hint}")
