"""Eyes and cameras that our data sets do not have."""

import io

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from torchvision.transforms.v2.functional import pil_to_tensor, to_pil_image

from zoo.augment import StandardAugmentation, chance, change_camera, uniform


class DomainAugmentation(StandardAugmentation):
    """Adds other cup sizes and disc shapes, wide changes of colour and light, low resolution and JPEG."""

    def __init__(self, span: float, cup_warp: float, camera: float) -> None:
        self.disc_radius = 1 / (span * self.reach)
        self.cup_warp, self.camera = cup_warp, camera

    def warp(self, grid: Tensor) -> Tensor:
        """Shrink or swell the middle of the disc while its edge stays, so that no source has a typical cup."""
        grid = grid * uniform(grid, -0.08, 0.08, 1, 1, 2).exp()
        depth = (1 - grid.norm(dim=3, keepdim=True) / self.disc_radius).clamp_(min=0)
        return grid * (depth * uniform(grid, -self.cup_warp, self.cup_warp, 1, 1, 1)).exp_()

    def recolour(self, images: Tensor) -> Tensor:
        lit = images.amax(1, keepdim=True).sign_()
        # Three pictures in ten stay near their own camera, whose fine shades carry most of what marks a cup.
        strength = self.camera * uniform(images, 0, 1, 1, 1, 1) * chance(images, 0.7, 1, 1, 1)
        mixing = torch.eye(3, device=images.device) + uniform(images, -0.25, 0.25, 3, 3) * strength[..., 0]
        images = (mixing @ images.flatten(2)).view_as(images).float()
        shading = F.interpolate(uniform(images, -0.3, 0.3, 1, 4, 4), images.shape[2:], mode="bicubic")
        images.mul_((shading + uniform(images, -0.3, 0.5, 1, 1, 1)).mul_(strength).exp_())
        images.lerp_(images.mean((2, 3), keepdim=True), strength * uniform(images, 0, 0.5, 1, 1, 1))  # haze
        images = change_camera(images.clamp_(0, 1), strength=1.0)
        # JPEG encoding runs on the CPU. One transfer for the whole batch keeps a GPU from waiting for each image.
        if indices := (torch.rand(len(images)) < 0.4 * self.camera).nonzero().flatten().tolist():
            images[indices] = torch.stack(list(map(_degrade, images[indices].cpu()))).to(images.device)
        return images * lit


def _degrade(image: Tensor) -> Tensor:
    """As a camera with fewer pixels would have saved it."""
    side = round(image.shape[-1] * 0.3 ** float(torch.rand(())))
    small = F.interpolate(image[None], side, mode="bilinear", antialias=True).mul_(255).round_().byte()
    to_pil_image(small[0]).save(file := io.BytesIO(), "JPEG", quality=int(torch.randint(50, 100, ())))
    saved = pil_to_tensor(Image.open(file))[None].to(image)
    return F.interpolate(saved.div_(255), image.shape[1:], mode="bilinear")[0]
