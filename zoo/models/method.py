"""A loss, an optimizer or a schedule by its name in smp or torch, in place of a model's own."""

import inspect
import pkgutil
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from lightning import Trainer
from torch import Tensor
from torch.optim import Optimizer

from zoo.core.errors import ZooError, suggest

Choice = dict[str, Any]  # a class's `name`, and its arguments
_HOMES = {
    "loss": ("segmentation_models_pytorch.losses", "torch.nn"),
    "optimizer": ("torch.optim",),
    "lr_scheduler": ("torch.optim.lr_scheduler",),
}
# Disc and cup are each a yes or a no, given as logits. The other losses would run, and teach nothing or nonsense.
_FITTING_LOSS = re.compile(r"(Dice|Jaccard|Tversky|Focal|Lovasz|(Soft)?BCEWithLogits)Loss")
_LENGTHS = ("T_max", "total_iters", "total_steps")


@dataclass
class Method:
    """What a run was told to train with. None leaves a model its own way.

    Attributes:
        used: Those that the model has taken up. One that writes its own step may never ask.
    """

    loss: Choice | None = None
    optimizer: Choice | None = None
    lr_scheduler: Choice | None = None
    used: set[str] = field(default_factory=set)

    @property
    def unused(self) -> list[str]:
        return [kind for kind in _HOMES if getattr(self, kind) and kind not in self.used]

    @property
    def fixes_the_length(self) -> bool:
        """Whether its schedule is laid out for the training's length, and keeps that in its checkpoints."""
        name, _ = _split(self.lr_scheduler)
        return bool(name and _accepted(_class_named("lr_scheduler", name), dict.fromkeys(_LENGTHS)))

    def make_loss(self) -> Callable[[Tensor, Mapping[str, Tensor]], Tensor]:
        """The sum of the named losses, each taken over one output's labelled maps at a time."""
        name, given = _split(self.loss)
        classes = [_class_named("loss", part.strip()) for part in name.split("+")]
        with _blaming("loss"):
            # Each takes those that it knows. What none knows goes to all, to be refused.
            unknown = given.keys() - {key for own in classes for key in _accepted(own, given)}
            losses = [
                own(**_accepted(own, {"mode": "binary"} | given) | {key: given[key] for key in unknown})
                for own in classes
            ]

        def loss(logits: Tensor, batch: Mapping[str, Tensor]) -> Tensor:
            self.used.add("loss")
            total = logits.float().sum() * 0
            for output, weights in enumerate(batch["labelled"].T):
                if (known := weights > 0).any():
                    maps = [own[known, output : output + 1].float().contiguous() for own in (logits, batch["target"])]
                    with _blaming("loss"):
                        total = total + weights.mean() * sum(own.to(logits.device)(*maps) for own in losses)
            return total / logits.shape[1]

        return loss

    def make_optimizer(self, parameters: Any, own: type[Optimizer], **own_options: Any) -> Optimizer:
        """Another optimizer than the model's own keeps only its rate. Even weight decay differs between them."""
        self.used.add("optimizer")
        name, given = _split(self.optimizer)
        chosen = _class_named("optimizer", name) if name else own
        kept: Choice = {"lr": own_options["lr"]} if "lr" in own_options else {}
        with _blaming("optimizer"):
            return chosen(parameters, **(own_options if chosen is own else _accepted(chosen, kept)) | given)

    def make_schedule(self, optimizer: Optimizer, trainer: Trainer) -> dict[str, Any]:
        """As Lightning takes it. A schedule that needs the training's length is told it."""
        self.used.add("lr_scheduler")
        name, given = _split(self.lr_scheduler)
        chosen, steps = _class_named("lr_scheduler", name), int(trainer.estimated_stepping_batches)
        interval = given.pop("interval", "step" if name in ("OneCycleLR", "CyclicLR") else "epoch")
        epochs = -(-steps * trainer.accumulate_grad_batches // trainer.num_training_batches)
        length, monitor = steps if interval == "step" else int(epochs), given.pop("monitor", "val/cup_f1")
        known: Choice = dict.fromkeys(_LENGTHS, length)
        known |= {"max_lr": [group["lr"] for group in optimizer.param_groups]}
        known |= {"mode": "max"} if name == "ReduceLROnPlateau" and monitor.endswith("f1") else {}
        with _blaming("lr_scheduler"):
            schedule = chosen(optimizer, **_accepted(chosen, known) | given)
        watched = {"monitor": monitor} if isinstance(schedule, torch.optim.lr_scheduler.ReduceLROnPlateau) else {}
        return {"scheduler": schedule, "interval": interval, **watched}


def _split(choice: Choice | None) -> tuple[str, Choice]:
    arguments = {key: _as_number(value) for key, value in (choice or {}).items()}
    return str(arguments.pop("name", "")), arguments


def _as_number(value: Any) -> Any:
    """YAML reads 1e-4 as text."""
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


def _class_named(kind: str, name: str) -> Any:
    if "." in name and name.rpartition(".")[0] not in _HOMES[kind]:
        with _blaming(kind):
            return pkgutil.resolve_name(name)
    offered = {
        own: found
        for home in reversed(_HOMES[kind])
        for own, found in inspect.getmembers(pkgutil.resolve_name(home), inspect.isclass)
        if (_FITTING_LOSS.fullmatch(own) if kind == "loss" else not own.startswith("_"))
    }
    if (name := name.rpartition(".")[2]) not in offered:
        raise ZooError(f"--{kind} cannot be '{name}'. {suggest(name, offered)}")
    return offered[name]


def _accepted(chosen: Any, arguments: Mapping[str, Any]) -> Choice:
    return {key: value for key, value in arguments.items() if key in inspect.signature(chosen).parameters}


@contextmanager
def _blaming(kind: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, AssertionError, ImportError, AttributeError, RuntimeError) as error:
        raise ZooError(f"--{kind} does not work with these settings: {error}") from error
