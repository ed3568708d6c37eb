"""Augmentation of whole batches on the training device, with separate random draws for each image."""

import copy
import math
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.core.errors import ZooError

FULL_TURN = 2 * math.pi


@dataclass
class Motion:
    """How each image of a batch moves. Lengths are in half sides of the network's input."""

    zoom: Tensor
    angle: Tensor
    centre: Tensor  # the (x, y) that lands in the middle
    mirror: Tensor  # 1 or -1, for x and y

    @classmethod
    def none(cls, like: Tensor) -> Motion:
        count = len(like)
        return cls(like.new_ones(count), like.new_zeros(count), like.new_zeros(count, 2), like.new_ones(count, 2))

    def scaled(self, strength: float) -> Motion:
        return Motion(self.zoom**strength, self.angle * strength, self.centre * strength, self.mirror)


class Augmentation:
    """Leaves images as they are. Subclasses override `motion`, `warp` and `recolour`.

    Attributes:
        reach: Side of the cached crop, in sides of the network's window. Moves draw on this margin.
        detail: The cached crop's resolution, relative to the network's. Zooms draw on it.
        padding: Least share of crops that lose their surroundings to black, as a tight crop's do.
        strength: Scales the moves, the warp and the change of colour. 0 leaves images as they are.
    """

    reach = 1.0
    detail = 1
    padding = 0.0
    strength = 1.0

    def at_strength(self, strength: float) -> Self:
        if not 0 <= strength <= 2:
            raise ZooError(f"--augmentation_strength goes from 0 to 2, and not to {strength}.")
        if (type(self).apply, type(self).__call__) != (Augmentation.apply, Augmentation.__call__):
            raise ZooError("This model augments in a way of its own, which --augmentation_strength cannot scale.")
        changed = copy.copy(self)
        changed.strength, changed.padding = strength, self.padding * strength
        return changed

    def cached_size(self, size: int) -> int:
        # The same margin on both sides, so that an image that does not move is not resampled.
        return self.detail * (size + 2 * round(size * (self.reach - 1) / 2))

    def apply(self, batch: dict[str, Tensor], size: int) -> dict[str, Tensor]:
        """A batch of cached crops, as the model gets it."""
        images, targets = self(batch["image"], batch["target"], size)
        return batch | {"image": images, "target": targets}

    def __call__(self, images: Tensor, targets: Tensor, size: int) -> tuple[Tensor, Tensor]:
        if self.strength == 1:
            images, targets = self.move(images, targets, self.motion(images), size)
            return self.recolour(images), targets
        motion = self.motion(images).scaled(self.strength) if self.strength else Motion.none(images)
        images, targets = self.move(images, targets, motion, size)
        return images.lerp(self.recolour(images.clone()), self.strength).clamp_(0, 1), targets

    def motion(self, images: Tensor) -> Motion:
        return Motion.none(images)

    def recolour(self, images: Tensor) -> Tensor:
        return images

    def warp(self, grid: Tensor) -> Tensor:
        """Bend the (batch, size, size, 2) places, in -1..1 of the cached crop, that the pixels are taken from."""
        return grid

    def move(
        self, images: Tensor, targets: Tensor, motion: Motion, size: int, *, warped: bool = True
    ) -> tuple[Tensor, Tensor]:
        cos, sin = motion.angle.cos(), motion.angle.sin()
        rotation = torch.stack([cos, -sin, sin, cos], 1).view(-1, 2, 2)
        linear = rotation * motion.mirror[:, None] / motion.zoom[:, None, None]
        theta = torch.cat([linear, motion.centre[..., None]], 2) * (self.detail * size / self.cached_size(size))
        grid = F.affine_grid(theta, [len(images), 1, size, size], align_corners=False)
        grid = grid.lerp(self.warp(grid), self.strength) if warped else grid
        return F.grid_sample(images, grid, align_corners=False), F.grid_sample(targets, grid, align_corners=False)


class StandardAugmentation(Augmentation):
    """The default: what differs between eyes, cameras and crops."""

    reach = 1.5
    padding = 0.2

    def motion(self, images: Tensor) -> Motion:
        zoom = uniform(images, -0.2, 0.2).exp()
        return Motion(zoom, uniform(images, -0.5, 0.5), uniform(images, -0.12, 0.12, 2), random_mirror(images))

    def recolour(self, images: Tensor) -> Tensor:
        return change_camera(images, strength=1.0)


def uniform(like: Tensor, low: float, high: float, *shape: int) -> Tensor:
    """One draw, or one array of draws, for each image."""
    return torch.rand(len(like), *shape, device=like.device) * (high - low) + low


def chance(like: Tensor, probability: float, *shape: int) -> Tensor:
    return uniform(like, 0, 1, *shape) < probability


def random_mirror(like: Tensor) -> Tensor:
    return torch.where(chance(like, 0.5, 2), -1.0, 1.0)


def coordinates(images: Tensor) -> tuple[Tensor, Tensor]:
    """Pixel centres' x and y in -1..1, shaped to broadcast over a batch."""
    size = images.shape[-1]
    line = (torch.arange(size, device=images.device) * 2 + 1) / size - 1
    return line.view(1, 1, 1, -1), line.view(1, 1, -1, 1)


def random_box(images: Tensor, low: float, high: float) -> Tensor:
    """True inside a rectangle whose four sides each lie between `low` and `high` from the middle."""
    x, y = coordinates(images)
    left, right, top, bottom = uniform(images, low, high, 4, 1, 1).split(1, 1)
    return ((x > -left) & (x < right)) & ((y > -top) & (y < bottom))


def hide_surroundings(images: Tensor, allowed: Tensor, share: float, disc_radius: float) -> Tensor:
    """Turn a share of the allowed crops black from a little beyond the disc, as a tight crop's padding is."""
    spared = ~(allowed & chance(images, share)).view(-1, 1, 1, 1)
    return images * (spared | random_box(images, 1.15 * disc_radius, 2 * disc_radius))


def change_camera(images: Tensor, strength: float) -> Tensor:
    """Random focus, saturation, white balance, exposure, lighting, gamma and noise. Black stays black."""

    def factor(spread: float, channels: int = 1) -> Tensor:
        return uniform(images, -spread * strength, spread * strength, channels, 1, 1).exp()

    lit = images.amax(1, keepdim=True).sign_()
    # One copy, then all in place: on a CPU, each new tensor costs as much as the arithmetic.
    images = _blur(images).lerp_(images, uniform(images, 0, 1.5, 1, 1, 1))
    images.lerp_(images.mean(1, keepdim=True), 1 - factor(0.25))
    x, y = coordinates(images)
    images.mul_(factor(0.12, 3) * factor(0.2) * factor(0.15) ** x).mul_(factor(0.15) ** y)
    images.clamp_(1e-4, 1).log_().mul_(factor(0.3)).exp_()
    images.add_((torch.rand_like(lit) - 0.5) * uniform(images, 0, 0.02 * strength, 1, 1, 1))
    return images.clamp_(0, 1).mul_(lit)


def _blur(images: Tensor) -> Tensor:
    """A 3x3 binomial filter, as sums of shifted copies."""
    padded = F.pad(images, (1, 1, 1, 1), mode="replicate")
    across = (padded[..., :-2] + padded[..., 2:]).add_(padded[..., 1:-1], alpha=2)
    return (across[..., :-2, :] + across[..., 2:, :]).add_(across[..., 1:-1, :], alpha=2).div_(16)
