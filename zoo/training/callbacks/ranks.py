"""Keeping the processes of one training apart in their random draws, and alike in their weights."""

import random

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer


class SeedEachEpoch(Callback):
    """Random draws follow from the seed, the epoch and the rank: ranks differ, and a resumed run repeats them."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        seed = int(np.random.SeedSequence([self.seed, trainer.current_epoch, trainer.global_rank]).generate_state(1)[0])
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)


class ShareBuffers(Callback):
    """Gives every rank the first one's batch statistics, which are the ones in the checkpoint.

    Without SyncBatchNorm, which needs GPUs, each rank would otherwise score a slightly different model.
    """

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.world_size > 1:
            for buffer in pl_module.buffers():
                torch.distributed.broadcast(buffer, 0)

    on_train_epoch_end = on_validation_start
