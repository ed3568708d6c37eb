"""The augmentation of GL-Net's paper."""

import torch
from torch import Tensor

from zoo.augment import FULL_TURN, Augmentation, Motion, random_mirror, uniform

_SHIFT = 2 * 300 / 2047  # The paper's 300 px, in half sides of a Drishti-GS photograph.
_MEAN_PATCH = 0.8


class PaperAugmentation(Augmentation):
    """One of nothing, a vertical shift, a rotation and a scaling; then a random patch, and flips.

    The paper's distances are made for a whole frame, and would push the disc out of a crop. There they shrink to
    a third, and the patch is drawn around the crop's own size.
    """

    def __init__(self, on_crops: bool) -> None:
        self.share = 1 / 3 if on_crops else 1.0
        self.usual_patch = _MEAN_PATCH if on_crops else 1.0
        self.reach = 1.5 if on_crops else 1.0

    def motion(self, images: Tensor) -> Motion:
        option = torch.randint(4, (len(images),), device=images.device)
        shift = (option == 1) * uniform(images, -_SHIFT, _SHIFT)
        angle = (option == 2) * uniform(images, 0, FULL_TURN)
        scale = torch.where(option == 3, uniform(images, 0.8, 1.5), 1.0)
        patch = uniform(images, 0.6, 1.0)
        centre = uniform(images, -1, 1, 2) * ((1 - patch) / scale)[:, None]
        centre[:, 1] += shift
        zoom = (scale * self.usual_patch / patch) ** self.share
        return Motion(zoom, angle, centre * self.share, random_mirror(images))
