"""Training the patch network on sampled pixels."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.augment import Augmentation, Motion, StandardAugmentation, random_mirror
from zoo.core.contract import Contract
from zoo.core.errors import ZooError
from zoo.models.base import Batch, ZooModel
from zoo.models.patch_cnn.network import POOL, PatchNetwork


class HorizontalFlips(Augmentation):
    def motion(self, images: Tensor) -> Motion:
        motion = Motion.none(images)
        motion.mirror[:, 0] = random_mirror(images)[:, 0]
        return motion


class PatchCNN(ZooModel):
    """Classifies each pixel of a disc crop from the large patch around it, then fits an ellipse.

    Args:
        patch_size: Side of a pixel's patch: an odd number from 11 to 61.
        cup_only: Predict the cup alone, as the paper does.
        size: Side of the crop in pixels.
        span: Side of the crop, in disc diameters.
        dropout: Share of the fully connected layer's activations that are dropped.
        lr: Peak learning rate.
        augment: The paper's horizontal flips, or the standard moves and changes of colour.
    """

    batch_size = 2
    epochs = 30

    def __init__(
        self,
        patch_size: int = 51,
        cup_only: bool = False,
        size: int = 120,
        span: float = 1.6,
        dropout: float = 0.25,
        lr: float = 3e-4,
        augment: Literal["flips", "standard"] = "flips",
    ) -> None:
        if patch_size not in range(11, 62, 2):
            raise ZooError(f"patch_size must be an odd number from 11 to 61, not {patch_size}.")
        structures = ("cup",) if cup_only else ("disc", "cup")
        contract = Contract(size=size, span=span, structures=structures, cleanup="ellipse")
        super().__init__(PatchNetwork(patch_size, contract.channels, dropout), contract, lr)
        self.augmentation = HorizontalFlips() if augment == "flips" else StandardAugmentation()

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return F.binary_cross_entropy_with_logits(logits.float(), batch["target"], batch["labelled"][..., None, None])

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        # Neighbouring patches are nearly the same, so each step takes a new lattice of every fifth pixel.
        top, left = torch.randint(POOL, (2,)).tolist()
        logits = self.network.sample(batch["image"], top, left)
        loss = self.loss(logits, batch | {"target": batch["target"][..., top::POOL, left::POOL]})
        self.log_losses(loss=loss)
        return loss
