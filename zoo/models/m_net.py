"""M-Net (Fu et al., IEEE TMI 2018): a U-Net with side inputs and side outputs, in polar coordinates."""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.core.contract import Contract
from zoo.core.errors import ZooError
from zoo.models.base import Batch, ZooModel
from zoo.models.parts import Standardise, conv_block, double_conv, soft_dice

_WIDTHS = (32, 64, 128, 256, 512)
_SIDE_WEIGHT, _MEAN_WEIGHT = 0.1, 0.6


class Polar(nn.Module):
    """To and from a picture whose rows are radii and whose columns are angles, about the crop's centre."""

    def __init__(self, size: int) -> None:
        super().__init__()
        line = (torch.arange(size) * 2 + 1) / size - 1
        down, across = torch.meshgrid(line, line, indexing="ij")
        radius, angle = (down + 1) / 2, across * math.pi
        there = torch.stack([radius * angle.cos(), radius * angle.sin()], 2)
        back = torch.stack([torch.atan2(down, across) / math.pi, 2 * torch.hypot(down, across) - 1], 2)
        self.there: Tensor
        self.back: Tensor
        self.register_buffer("there", there, persistent=False)
        self.register_buffer("back", back, persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        return _sampled(maps, self.there)

    def undo(self, maps: Tensor) -> Tensor:
        """The corners, which no radius reaches, are zero."""
        return _sampled(maps, self.back) * (self.back[..., 1] <= 1)


def _sampled(maps: Tensor, grid: Tensor) -> Tensor:
    return F.grid_sample(maps, grid.expand(maps.shape[0], -1, -1, -1), padding_mode="border", align_corners=False)


class MNetwork(nn.Module):
    def __init__(self, size: int, outputs: int) -> None:
        super().__init__()
        self.standardise, self.polar = Standardise(), Polar(size)
        self.side_inputs = nn.ModuleList(conv_block(3, width, 3) for width in _WIDTHS[1:-1])
        taken = [3, *(above + own for above, own in pairwise(_WIDTHS[:-1])), _WIDTHS[-2]]
        self.down = nn.ModuleList(map(double_conv, taken, _WIDTHS, strict=True))
        rising = _WIDTHS[-2::-1]
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in rising)
        self.up = nn.ModuleList(double_conv(2 * width, width) for width in rising)
        self.side_outputs = nn.ModuleList(nn.Conv2d(width, outputs, 1) for width in rising)

    def forward(self, images: Tensor) -> Tensor:
        return logit(self.polar.undo(self.sides(images).sigmoid().mean(0)))

    def sides(self, images: Tensor) -> Tensor:
        """The four side outputs' logits, stacked, in polar coordinates."""
        picture = self.polar(self.standardise(images))
        levels = [self.down[0](picture)]
        for number, (side_input, down) in enumerate(zip(self.side_inputs, self.down[1:-1], strict=True), 1):
            joined = [side_input(F.avg_pool2d(picture, 2**number)), F.max_pool2d(levels[-1], 2)]
            levels.append(down(torch.cat(joined, 1)))
        x, sides = self.down[-1](F.max_pool2d(levels[-1], 2)), []
        for enlarge, up, side_output, skip in zip(self.enlarge, self.up, self.side_outputs, levels[::-1], strict=True):
            x = up(torch.cat([enlarge(x), skip], 1))
            sides.append(F.interpolate(side_output(x).float(), picture.shape[2:], mode="bilinear"))
        return torch.stack(sides)


def logit(probabilities: Tensor) -> Tensor:
    bounded = probabilities.clamp(1e-6, 1 - 1e-6)
    return bounded.log() - (1 - bounded).log()


class MNet(ZooModel):
    """M-Net: a multi-scale U-Net on the polar transform of a disc crop, whose outlines are fitted with ellipses.

    Args:
        size: Side of the crop and of its polar picture in pixels, a multiple of 16. The paper has 400.
        span: Side of the crop, in disc diameters.
        lr: Peak learning rate.
    """

    epochs = 150

    def __init__(self, size: int = 128, span: float = 1.6, lr: float = 1e-3) -> None:
        if size % 16:
            raise ZooError(f"m_net needs a size that is a multiple of 16, not {size}.")
        contract = Contract(size=size, span=span, cleanup="ellipse")
        super().__init__(MNetwork(size, contract.channels), contract, lr)

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return ((1 - soft_dice(logits, batch["target"])) * batch["labelled"]).mean()

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        sides, polar = self.network.sides(batch["image"]), batch | {"target": self.network.polar(batch["target"])}
        loss = _MEAN_WEIGHT * self.loss(logit(sides.sigmoid().mean(0)), polar)
        loss = loss + _SIDE_WEIGHT * sum(self.loss(side, polar) for side in sides)
        self.log_losses(loss=loss)
        return loss
