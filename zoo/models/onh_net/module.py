"""Training both branches on sources that label different things."""

from collections.abc import Callable
from typing import Any, Literal

import torch
import torch.nn.functional as F
from timm.models.vision_transformer import checkpoint_filter_fn
from torch import Tensor

from zoo.core.contract import Contract
from zoo.core.errors import ZooError
from zoo.models.base import TRANSFORMER_LR_SHARE, Batch, ZooModel
from zoo.models.onh_net.augmentation import DomainAugmentation
from zoo.models.onh_net.network import CNN, LEVELS, TRANSFORMERS, OnhNetwork, enlarge
from zoo.models.parts import either_way_round, load_encoder, timm_weights


class OnhNet(ZooModel):
    """Outlines the disc and the cup for every grader profile and agreement level, with a transformer and a CNN.

    Args:
        size: Side of the input in pixels, a multiple of 32.
        blocks: How many of DINOv2's twelve blocks to keep. 0 leaves only the CNN.
        span: Side of the crop, in disc diameters.
        cup_warp: How far augmentation shrinks and swells cups, from 0 to 0.9.
        camera: How far augmentation changes colour, light and resolution beyond the standard one, from 0 to 2.
        symmetric: Give a mirrored picture exactly the mirrored outline.
        transfer_learning: Start the encoders from DINOv2's and ImageNet's weights.
        transformer_file: Take DINOv2's weights from this file, and not from the model hub.
        encoder_file: Likewise for the CNN's.
        lr: Peak learning rate. DINOv2's blocks get a thirtieth of it.
        style_maps: Style maps per structure, for grader profiles. 0 pools all graders.
        transformer: The DINOv2 variant.
    """

    batch_size = 8
    epochs = 80

    def __init__(
        self,
        size: int = 192,
        blocks: int = 6,
        span: float = 1.6,
        cup_warp: float = 0.3,
        camera: float = 0.6,
        transfer_learning: bool = True,
        transformer_file: str | None = None,
        encoder_file: str | None = None,
        lr: float = 1.5e-3,
        symmetric: bool = False,
        style_maps: int = 3,
        transformer: Literal["small", "base"] = "small",
    ) -> None:
        if size % 32 or blocks not in (0, *range(2, 13)) or not 0 <= cup_warp <= 0.9 or not 0 <= camera <= 2:
            raise ZooError(
                "onh_net needs a size that is a multiple of 32, 0 or 2 to 12 blocks, a cup_warp from 0 to 0.9 and "
                "a camera from 0 to 2."
            )
        levels = tuple(range(1, LEVELS + 1))
        contract = Contract(size=size, span=span, levels=levels, graders=LEVELS, style_maps=style_maps)
        network = OnhNetwork(size, blocks, TRANSFORMERS[transformer], style_maps)
        super().__init__(network, contract, lr, weight_decay=0.05)
        self.augmentation = DomainAugmentation(span, cup_warp, camera)

    def starting_weights(self) -> list[str]:
        transformers = [TRANSFORMERS[self.hparams["transformer"]]] if self.network.transformer else []
        return [*transformers, CNN] if self.hparams["transfer_learning"] else []

    def load_pretrained_encoder(self) -> None:
        if not self.hparams["transfer_learning"]:
            return
        if self.network.transformer:
            name, file = TRANSFORMERS[self.hparams["transformer"]], self.hparams["transformer_file"]
            encoder = self.network.transformer.encoder
            # timm resamples the patch and position embeddings to our sizes.
            tensors = checkpoint_filter_fn(timm_weights(name, file, "transformer_file"), encoder)
            load_encoder(encoder, tensors, file or name)
        file = self.hparams["encoder_file"]
        load_encoder(self.network.cnn.encoder, timm_weights(CNN, file), file or CNN)

    def probabilities(self, images: Tensor) -> Tensor:
        return self._predict_symmetrically(super().probabilities, images)

    def predict_maps(self, images: Tensor) -> Tensor:
        predict = super().predict_maps  # Without style maps it calls `probabilities`, which is already symmetric.
        return self._predict_symmetrically(predict, images) if self.profiles else predict(images)

    def _predict_symmetrically(self, predict: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        return either_way_round(predict, images)[0] if self.hparams["symmetric"] else predict(images)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        # Each labelled structure counts once, whether it has four opinions or one.
        by_structure = batch["labelled"].unflatten(1, (-1, LEVELS))
        weights = (LEVELS * by_structure / by_structure.sum(2, keepdim=True).clamp(min=1)).flatten(1)
        # At half the side, targets keep their edge as a shade, and the loss of eight maps costs a quarter.
        halved = {"target": F.avg_pool2d(batch["target"], 2), "labelled": weights}
        # A loss for each branch, so that neither leans on the other.
        losses, size = {}, halved["target"].shape[-1]
        for name, maps in self.network.run_branches(batch["image"]).items():
            logits = self.profiles(maps, batch.get("profile"), size) if self.profiles else enlarge(maps, 2)
            losses[f"{name}_loss"] = self.loss(logits, halved)
        loss = torch.stack(list(losses.values())).mean()
        self.log_losses(loss=loss, **losses)
        return loss

    def parameter_groups(self) -> list[dict[str, Any]]:
        if not self.network.transformer:
            return super().parameter_groups()
        return self.slower(self.network.transformer.encoder, TRANSFORMER_LR_SHARE)
