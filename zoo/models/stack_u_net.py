"""Stack-U-Net (Sevastopolsky et al. 2018): a cascade of light U-Nets."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.core.contract import Contract
from zoo.core.errors import ZooError
from zoo.models.base import Batch, ZooModel
from zoo.models.parts import Standardise, double_conv, soft_dice

_WIDTHS = (32, 64, 64, 64, 64)


class LightUNet(nn.Module):
    """Sevastopolsky's U-Net of 2017, up to its last feature maps."""

    def __init__(self, taken: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(double_conv(*widths) for widths in pairwise((taken, *_WIDTHS)))
        self.up = nn.ModuleList(double_conv(below + own, own) for below, own in pairwise(_WIDTHS[::-1]))

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.down[0](x)]
        for down in self.down[1:]:
            levels.append(down(F.max_pool2d(levels[-1], 2)))
        x = levels.pop()
        for up in self.up:
            x = up(torch.cat([F.interpolate(x, scale_factor=2.0), levels.pop()], 1))
        return x


class Cascade(nn.Module):
    def __init__(self, blocks: int, outputs: int) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.first = LightUNet(3)
        self.refiners = nn.ModuleList(LightUNet(_WIDTHS[0] + 3) for _ in range(blocks - 1))
        self.head = nn.Conv2d(_WIDTHS[0], outputs, 1)

    def forward(self, images: Tensor) -> Tensor:
        picture = self.standardise(images)
        maps = self.first(picture)
        for refine in self.refiners:
            maps = maps + refine(torch.cat([maps, picture.to(maps.dtype)], 1))
        return self.head(maps)


class StackUNet(ZooModel):
    """Stack-U-Net: each light U-Net refines the maps of the one before it, and sees the picture again.

    Args:
        blocks: How many U-Nets. One is Sevastopolsky's model of 2017.
        size: Side of the input in pixels, a multiple of 16.
        span: Side of the crop, in disc diameters.
        lr: Peak learning rate.
    """

    epochs = 150

    def __init__(self, blocks: int = 3, size: int = 96, span: float = 1.6, lr: float = 2e-3) -> None:
        if size % 16 or blocks < 1:
            raise ZooError("stack_u_net needs a size that is a multiple of 16, and one block or more.")
        contract = Contract(size=size, span=span)
        super().__init__(Cascade(blocks, contract.channels), contract, lr)

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return -(soft_dice(logits, batch["target"]).log() * batch["labelled"]).mean()
