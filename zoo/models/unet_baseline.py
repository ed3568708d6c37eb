"""A baseline from segmentation-models-pytorch."""

from collections import OrderedDict
from typing import Any

import segmentation_models_pytorch as smp
import timm
import torch
from torch import nn

from zoo.core.contract import Contract
from zoo.core.errors import ZooError, suggest
from zoo.models.base import TRANSFORMER_LR_SHARE, ZooModel
from zoo.models.encoders import fitting_options, is_made_for_one_size, smp_network
from zoo.models.parts import Standardise, avoid_slow_bf16, load_encoder, timm_weights

# smp's own widths are made for large pictures; a disc crop holds two smooth shapes.
_UNET_WIDTHS = (128, 64, 32, 16, 16)


class UNetBaseline(ZooModel):
    """A U-Net, or another smp architecture, on a timm encoder.

    Args:
        architecture: Any smp architecture, such as unet, unetplusplus, deeplabv3plus, fpn or segformer.
        encoder: A timm model with its weights' tag: a CNN, a ViT, DINOv2 or Swin.
        transfer_learning: Start from the encoder's ImageNet weights.
        encoder_file: Take those weights from this file, and not from the model hub.
        size: Side of the input in pixels, a multiple of 32.
        span: Side of the crop, in disc diameters.
        lr: Peak learning rate.
        encoder_lr_share: The encoder's share of it. By default all, or a thirtieth for a pretrained transformer.
    """

    epochs = 90

    def __init__(
        self,
        architecture: str = "unet",
        encoder: str = "mobilenetv3_large_100.ra_in1k",
        transfer_learning: bool = True,
        encoder_file: str | None = None,
        size: int = 160,
        span: float = 1.6,
        lr: float = 2e-3,
        encoder_lr_share: float | None = None,
    ) -> None:
        contract = Contract(size=size, span=span)
        architecture = architecture.lower().replace("-", "").replace("+", "plus")
        if architecture not in smp.MODEL_ARCHITECTURES_MAPPING:
            known = suggest(architecture, smp.MODEL_ARCHITECTURES_MAPPING)
            raise ZooError(f"There is no architecture '{architecture}'. {known}")
        if not timm.is_model(encoder):
            raise ZooError(f"timm has no model '{encoder}'. timm.list_models(pretrained=True) lists them.")
        if size % 32:
            raise ZooError(f"unet_baseline needs a size that is a multiple of 32, not {size}.")
        options = {"decoder_channels": _UNET_WIDTHS} if architecture in ("unet", "unetplusplus") else {}
        try:
            body = smp_network(architecture, encoder, size, classes=contract.channels, **options)
            with torch.no_grad():
                shape = body.eval()(torch.ones(1, 3, size, size)).shape
            assert shape[2:] == (size, size), f"its maps are {shape[2]} px wide"
        except Exception as error:  # Each of timm's families has limits and errors of its own.
            raise ZooError(f"{encoder} does not work in {architecture} at {size} px: {error}") from error
        avoid_slow_bf16(body.train().encoder)
        super().__init__(nn.Sequential(OrderedDict(standardise=Standardise(), body=body)), contract, lr)

    @property
    def leaves_parameters_unused(self) -> bool:
        """Found by one pass, since it depends on the encoder too. pspnet, for one, skips its encoder's last stages."""
        training = self.training
        self.eval()  # So that the pass changes no batch statistics.
        logits = self(torch.ones(1, 3, self.contract.size, self.contract.size, device=self.device))
        self.train(training)
        learnt = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return any(gradient is None for gradient in torch.autograd.grad(logits.sum(), learnt, allow_unused=True))

    def starting_weights(self) -> list[str]:
        return [self.hparams["encoder"]] if self.hparams["transfer_learning"] else []

    def load_pretrained_encoder(self) -> None:
        name, file = self.hparams["encoder"], self.hparams["encoder_file"]
        if self.hparams["transfer_learning"]:
            tensors = timm_weights(name, file, **fitting_options(name, self.contract.size))
            load_encoder(self.network.body.encoder.model, tensors, file or name)

    def parameter_groups(self) -> list[dict[str, Any]]:
        is_transformer = self.hparams["transfer_learning"] and is_made_for_one_size(self.hparams["encoder"])
        share = self.hparams["encoder_lr_share"]
        share = (TRANSFORMER_LR_SHARE if is_transformer else 1) if share is None else share
        return super().parameter_groups() if share == 1 else self.slower(self.network.body.encoder.model, share)
