"""Learning from photographs without outlines: a mean teacher (Tarvainen and Valpola, NeurIPS 2017) outlines them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.data import default_collate

from zoo.augment import Motion
from zoo.data.cache import read_entry

TEACHER_STARTS = 0.25  # of the training. Before that, its outlines are not worth learning.


def append_unlabelled(
    batch: dict[str, Tensor], entries: Sequence[Path], count: int, teacher: Any = None
) -> dict[str, Tensor]:
    """Return `batch` with `count` random unlabelled crops appended, and labelled by `teacher` if one is given."""
    drawn = [read_entry(entries[index]) | {"source": -1, "eye": 0} for index in torch.randint(len(entries), (count,))]
    added = {key: value.to(batch[key].device) for key, value in default_collate(drawn).items()}
    if "profile" in batch:  # the default profile
        added["profile"] = batch["profile"].new_zeros(count, batch["profile"].shape[1])
    if teacher:
        _label_crops(added, teacher)
    return {key: torch.cat([value, added[key]]) for key, value in batch.items()}


def _label_crops(added: dict[str, Tensor], teacher: Any) -> None:
    """The teacher sees each crop without augmentation, so the model learns outlines that are invariant to it."""
    contract, augmentation, images = teacher.contract, teacher.augmentation, added["image"].float() / 255
    seen, _ = augmentation.move(images, images[:, :1], Motion.none(images), contract.size, warped=False)
    with torch.no_grad():
        probabilities = teacher.probabilities(seen)[:, : len(contract.outputs)]
    # Sharpened, since a model that learnt its own doubts would grow ever more doubtful.
    maps = F.interpolate((2 * probabilities.logit(1e-4)).sigmoid(), scale_factor=augmentation.detail, mode="bilinear")
    added["target"] = F.pad(maps, [(images.shape[-1] - maps.shape[-1]) // 2] * 4).mul_(255).round_().byte()
    added["labelled"][:] = torch.tensor([level == contract.main_level for _, level in contract.outputs])
