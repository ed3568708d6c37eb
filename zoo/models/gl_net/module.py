"""GL-Net's adversarial training."""

from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.augment import Augmentation
from zoo.core.contract import Contract
from zoo.core.errors import ZooError
from zoo.models.base import Batch, ZooModel, cosine_fall
from zoo.models.gl_net.augmentation import PaperAugmentation
from zoo.models.gl_net.network import Discriminator, Generator
from zoo.models.parts import load_encoder, timm_weights

_ENCODER = "vgg16.tv_in1k"


class GLNet(ZooModel):
    """GL-Net: a VGG16 U-Net trained against a conditional discriminator.

    Args:
        size: Side of the input in pixels, a multiple of 16. The paper has 512.
        view: Train on a crop around the disc, or on the whole frame as the paper's text says.
        span: Side of the crop, in disc diameters.
        gan: Train against the discriminator.
        transfer_learning: Start the encoder from ImageNet's VGG16 weights.
        augment: Use the paper's augmentation.
        encoder_file: Take the VGG16 weights from this file, and not from the model hub.
        l1_weight: Weight of the L1 loss. The adversarial loss has weight 1.
        cross_entropy_weight: Weight of the cross-entropy loss.
        generator_steps: Generator steps to each discriminator step.
        lr: First learning rate.
        final_lr: Last learning rate.
        decay_epochs: Epochs until the last rate is reached. The paper has 400. By default, the whole budget.
        dropout: Share of activations dropped. The paper's 0.8 is the share kept.
        batch_norm: Normalise batches in the discriminator.
    """

    batch_size = 2
    epochs = 30

    def __init__(
        self,
        size: int = 128,
        view: Literal["crop", "frame"] = "crop",
        span: float = 1.6,
        gan: bool = True,
        transfer_learning: bool = True,
        augment: bool = True,
        encoder_file: str | None = None,
        l1_weight: float = 100.0,
        cross_entropy_weight: float = 100.0,
        generator_steps: int = 2,
        lr: float = 1e-4,
        final_lr: float = 1e-6,
        decay_epochs: int | None = None,
        dropout: float = 0.2,
        batch_norm: bool = True,
    ) -> None:
        if size % 16 or generator_steps < 1:
            raise ZooError("gl_net needs a size that is a multiple of 16, and generator_steps of 1 or more.")
        super().__init__(Generator(dropout), Contract(size=size, view=view, span=span), lr)
        self.network.to(memory_format=torch.contiguous_format)  # So that the input's layout decides: see `forward`.
        self.automatic_optimization = False
        self.discriminator = Discriminator(size, batch_norm) if gan else None
        self.augmentation = PaperAugmentation(on_crops=view == "crop") if augment else Augmentation()

    def starting_weights(self) -> list[str]:
        return [_ENCODER] if self.hparams["transfer_learning"] else []

    def load_pretrained_encoder(self) -> None:
        file = self.hparams["encoder_file"]
        if self.hparams["transfer_learning"]:
            load_encoder(self.network.encoder, timm_weights(_ENCODER, file), file or _ENCODER)

    def forward(self, images: Tensor, profile: Tensor | None = None) -> Tensor:
        # In fp32 on a CPU, channels-last more than doubles the time of the weight gradients of VGG's large maps.
        if images.is_cpu and not torch.is_autocast_enabled("cpu"):
            return self.network(images.contiguous())
        return super().forward(images)

    def probabilities(self, images: Tensor) -> Tensor:
        classes = self(images).float().softmax(1)
        return torch.cat([1 - classes[:, :1], classes[:, 2:]], 1)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        optimizers = self.trainer.strategy.optimizers
        with self.toggled_optimizer(optimizers[0]):
            logits = self(batch["image"]).float()
            predicted, reference = logits.softmax(1), _reference_classes(logits, batch)
            losses = {"l1": F.l1_loss(predicted, reference), "cross_entropy": F.cross_entropy(logits, reference)}
            loss: Any = sum(self.hparams[f"{name}_weight"] * value for name, value in losses.items())
            if self.discriminator:
                losses["adversarial"] = F.softplus(-self.discriminator(batch["image"], predicted).float()).mean()
                loss = loss + losses["adversarial"]
            self.manual_backward(loss)
            counted = self.optimizers()
            (counted[0] if isinstance(counted, list) else counted).step()
            optimizers[0].zero_grad()
        if self.discriminator and self.global_step % self.hparams["generator_steps"] == 0:
            with self.toggled_optimizer(optimizers[1]):
                real = self.discriminator(batch["image"], reference).float()
                # The maps of the generator step serve again, which saves a pass through the generator.
                fake = self.discriminator(batch["image"], predicted.detach()).float()
                losses["discriminator"] = F.softplus(-real).mean() + F.softplus(fake).mean()
                self.manual_backward(losses["discriminator"])
                # Past Lightning's wrapper, so that global_step and max_steps count generator steps alone.
                self.trainer.strategy.optimizer_step(optimizers[1], closure=lambda: None)
                optimizers[1].zero_grad()
        self.log_losses(loss=loss, **{f"{name}_loss": value for name, value in losses.items()})
        return loss.detach()

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        """Set the rates from the step count. A schedule without state cannot go wrong on resuming."""
        steps = self.trainer.estimated_stepping_batches
        if self.hparams["decay_epochs"]:
            steps = self.hparams["decay_epochs"] * self.trainer.num_training_batches
        final = self.hparams["final_lr"]
        for optimizer in self.trainer.optimizers:
            optimizer.param_groups[0]["lr"] = final + (self.lr - final) * cosine_fall(self.global_step / steps)

    def configure_optimizers(self) -> Any:
        own = {"lr": self.lr, "betas": (0.5, 0.999), "fused": self.can_fuse_optimizer}
        return [
            self.method.make_optimizer(list(network.parameters()), torch.optim.Adam, **own)
            for network in (self.network, self.discriminator)
            if network
        ]


def _reference_classes(logits: Tensor, batch: Batch) -> Tensor:
    """Background, rim and cup. An unlabelled cup takes the network's own guess, so only the disc is learnt."""
    disc, cup = batch["target"].split(1, 1)
    own_guess = disc * logits.detach()[:, 1:].softmax(1)[:, 1:]
    cup = torch.where(batch["labelled"][:, 1:, None, None] > 0, torch.minimum(cup, disc), own_guess)
    return torch.cat([1 - disc, disc - cup, cup], 1)
