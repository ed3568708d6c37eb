"""Turns the labelled photographs into the many kinds of picture that users hand the locator."""

import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.augment import FULL_TURN, Augmentation, Motion, chance, change_camera, random_mirror, uniform
from zoo.models.locator import effects


class AnyPhotograph(Augmentation):
    """Whole frames, crops of any tightness, retina without its disc, lesions, borders and other cameras.

    Args:
        attributes: Also make the targets for the eye's side, a picture on its side, and unusual colours.
    """

    detail = 2

    def __init__(self, attributes: bool) -> None:
        self.attributes = attributes

    def apply(self, batch: dict[str, Tensor], size: int) -> dict[str, Tensor]:
        images, targets = batch["image"], batch["target"]
        centre, radius = effects.disc_circles(targets)
        motion = _choose_views(images, centre, radius)
        images, targets = effects.hide_discs(*self.move(images, targets, motion, size))
        images = effects.add_lesions(effects.bleach_discs(images, targets), targets)
        visible = effects.field_of_view(images, *effects.disc_circles(targets))
        images = change_camera(effects.expose(effects.add_haze(images * visible)), strength=2.0)
        unusual = chance(images, 0.16)
        images = effects.add_surround(effects.recolour_unusually(images, unusual))
        # A sliver of a disc cannot be measured, so it counts as none.
        targets = targets * visible
        has_disc = effects.disc_circles(targets)[1].square() > 0.3 * (radius * motion.zoom).square()
        targets = targets * has_disc.view(-1, 1, 1, 1)
        paired = _pair_up(images, targets)
        if not self.attributes:
            return batch | {"image": images, "target": targets}
        # Mirroring makes the other eye of it, and so does a half turn.
        across, upright = motion.angle.cos() * motion.mirror[:, 0], motion.angle.cos().abs()
        eye, known = batch["eye"] * across.sign(), has_disc & ~paired
        values = torch.stack([eye > 0, upright < 0.5, unusual], 1)
        labelled = torch.stack(
            [known & (eye != 0) & (upright > 0.85), known & ((upright - 0.6).abs() > 0.25), known], 1
        )
        targets = torch.cat([targets, values[..., None, None].expand(-1, -1, size, size)], 1)
        return batch | {"image": images, "target": targets, "labelled": torch.cat([batch["labelled"], labelled], 1)}


def _choose_views(images: Tensor, centre: Tensor, radius: Tensor) -> Motion:
    kind = uniform(images, 0, 1)
    # A part of what is already a crop would show the inside of its disc, and no retina.
    on_disc, anywhere = (kind < 0.52) & (radius > 0), (kind > 0.8) & (radius < 0.35)

    whole_zoom = uniform(images, -0.6, 0.3).exp()
    whole_centre = uniform(images, -0.2, 0.2, 2)

    # The disc fills from a sixth of the picture to all of it, and lies near the middle or anywhere up to the edge.
    filled = uniform(images, -1.8, 0).exp()
    disc_zoom = (filled / (radius + 1e-3)).clamp(0.3, 5)  # Any closer, and a blur would pass for a disc.
    stray = torch.where(chance(images, 0.3), 1 - 0.6 * filled, 0.15)
    disc_centre = centre + uniform(images, -1, 1, 2) * (stray / disc_zoom)[:, None]

    part_zoom = uniform(images, 0.4, 1.7).exp()
    part_centre = uniform(images, -0.7, 0.7, 2)

    zoom = torch.where(on_disc, disc_zoom, torch.where(anywhere, part_zoom, whole_zoom))
    middle = torch.where(on_disc[:, None], disc_centre, torch.where(anywhere[:, None], part_centre, whole_centre))
    tilt = torch.where(chance(images, 0.05), uniform(images, 0, FULL_TURN), uniform(images, -0.25, 0.25))
    return Motion(zoom, tilt * chance(images, 0.5) + FULL_TURN / 4 * chance(images, 0.2), middle, random_mirror(images))


def _pair_up(images: Tensor, targets: Tensor) -> Tensor:
    """Make the first picture show itself and the second, as a screenshot of both eyes does. Says which that is."""
    size = images.shape[-1]
    for maps in (images, targets):
        both = torch.cat(list(F.avg_pool2d(maps[:2], 2)[[0, -1]]), 2)
        maps[0] = F.pad(both, (0, 0, size // 4, size // 4))
    return torch.arange(len(images), device=images.device) == 0
