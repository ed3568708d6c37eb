"""Pieces that several networks share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
from torch import Tensor, nn

from zoo.core.errors import ZooError


class Standardise(nn.Module):
    """Gives each colour channel of each image zero mean and unit variance, which removes much of a camera's look.

    Black padding and borders stay out of the statistics and become zero.
    """

    def forward(self, images: Tensor) -> Tensor:
        lit = (images.amax(1, keepdim=True) > 0.02).to(images.dtype)
        share = lit.mean((2, 3), keepdim=True) + 1e-6
        centred = (images - (images * lit).mean((2, 3), keepdim=True) / share) * lit
        return centred * (centred.square().mean((2, 3), keepdim=True) / share + 1e-4).rsqrt()


def best_layout(device: torch.device) -> torch.memory_format:
    """Channels-last is faster on CPUs and CUDA. On Apple's MPS, BatchNorm's gradients are reported wrong with it."""
    return torch.channels_last if device.type in ("cpu", "cuda") else torch.contiguous_format


def either_way_round(predict: Callable[[Tensor], Tensor], images: Tensor) -> tuple[Tensor, Tensor]:
    """Maps that a mirror only mirrors, at the cost of one pass; and which of the images were mirrored for it.

    The network always sees the brighter half on the same side. So a left and a right eye are treated alike.
    """
    green, side = images[:, 1], images.shape[-1]
    middle = green[:, side // 4 : -side // 4, side // 4 : -side // 4]
    mirrored = ((middle - middle.flip(2))[..., : side // 4].sum((1, 2)) > 0).view(-1, 1, 1, 1)
    maps = predict(torch.where(mirrored, images.flip(3), images))
    return torch.where(mirrored, maps.flip(3), maps), mirrored


class _Fp32OnCpuConv2d(nn.Conv2d):
    """Takes over another convolution's shape and parameters."""

    def __init__(self, layer: nn.Conv2d) -> None:
        shape = (
            "in_channels",
            "out_channels",
            "kernel_size",
            "stride",
            "padding",
            "dilation",
            "groups",
            "padding_mode",
        )
        super().__init__(**{name: getattr(layer, name) for name in shape}, device="meta")
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, x: Tensor) -> Tensor:
        if not (x.is_cpu and torch.is_autocast_enabled("cpu")):
            return super().forward(x)
        with torch.autocast("cpu", enabled=False):
            return super().forward(x.float()).to(x.dtype)


def avoid_slow_bf16(encoder: nn.Module) -> None:
    """A CPU has no quick bf16 gradient of a wide or strided depthwise convolution: fp32 is three times as fast."""
    for name, layer in list(encoder.named_modules()):
        if type(layer) is nn.Conv2d and layer.groups > 1 and (layer.stride[0] > 1 or layer.kernel_size[0] > 3):
            encoder.set_submodule(name, _Fp32OnCpuConv2d(layer))


def conv_block(taken: int, given: int, kernel: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(taken, given, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(given), nn.ReLU())


def double_conv(taken: int, given: int) -> nn.Module:
    return nn.Sequential(conv_block(taken, given, 3), conv_block(given, given, 3))


def soft_dice(logits: Tensor, target: Tensor) -> Tensor:
    """For each image and map, in 0..1."""
    predicted = logits.float().sigmoid()
    return (2 * (predicted * target).sum((2, 3)) + 1) / ((predicted + target).sum((2, 3)) + 1)


def timm_weights(
    name: str, file: str | None = None, option: str = "encoder_file", **fitting: Any
) -> Mapping[str, Tensor]:
    """The tensors of a timm model, from the model hub or from a user's file. `fitting` resamples them to our sizes."""
    import timm

    if file and not Path(file).is_file():
        raise ZooError(f"There is no file {file} with encoder weights.")
    try:
        if file and not fitting:
            return dict(timm.models.load_state_dict(file, weights_only=True))
        if not file:
            _require_reachable(timm.get_pretrained_cfg(name).hf_hub_id)
        with torch.random.fork_rng(devices=[]):
            origin = {"file": file} if file else None
            return dict(timm.create_model(name, pretrained=True, pretrained_cfg_overlay=origin, **fitting).state_dict())
    except Exception as error:
        if file:
            raise ZooError(f"{file} is not a PyTorch or safetensors file of {name}.") from error
        raise ZooError(
            f"Could not fetch the encoder's starting weights, timm/{name} ({type(error).__name__}). Connect to the "
            f"internet once, or download model.safetensors from https://huggingface.co/timm/{name} elsewhere and "
            f"pass it as --model.{option}. To start from random weights, pass --model.transfer_learning false."
        ) from error


def _require_reachable(repository: str | None) -> None:
    """One try, where the download itself would go on trying for nearly a minute."""
    if repository and not huggingface_hub.try_to_load_from_cache(repository, "model.safetensors"):
        huggingface_hub.get_session().head(huggingface_hub.hf_hub_url(repository, "model.safetensors"), timeout=10)


def load_encoder(encoder: nn.Module, tensors: Mapping[str, Tensor], origin: str) -> None:
    """Fill every parameter of an encoder. Tensors to spare, such as a classifier's, are passed over."""
    # timm's feature extractors flatten "stages.0" to "stages_0", and smp keeps them under "model.".
    offered = {key.replace(".", "_"): tensor for key, tensor in tensors.items()}
    parameters = dict(encoder.named_parameters())
    with torch.no_grad():
        for key, own in encoder.state_dict().items():
            tensor = offered.get(key.removeprefix("model.").replace(".", "_"))
            if tensor is not None and tensor.shape == own.shape:
                own.copy_(tensor)
            elif key in parameters:
                raise ZooError(f"{origin} does not fit this encoder: it has no {key} of shape {tuple(own.shape)}.")
