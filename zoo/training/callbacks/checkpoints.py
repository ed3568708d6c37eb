"""What lets a run be killed at any moment and go on as if it had not been."""

import math
import sys
import time
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from zoo.core.errors import ZooError
from zoo.files.writing import replacing
from zoo.models.factory import read_checkpoint
from zoo.runs.folder import Run
from zoo.training.callbacks.scoring import ScoreCallback

# On a GPU, an epoch of a few dozen images takes less time than writing its checkpoint.
_SECONDS_BETWEEN_SAVES = {"cuda": 30, "mps": 30}
_ONLY_FOR_RESUMING = ("optimizer_states", "lr_schedulers", "callbacks", "current_model_state", "averaging_state")


class WholeCheckpointIO(TorchCheckpointIO):
    """Lightning's own writer goes by way of the temporary folder, and a move between disks can be cut short."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        try:
            with replacing(Path(path), durable=True) as file:
                torch.save(checkpoint, file)
        except (OSError, RuntimeError) as error:  # torch reports a full disk as a RuntimeError.
            raise ZooError(f"Could not write {path}. Is the disk full? The checkpoint before it is kept.") from error

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))


class Checkpoints(Checkpoint):
    """Keeps last.ckpt at the end of epochs, and best.ckpt by the mean validation F1. Both are always finite."""

    def __init__(self, run: Run, scores: ScoreCallback) -> None:
        self.run, self.scores = run, scores
        self.best_f1: float | None = None
        self.best_epoch = 0
        self._loss_sum: Any = 0.0
        self._next_save = -math.inf
        self._saving_best = False

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Without an interval of either kind, only the last epoch is validated, and so none is chosen.
        if trainer.check_val_every_n_epoch is None and trainer.val_check_interval == 1.0:
            trainer.check_val_every_n_epoch = sys.maxsize

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if outputs and "loss" in outputs:
            self._loss_sum = self._loss_sum + outputs["loss"].detach()
        if batch_idx % 50 == 49:  # Not every step: reading a value makes a GPU wait.
            self._stop_unless_finite(trainer, pl_module)
        # Whatever ends the training, its last weights are validated.
        trainer.should_stop |= trainer.global_step == trainer.max_steps
        if trainer.should_stop or (trainer.current_epoch + 1 == trainer.max_epochs and trainer.is_last_batch):
            trainer.check_val_every_n_epoch, trainer.should_stop = 1, True

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        f1s = [mean for key, mean in self.scores.means.items() if key.endswith("_f1")]
        if trainer.state.fn != "fit" or trainer.sanity_checking or not f1s:
            return
        if self.best_f1 is None or sum(f1s) / len(f1s) >= self.best_f1:
            self._stop_unless_finite(trainer, pl_module)
            self.best_f1 = sum(f1s) / len(f1s)
            self._save_best(trainer)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._stop_unless_finite(trainer, pl_module)
        epoch = trainer.current_epoch + 1
        # last.ckpt records which epoch best.ckpt holds, so it never falls behind that.
        if not trainer.strategy.broadcast(
            trainer.should_stop or epoch == self.best_epoch or time.monotonic() >= self._next_save
        ):
            return
        if self.best_f1 is None:  # Nothing has been validated, so the newest is the best there is.
            self._save_best(trainer)
        trainer.save_checkpoint(self.run.last, weights_only=False)
        self._next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES.get(pl_module.device.type, 0)

    def _save_best(self, trainer: Trainer) -> None:
        self.best_epoch = trainer.current_epoch + 1
        # Callbacks have a say only in a full checkpoint. Weight averaging then puts in the weights that were scored.
        self._saving_best = True
        trainer.save_checkpoint(self.run.best, weights_only=False)
        self._saving_best = False

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        for key in _ONLY_FOR_RESUMING if self._saving_best else ():
            checkpoint.pop(key, None)

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        """Count its epoch as over. With `max_steps`, Lightning would go on inside it, and start no callback's epoch."""
        loop = checkpoint["loops"]["fit_loop"]
        for epochs in loop["epoch_progress"].values():
            epochs["completed"] = epochs["processed"]
        batches = loop["epoch_loop.batch_progress"]
        batches |= {"current": dict.fromkeys(batches["current"], 0), "is_last_batch": False}

    def _stop_unless_finite(self, trainer: Trainer, model: LightningModule) -> None:
        total = self._loss_sum + sum(tensor.sum() for tensor in model.state_dict().values())
        self._loss_sum = 0.0
        if not trainer.strategy.reduce_boolean_decision(math.isfinite(total)):
            kept = f"{self.run.last} holds an earlier, good epoch." if self.run.last.exists() else "No epoch was good."
            raise ZooError(
                f"The loss or the weights became NaN or infinite in epoch {trainer.current_epoch + 1}. {kept} "
                "Try a lower --model.lr, or --trainer.precision 32."
            )

    def state_dict(self) -> dict[str, Any]:
        return {"best_f1": self.best_f1, "best_epoch": self.best_epoch}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best_f1, self.best_epoch = state_dict["best_f1"], state_dict["best_epoch"]
