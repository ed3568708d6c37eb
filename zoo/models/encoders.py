"""Any timm model as the encoder of an smp network, at any size."""

from typing import Any

import segmentation_models_pytorch as smp
import timm
import torch.nn.functional as F
from segmentation_models_pytorch.encoders._base import EncoderMixin
from torch import Tensor, nn

from zoo.models.parts import conv_block

_PATCH = 16
_WIDTHS = {2: 16, 4: 32, 8: 64, 16: 128, 32: 256}  # by stride


def is_made_for_one_size(encoder: str) -> bool:
    """As transformers are, whose position embeddings or windows must be fitted to ours."""
    return bool(getattr(timm.get_pretrained_cfg(encoder), "fixed_input_size", False))


def fitting_options(encoder: str, size: int) -> dict[str, Any]:
    """What timm needs to build an encoder for this size. It then resamples the starting weights to match."""
    if not is_made_for_one_size(encoder):
        return {}
    # DINOv2's patches of 14 px would not tile a size that halves five times.
    return {"img_size": size} | ({"patch_size": _PATCH} if size % _strides(encoder)[0] else {})


def smp_network(architecture: str, encoder: str, size: int, **options: Any) -> Any:
    """With random weights. Its `encoder.model` is the timm model."""
    fitting = fitting_options(encoder, size)
    if architecture == "dpt" or len(set(_strides(encoder))) > 1:
        # Only None stops smp from downloading weights.
        return smp.create_model(architecture, f"tu-{encoder}", None, **options, **fitting)
    name = f"pyramid of {encoder}"
    smp.encoders.encoders[name] = {"encoder": Pyramid, "params": {"name": encoder, "fitting": fitting}}
    return smp.create_model(architecture, name, None, **options)


def _strides(encoder: str) -> list[int]:
    return list(timm.create_model(encoder, features_only=True).feature_info.reduction())


class Pyramid(nn.Module, EncoderMixin):
    """A plain vision transformer has one scale, and a decoder wants five.

    Four evenly spaced blocks are resized to the coarser ones. The finest is a convolution of the picture itself.
    """

    def __init__(self, name: str, fitting: dict[str, int], depth: int, output_stride: int) -> None:
        super().__init__()
        self._depth, self._output_stride = depth, output_stride
        self._out_channels = [3, *_WIDTHS.values()]
        self.model: Any = timm.create_model(name, **fitting)
        blocks: Any = self.model.feature_info
        self.taps = [(len(blocks) * number - 1) // (depth - 1) for number in range(1, depth)]
        self.model.prune_intermediate_layers(self.taps, prune_norm=True)
        self.stem = conv_block(3, _WIDTHS[2], 3, stride=2)
        widths = zip(self.taps, self._out_channels[2 : depth + 1], strict=True)
        self.necks = nn.ModuleList(conv_block(blocks[tap]["num_chs"], width, 1) for tap, width in widths)

    def make_dilated(self, output_stride: int) -> None:
        """Resizing serves for that too."""

    def forward(self, images: Tensor) -> list[Tensor]:
        tokens = self.model.forward_intermediates(images, indices=self.taps, intermediates_only=True)
        features = [images, self.stem(images)]
        for level, (neck, maps) in enumerate(zip(self.necks, tokens, strict=True), 2):
            side = images.shape[-1] // min(2**level, self._output_stride)
            features.append(F.interpolate(neck(maps), side, mode="bilinear"))
        return features
