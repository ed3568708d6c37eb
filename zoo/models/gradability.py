"""A small network that scores how gradable a disc crop is. Its targets are computed, not graded by people."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.augment import FULL_TURN, StandardAugmentation, chance, coordinates, uniform
from zoo.core.contract import Contract
from zoo.core.errors import ZooError
from zoo.models.base import Batch, ZooModel
from zoo.models.parts import conv_block, soft_dice

_WIDTHS = (16, 32, 48)  # at strides 2, 4 and 8
_DEGRADATION_PROBABILITY = 0.25  # of each kind, independently
_BLUR_RADIUS = 9  # px
_MAX_NOISE = 0.025  # standard deviation
_DARK_OFFSET = 120 / 255  # It makes contrast fall with the exposure.
_BORDERLINE_CONTRAST = 0.037  # It scores 0.5. About 3% of the training photographs have less.


class GradabilityNetwork(nn.Module):
    """Outputs a coarse disc map, and one gradability logit from the features that this map weighs."""

    def __init__(self) -> None:
        super().__init__()
        layers = [conv_block(6, _WIDTHS[0], 3, stride=2), conv_block(_WIDTHS[0], _WIDTHS[1], 3, stride=2)]
        layers += [conv_block(_WIDTHS[1], _WIDTHS[2], 3, stride=2), conv_block(_WIDTHS[2], _WIDTHS[2], 3)]
        self.encoder = nn.Sequential(*layers)
        self.disc_head = nn.Conv2d(_WIDTHS[-1], 1, 7, padding=3)
        self.score_head = nn.Sequential(nn.Linear(2 * _WIDTHS[-1], 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, images: Tensor) -> Tensor:
        # No standardisation: exposure and contrast are what is scored. The high-pass copy brings out the vessels.
        high_pass = images - F.avg_pool2d(images, 5, stride=1, padding=2, count_include_pad=False)
        features = self.encoder(torch.cat([2 * images - 1, (30 * high_pass).tanh()], 1))
        disc = self.disc_head(features)
        attention = disc.detach().sigmoid() + 1e-3
        pooled = [(features * attention).sum((2, 3)) / attention.sum((2, 3)), features.mean((2, 3))]
        disc = F.interpolate(disc, scale_factor=8.0, mode="bilinear")
        return torch.cat([disc, self.score_head(torch.cat(pooled, 1))[..., None, None].expand_as(disc)], 1)


class DegradationAugmentation(StandardAugmentation):
    """Degrades crops at random, measures their gradability target, and then adds the sensor noise that hides it."""

    def recolour(self, images: Tensor) -> Tensor:
        """Apply another white balance, defocus, haze, underexposure, overexposure and a shadow."""
        severities = uniform(images, 0, 1, 5) * chance(images, _DEGRADATION_PROBABILITY, 5)
        defocus, haze, underexposure, overexposure, shadow = severities[..., None, None, None].unbind(1)
        is_lit = images.amax(1, keepdim=True).sign()
        images = _blur_images(images * uniform(images, -0.2, 0.2, 3, 1, 1).exp(), 0.025 * images.shape[-1] * defocus)
        veil = images.sum((2, 3), keepdim=True) / is_lit.sum((2, 3), keepdim=True).clamp(min=1)
        images = images.lerp(veil + uniform(images, 0, 0.25, 1, 1, 1), 0.8 * haze)
        (x, y), angle = coordinates(images), uniform(images, 0, FULL_TURN, 1, 1, 1)
        edge = (4 * (x * angle.cos() + y * angle.sin() + uniform(images, -0.2, 0.4, 1, 1, 1))).sigmoid()
        return (images * (overexposure - 1.8 * underexposure - 2.2 * shadow * edge).exp()).clamp(0, 1) * is_lit

    def apply(self, batch: Batch, size: int) -> Batch:
        batch = super().apply(batch, size)
        images, discs = batch["image"], batch["target"]
        gradability = compute_gradability_target(images, discs).view(-1, 1, 1, 1).expand_as(discs)
        noise = torch.randn_like(images) * _MAX_NOISE * uniform(images, 0, 1, 1, 1, 1).square() * images.sign()
        return batch | {
            "image": (images + noise).clamp(0, 1),
            "target": torch.cat([discs, gradability], 1),
            "labelled": F.pad(batch["labelled"], (0, 1), value=1),
        }


def compute_gradability_target(images: Tensor, discs: Tensor) -> Tensor:
    """Return a value in 0..1 from the contrast of the clearest vessels on each disc, and its saturated fraction.

    Only the clearest vessels count, because their number falls in glaucoma and must not affect the score.
    """
    green = _blur_images(images, torch.full_like(images[:, :1, :1, :1], 0.7))[:, 1:2]
    without_vessels = -F.max_pool2d(-F.max_pool2d(green, 5, 1, 2), 5, 1, 2)  # a morphological closing
    contrast = ((without_vessels - green) / (without_vessels + _DARK_OFFSET) * discs).flatten(1)
    clearest = contrast.topk(max(1, contrast.shape[1] // 100), sorted=False).values.mean(1)
    saturated_fraction = ((green > 0.97) * discs).sum((1, 2, 3)) / discs.sum((1, 2, 3)).clamp(min=1)
    visibility = (3 * (clearest / _BORDERLINE_CONTRAST + 1e-6).log()).sigmoid()
    return visibility * ((0.8 - saturated_fraction) / 0.4).clamp(0, 1)


def _blur_images(images: Tensor, sigma: Tensor) -> Tensor:
    """Apply a Gaussian blur with each image's own `sigma`, in pixels."""
    offsets = torch.arange(-_BLUR_RADIUS, _BLUR_RADIUS + 1, device=images.device)
    kernels = (-0.5 * (offsets / (sigma + 1e-3)).square()).softmax(-1).repeat_interleave(3, 0).to(images.dtype)
    blurred = F.pad(images, [_BLUR_RADIUS] * 4, mode="replicate").flatten(0, 1)[None]
    for kernel in (kernels, kernels.transpose(2, 3)):
        blurred = F.conv2d(blurred, kernel, groups=len(kernels))
    return blurred.view_as(images)


class Gradability(ZooModel):
    """Scores how well the disc can be seen, from 0 to 1, independently of any segmentation model.

    Args:
        size: Side of the input in pixels, a multiple of 8.
        lr: Peak learning rate.
    """

    augmentation = DegradationAugmentation()
    batch_size = 16

    def __init__(self, size: int = 96, lr: float = 3e-3) -> None:
        if size % 8:
            raise ZooError(f"gradability needs a size that is a multiple of 8; got {size}.")
        contract = Contract(size=size, span=1.3, structures=("disc",), attributes=("gradable",))
        super().__init__(GradabilityNetwork(), contract, lr)

    def probabilities(self, images: Tensor) -> Tensor:
        """Average over the mirrored image too, so that left and right eyes are scored alike."""
        return (super().probabilities(images) + super().probabilities(images.flip(3)).flip(3)) / 2

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        logits, target = logits.float(), batch["target"]
        disc_loss = (1 - soft_dice(logits[:, :1], target[:, :1])) * batch["labelled"][:, :1]
        return F.binary_cross_entropy_with_logits(logits[:, 1, 0, 0], target[:, 1, 0, 0]) + 0.2 * disc_loss.mean()
