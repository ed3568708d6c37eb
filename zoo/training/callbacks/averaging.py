"""A running average of a model's weights, which is scored and kept in place of the weights themselves."""

from collections.abc import Sequence

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import WeightAveraging
from torch import Tensor

from zoo.core.errors import ZooError
from zoo.data.module import FundusDataModule
from zoo.training.callbacks.ranks import ShareBuffers


class AverageWeights(WeightAveraging):
    """What `--weight_averaging` adds to a Trainer. The average is also the teacher of `--data.unlabelled`.

    Args:
        decay: The share of the average that each step keeps.
    """

    def __init__(self, decay: float = 0.99) -> None:
        if not 0 < decay < 1:
            raise ZooError(f"--weight_averaging is the share that each step keeps, such as 0.99, and not {decay}.")

        def update(averages: Sequence[Tensor], weights: Sequence[Tensor], count: Tensor) -> None:
            # A short memory at first, or a short training would end near its random start.
            kept = min(decay, (1 + int(count)) / (10 + int(count)))
            for average, weight in zip(averages, weights, strict=True):
                # Whole numbers, such as Swin's tables of positions, must stay exact.
                if average.is_floating_point():
                    average.detach().lerp_(weight, 1 - kept)
                else:
                    average.copy_(weight)

        super().__init__(multi_avg_fn=update)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert self._average_model
        self._average_model.to(pl_module.device).eval()  # It was copied before the model reached its device.
        if isinstance(data := trainer.datamodule, FundusDataModule):  # type: ignore[attr-defined]
            data.teacher = self._average_model.module

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._average_model:
            ShareBuffers().on_validation_start(trainer, self._average_model.module)  # type: ignore[arg-type]
