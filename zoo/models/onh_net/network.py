"""Two small networks whose logits are averaged. They err in different ways, so together they beat either."""

from itertools import pairwise

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.core.contract import STRUCTURES
from zoo.models.parts import Standardise, avoid_slow_bf16, best_layout, conv_block, double_conv

TRANSFORMERS = {"small": "vit_small_patch14_dinov2.lvd142m", "base": "vit_base_patch14_dinov2.lvd142m"}
CNN = "mobilenetv3_large_100.ra_in1k"
LEVELS = 4  # It predicts what one, two, three and all of a panel of four would mark.
_PATCH = 16  # DINOv2's own 14 would not halve down to the detail path's maps.
_LOGIT_SCALE = 4  # It lets a short training reach confident logits.
_CNN_WIDTHS = (128, 96, 64, 32)


class OnhNetwork(nn.Module):
    def __init__(self, size: int, blocks: int, transformer: str, style_maps: int) -> None:
        super().__init__()
        self.style_maps = style_maps
        out_channels = len(STRUCTURES) * (1 + style_maps if style_maps else LEVELS)
        self.standardise = Standardise()
        self.transformer = TransformerBranch(transformer, size, blocks, out_channels) if blocks else None
        self.cnn = CnnBranch(out_channels)

    def forward(self, images: Tensor) -> Tensor:
        """Return base and style maps at a quarter of the input size or, without style maps, each level's logits."""
        maps = torch.stack(list(self.run_branches(images).values())).mean(0)
        return maps if self.style_maps else enlarge(maps, 4)

    def run_branches(self, images: Tensor) -> dict[str, Tensor]:
        """Return each branch's maps, at a quarter of the input size."""
        x = self.standardise(images).contiguous(memory_format=best_layout(images.device))
        convert = _scale_base_maps if self.style_maps else _nested
        branches = {"transformer": self.transformer, "cnn": self.cnn}
        return {name: convert(branch(x).float()) for name, branch in branches.items() if branch}


class TransformerBranch(nn.Module):
    """The first blocks of DINOv2 for what is where, and two convolutions of the picture for the exact edge."""

    def __init__(self, name: str, size: int, blocks: int, out_channels: int) -> None:
        super().__init__()
        self.encoder = timm.create_model(name, depth=blocks, img_size=size, patch_size=_PATCH, drop_path_rate=0.1)
        for block in self.encoder.blocks:
            block.attn.fused_attn = size > 192  # With fewer tokens, the fused kernel is a third slower on a CPU.
        self.taps = [(blocks - 1) // 2, blocks - 1]
        self.context = conv_block(len(self.taps) * self.encoder.embed_dim, 96, 1)
        self.detail = nn.Sequential(conv_block(3, 16, 3, stride=2), conv_block(16, 32, 3, stride=2))
        self.eighth = conv_block(96 + 32, 64, 3)
        self.quarter = double_conv(64 + 32, 32)
        self.head = nn.Conv2d(32, out_channels, 1)

    def forward(self, images: Tensor) -> Tensor:
        tokens = self.encoder.forward_intermediates(images, self.taps, norm=True, intermediates_only=True)
        detail = self.detail(images)
        x = self.context(torch.cat(tokens, 1).contiguous(memory_format=best_layout(images.device)))
        x = self.eighth(torch.cat([enlarge(x, 2), F.avg_pool2d(detail, 2)], 1))
        return self.head(self.quarter(torch.cat([enlarge(x, 2), detail], 1)))


class CnnBranch(nn.Module):
    """A U-Net on MobileNetV3-Large."""

    def __init__(self, out_channels: int) -> None:
        super().__init__()
        self.encoder = timm.create_model(CNN, features_only=True, out_indices=(1, 2, 3, 4))
        avoid_slow_bf16(self.encoder)
        deepest, *skips = self.encoder.feature_info.channels()[::-1]
        self.context = conv_block(deepest, _CNN_WIDTHS[0], 1)
        self.decoder = nn.ModuleList(
            double_conv(taken + skip, given) for (taken, given), skip in zip(pairwise(_CNN_WIDTHS), skips, strict=True)
        )
        self.head = nn.Conv2d(_CNN_WIDTHS[-1], out_channels, 1)

    def forward(self, images: Tensor) -> Tensor:
        deepest, *skips = self.encoder(images)[::-1]
        x = self.context(deepest)
        for stage, skip in zip(self.decoder, skips, strict=True):
            x = stage(torch.cat([enlarge(x, 2), skip], 1))
        return self.head(x)


def enlarge(maps: Tensor, factor: int) -> Tensor:
    return F.interpolate(maps, scale_factor=float(factor), mode="bilinear")


def _scale_base_maps(maps: Tensor) -> Tensor:
    by_structure = maps.unflatten(1, (len(STRUCTURES), -1))
    return torch.cat([_LOGIT_SCALE * by_structure[:, :, :1], by_structure[:, :, 1:]], 2).flatten(1, 2)


def _nested(maps: Tensor) -> Tensor:
    """Each structure's official level, and positive steps from it to the others.

    So the regions always nest, and a data set with one opinion moves all four without closing the gaps.
    """
    levels = []
    for structure in maps.chunk(len(STRUCTURES), 1):
        three = _LOGIT_SCALE * structure[:, :1]
        # Steps keep within a factor e of 3. One that could reach zero would get there early, and never come back.
        to_one, to_two, to_four = (3 * (structure[:, 1:] / 4).tanh().exp()).chunk(3, 1)
        levels += [three + to_two + to_one, three + to_two, three, three - to_four]
    return torch.cat(levels, 1)
