"""Refusing a setting that would silently have no effect."""

from typing import Any

from lightning import Callback, Trainer

from zoo.core.errors import ZooError


class RequireMethodUsed(Callback):
    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        for kind in pl_module.method.unused:
            raise ZooError(
                f"{pl_module.name} has a {kind} of its own, which --{kind} cannot replace. "
                f"`zoo fit --model {pl_module.name} --help` lists what it lets you set."
            )
