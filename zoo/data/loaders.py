"""DataLoaders over cache entries."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from torch.utils.data import DataLoader, DistributedSampler, default_collate

from zoo.data.cache import read_entry

# A training entry, and what a batch says about its image beside the entry's arrays.
Shown = tuple[Path, dict[str, Any]]


def training_loader(
    shown: list[Shown], trainer: Trainer, batch_size: int, workers: int | None, first_epoch: int
) -> DataLoader[Any]:
    ranks = trainer.world_size
    # Batches are always full, since batch normalisation fails on a lone image. A tiny set repeats to fill one.
    dataset = _Lazy(_read_shown, shown * -(-batch_size * ranks // len(shown)))
    # The order follows from the seed and the epoch alone, so a resumed run repeats it.
    order: Any = DistributedSampler(dataset, ranks, trainer.global_rank, seed=torch.initial_seed() % 2**31)
    order.set_epoch(first_epoch)  # Workers start reading before Lightning sets it.
    on_gpu = trainer.strategy.root_device.type == "cuda"
    workers = (2 if on_gpu else 0) if workers is None else workers
    return DataLoader(
        dataset,
        batch_size,
        sampler=order,
        drop_last=True,
        num_workers=workers,
        persistent_workers=workers > 0,
        # Linux's default, forkserver, imports __main__ again, so a script without a guard would start a second run.
        multiprocessing_context="fork" if workers > 0 and sys.platform == "linux" else None,
        pin_memory=on_gpu,
        generator=torch.Generator(),
    )


def plain_loader(shown: list[Shown], batch_size: int, finish: Callable[[Any], Any]) -> DataLoader[Any]:
    return DataLoader(_Lazy(_read_shown, shown), batch_size, True, collate_fn=lambda own: finish(default_collate(own)))


def one_at_a_time(read: Callable[[int], Any], count: int) -> DataLoader[Any]:
    return DataLoader(_Lazy(read, range(count)), batch_size=None, generator=torch.Generator())


def _read_shown(shown: Shown) -> dict[str, Any]:
    return {**read_entry(shown[0]), **shown[1]}


class _Lazy(torch.utils.data.Dataset[Any]):
    def __init__(self, read: Callable[[Any], Any], keys: Sequence[Any]) -> None:
        self.read, self.keys = read, keys

    def __getitem__(self, index: int) -> Any:
        return self.read(self.keys[index])

    def __len__(self) -> int:
        return len(self.keys)
