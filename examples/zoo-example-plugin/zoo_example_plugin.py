"""A model and a data set for fundus-zoo. Copy this folder to start your own."""

from pathlib import Path

import numpy as np
from torch import nn

import zoo


class TinyNet(zoo.ZooModel):
    """Five dilated convolutions.

    Args:
        width: Channels in each layer.
        size: Side of the crop in pixels.
        lr: Peak learning rate.
    """

    epochs = 30

    def __init__(self, width: int = 16, size: int = 64, lr: float = 1e-2) -> None:
        layers: list[nn.Module] = []
        for taken, dilation in ((3, 1), (width, 2), (width, 4), (width, 8), (width, 1)):
            convolution = nn.Conv2d(taken, width, 3, padding=dilation, dilation=dilation, bias=False)
            layers += [convolution, nn.BatchNorm2d(width), nn.ReLU()]
        # From (batch, 3, size, size) RGB in 0..1 to logits for disc and cup of the same size.
        network = nn.Sequential(*layers, nn.Conv2d(width, 2, 1))
        super().__init__(network, zoo.Contract(size=size), lr=lr)


def side_by_side(root: Path) -> zoo.Dataset:
    """Reads a folder in which each NAME.png has a NAME.npz with the boolean arrays `disc` and `cup`."""

    def sample(image: Path) -> zoo.Sample:
        arrays = image.with_suffix(".npz")
        return zoo.Sample(image, lambda agreement: zoo.Masks(**np.load(arrays)), mask_files=(arrays,))

    return zoo.Dataset("example data", train=[sample(image) for image in sorted(root.glob("*.png"))])
