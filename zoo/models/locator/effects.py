"""What diseases, cameras, scanners and editors do to a photograph. Each effect strikes a share of a batch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.augment import chance, coordinates, random_box, uniform


def disc_circles(targets: Tensor) -> tuple[Tensor, Tensor]:
    """Each disc's centre and radius, in half sides. An empty mask gives the middle and 0."""
    area = targets.mean((1, 2, 3))
    centre = torch.stack([(targets * axis).mean((1, 2, 3)) for axis in coordinates(targets)], 1)
    return centre / (area[:, None] + 1e-9), (4 * area / torch.pi).sqrt()


def hide_discs(images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Cover some discs with retina or a smear, so that the vessels' course alone is never taken for one."""
    centre, radius = disc_circles(targets)
    hidden = chance(images, 0.12) & (radius > 0) & (radius < 0.22)
    own, centre, radius = images[hidden], centre[hidden], radius[hidden].view(-1, 1, 1, 1)
    cover = (5 - 2.5 * _distance(own, centre) / radius).clamp(0, 1)
    quarter = images.shape[-1] // 4
    elsewhere = torch.where(centre[:, 0].view(-1, 1, 1, 1) > 0, own.roll(quarter, 3), own.roll(-quarter, 3))
    images[hidden] = torch.lerp(own, torch.where(chance(own, 0.5, 1, 1, 1), elsewhere, _blurred(own, quarter)), cover)
    return images, targets * ~hidden.view(-1, 1, 1, 1)


def bleach_discs(images: Tensor, targets: Tensor) -> Tensor:
    """A very pale or overexposed disc, on which the vessels fade."""
    chosen = chance(images, 0.15)
    own = images[chosen]
    images[chosen] = (own * (1 + _blurred(targets[chosen], 4) * uniform(own, 0.2, 1.2, 1, 1, 1))).clamp(max=1)
    return images


def add_lesions(images: Tensor, targets: Tensor) -> Tensor:
    """Yellow or white patches and glare, as large and bright as a disc: ragged or round, some with a cup-like core."""
    chosen = chance(images, 0.35)
    own = images[chosen]
    roughness = 0.5 * chance(own, 0.6, 1, 1, 1)
    grain = F.interpolate(1 + roughness * uniform(own, -1, 1, 1, 20, 20), own.shape[2:], mode="bilinear")
    reach = _distance(own, uniform(own, -0.7, 0.7, 2)) * grain / uniform(own, 0.06, 0.3, 1, 1, 1)
    rim = torch.where(chance(own, 0.4, 1, 1, 1) & (reach > uniform(own, 0.3, 0.7, 1, 1, 1)), 0.5, 1.0)
    patch = ((1 - reach) * uniform(own, 1, 10, 1, 1, 1)).clamp(0, 1) * rim * uniform(own, 0.4, 1, 1, 1, 1)
    colour = 1 - uniform(own, 0, 1, 1, 1, 1) * images.new_tensor([0.0, 0.2, 0.7]).view(1, 3, 1, 1)
    images[chosen] = torch.lerp(own, colour, patch * (1 - targets[chosen]) * (own.amax(1, keepdim=True) > 0.1))
    return images


def field_of_view(images: Tensor, centre: Tensor, radius: Tensor) -> Tensor:
    """True where the picture is kept: all of it, a camera's circle, a cropped box, or a phone's small field."""
    is_small = (chance(images, 0.1) & (radius > 0) & (radius < 0.3)).view(-1, 1, 1, 1)
    small = (radius.view(-1, 1, 1, 1) * uniform(images, 2, 5, 1, 1, 1)).clamp(min=0.3)
    reach = torch.where(is_small, small, uniform(images, 0.9, 1.15, 1, 1, 1))
    off_centre = centre + uniform(images, -0.35, 0.35, 2) * small.view(-1, 1)
    middle = torch.where(is_small.view(-1, 1), off_centre, uniform(images, -0.05, 0.05, 2))
    circle = (_distance(images, middle) < reach) | (chance(images, 0.7, 1, 1, 1) & ~is_small)
    return circle & (random_box(images, 0.6, 1.3) | chance(images, 0.7, 1, 1, 1))


def add_haze(images: Tensor) -> Tensor:
    """A cataract's or a dirty lens's uneven veil, over a blurred retina."""
    chosen = chance(images, 0.25)
    own = images[chosen]
    lit = own.amax(1, keepdim=True) > 0.02
    colour = own.sum((2, 3), keepdim=True) / (lit.sum((2, 3), keepdim=True) + 1)
    unevenness = F.interpolate(uniform(own, -0.3, 0.3, 1, 3, 3), own.shape[2:], mode="bicubic").exp()
    veil = torch.lerp(colour, torch.full_like(colour, 0.7), uniform(own, 0, 0.6, 1, 1, 1)) * unevenness
    blurred = torch.lerp(own, _blurred(own, 3), uniform(own, 0, 1, 1, 1, 1))
    images[chosen] = torch.lerp(blurred, veil, uniform(own, 0.2, 0.7, 1, 1, 1)).clamp(0, 1) * lit
    return images


def expose(images: Tensor) -> Tensor:
    """Our sources are dark. Other cameras expose until the red channel is nearly white, or beyond."""
    red = images[:, 0].sum((1, 2)) / ((images[:, 0] > 0.05).sum((1, 2)) + 1)
    gain = torch.where(chance(images, 0.3), uniform(images, 0.6, 1.3) / red.clamp(min=0.15), 1.0)
    return images.mul_(gain.view(-1, 1, 1, 1)).clamp_(max=1)


def recolour_unusually(images: Tensor, chosen: Tensor) -> Tensor:
    """What is no ordinary colour photograph: red-free, tinted, filtered for contrast, or with its channels swapped."""
    own = images[chosen]
    green = own[:, 1:2].expand_as(own)
    tint = uniform(own, 0, 1, 3, 1, 1) * chance(own, 0.5, 3, 1, 1) * own.new_tensor([0.5, 0, 1]).view(1, 3, 1, 1)
    tint[:, 1] = 1
    background = torch.where(chance(own, 0.5, 1, 1, 1), _blurred(own, 6), _blurred(own, 16))
    filtered = ((own - background) * uniform(own, 2, 6, 1, 1, 1) + 0.5).clamp(0, 1)
    kinds = torch.stack([green, green * tint, filtered, filtered, own.flip(1)])
    images[chosen] = kinds[torch.randint(len(kinds), (len(own),)), torch.arange(len(own))]
    return images


def add_surround(images: Tensor) -> Tensor:
    """An impure black; the light margins of a scan or a screenshot; or, around a phone's lens, a mottled colour."""
    images = images.maximum(uniform(images, 0, 0.09, 3, 1, 1) * chance(images, 0.3, 1, 1, 1))
    chosen = chance(images, 0.14)
    own = images[chosen]
    dark = own.amax(1, keepdim=True) < 0.095
    # Half of them keep the photograph's own black corners.
    dark &= chance(own, 0.5, 1, 1, 1) | ~random_box(own, 0.5, 1.0)
    mottling = F.interpolate(uniform(own, -0.3, 0.3, 3, 5, 5), own.shape[2:], mode="bilinear") * chance(
        own, 0.3, 1, 1, 1
    )
    images[chosen] = torch.where(dark, (uniform(own, 0.2, 1.2, 1, 1, 1) + mottling).clamp(0, 1), own)
    return images


def _distance(images: Tensor, centre: Tensor) -> Tensor:
    x, y = coordinates(images)
    return ((x - centre[:, 0].view(-1, 1, 1, 1)).square() + (y - centre[:, 1].view(-1, 1, 1, 1)).square()).sqrt()


def _blurred(images: Tensor, factor: int) -> Tensor:
    return F.interpolate(F.avg_pool2d(images, factor, ceil_mode=True), images.shape[2:], mode="bilinear")
