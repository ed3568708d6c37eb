"""Each epoch's losses, rates, scores and speed: on the console, in history.csv and for W&B."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from tqdm import tqdm

from zoo.files.tables import write_csv
from zoo.runs.folder import Run


class History(Callback):
    def __init__(self, run: Run, also_to: Callable[[dict[str, float]], None]) -> None:
        self.run, self.also_to = run, also_to
        self.rows: list[dict[str, float]] = []
        self._earlier_seconds = 0.0
        self._validated: int | None = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._started = time.perf_counter()

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._images, self._waiting, self._stepping = 0, 0.0, 0.0
        self._losses: list[torch.Tensor] = []
        hidden = None if trainer.is_global_zero else True  # None hides it where there is no terminal.
        title = f"Epoch {trainer.current_epoch + 1}"
        self._bar = tqdm(desc=title, total=trainer.num_training_batches, leave=False, disable=hidden)
        self._mark = time.perf_counter()

    def _lap(self) -> float:
        before, self._mark = self._mark, time.perf_counter()
        return self._mark - before

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int) -> None:
        self._waiting += self._lap()  # Reading and augmenting the batch.

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self._stepping += self._lap()
        if outputs and "loss" in outputs:  # Lightning has divided it among the accumulated batches.
            self._losses.append(outputs["loss"].detach().float() * trainer.accumulate_grad_batches)
        self._images += len(batch["image"]) * trainer.world_size
        self._bar.update()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._mark = time.perf_counter()
        self._validated = trainer.current_epoch

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.close()
        if not self._images:
            return
        validated = self._validated == trainer.current_epoch
        row: dict[str, float] = {"epoch": trainer.current_epoch + 1, "step": trainer.global_step}
        row |= {k: float(v) for k, v in trainer.callback_metrics.items() if validated or not k.startswith("val/")}
        if "train/loss" not in row and self._losses:  # A model's own training_step need not log it.
            row["train/loss"] = float(trainer.strategy.reduce(torch.stack(self._losses).mean()))
        for number, optimizer in enumerate(trainer.optimizers):
            row[f"train/lr{number + 1 if number else ''}"] = optimizer.param_groups[0]["lr"]
        row["train/images_per_second"] = self._images / (self._waiting + self._stepping)
        row["train/data_wait_share"] = self._waiting / (self._waiting + self._stepping)
        if pl_module.device.type == "cuda":
            row["train/peak_gpu_gb"] = torch.cuda.max_memory_allocated(pl_module.device) / 1e9
        row["train/seconds"] = self._earlier_seconds + time.perf_counter() - self._started
        self.rows.append(row)
        if trainer.is_global_zero:
            with suppress(PermissionError):  # On Windows, a spreadsheet that shows the file locks it.
                write_csv(self.run.history, list({key: None for row in self.rows for key in row}), self.rows)
            self.also_to(row)
            shown = [f"{key} {row[key]:.3f}" for key in ("train/loss", "val/disc_f1", "val/cup_f1") if key in row]
            speed = f"{row['train/images_per_second']:.1f} images/s, {row['train/seconds']:.0f} s"
            of = f"/{trainer.max_epochs}" if (trainer.max_epochs or 0) > 0 else ""
            print(f"Epoch {row['epoch']}{of}", *shown, speed, sep="  ", flush=True)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]
        self._earlier_seconds = self.rows[-1]["train/seconds"] if self.rows else 0.0
