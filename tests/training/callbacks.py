"""Callbacks that tests hand to the real command, to look inside it or to break it."""

import hashlib
import os
import signal
from pathlib import Path

import psutil
import torch
from lightning import Callback


class RecordRank(Callback):
    def on_train_end(self, trainer, pl_module):
        weights = b"".join(tensor.cpu().numpy().tobytes() for tensor in pl_module.state_dict().values())
        Path(f"rank{trainer.global_rank}.txt").write_text(
            f"{hashlib.sha256(weights).hexdigest()} {torch.initial_seed()}"
        )


class KillWhileSaving(Callback):
    """kill -9, halfway through writing the second epoch's last.ckpt. It strikes once."""

    def on_train_epoch_start(self, trainer, pl_module):
        def die(checkpoint, file, save=torch.save):
            if "optimizer_states" not in checkpoint:
                return save(checkpoint, file)
            Path("killed").touch()
            file.write(b"half a checkpoint")
            file.flush()
            return os.kill(os.getpid(), signal.SIGKILL)

        if trainer.current_epoch == 1 and not Path("killed").exists():
            torch.save = die


class PressControlC(Callback):
    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        if (trainer.current_epoch, batch_idx) == (1, 1) and not Path("pressed").exists():
            Path("pressed").touch()
            signal.raise_signal(signal.SIGINT)


class KillWandb(Callback):
    """Kills this run's own W&B service as the second epoch starts."""

    def on_train_epoch_start(self, trainer, pl_module):
        if trainer.current_epoch == 1:
            (service,) = (child for child in psutil.Process().children() if "wandb" in child.name())
            service.kill()


class PoisonSecondEpoch(Callback):
    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        if trainer.current_epoch == 1:
            batch["image"] *= torch.nan
