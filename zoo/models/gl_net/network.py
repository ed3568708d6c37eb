"""GL-Net's generator and discriminator. docs/models.md lists where the paper left us to choose."""

import torch
from torch import Tensor, nn

from zoo.models.parts import Standardise, best_layout

CLASSES = 3  # background, rim, cup
_VGG16_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))


class Generator(nn.Module):
    """VGG16 with four poolings, then four transposed convolutions that each join the stage of their size."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.dropout = nn.Dropout(dropout)
        layers: list[nn.Module] = []
        channels = 3
        for width, depth in _VGG16_STAGES:
            for _ in range(depth):
                layers += [nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(inplace=True)]
                channels = width
            layers.append(nn.MaxPool2d(2))
        # Numbered as in timm and torchvision, so that their files load.
        self.encoder = nn.ModuleDict({"features": nn.Sequential(*layers[:-1])})
        self.decoder = nn.ModuleList(
            nn.ConvTranspose2d(taken, given, 4, stride=2, padding=1)
            for taken, given in ((512, 512), (1024, 256), (512, 128), (256, 64))
        )
        self.merge = nn.Conv2d(128, 128, 3, padding=1)
        self.classifier = nn.Conv2d(128, CLASSES, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                nn.init.normal_(layer.weight, std=0.02 if layer.in_channels > 3 else 0.2)

    def forward(self, images: Tensor) -> Tensor:
        x = self.standardise(images)
        skips = []
        layers = list(self.encoder["features"].children())
        for layer in layers:
            if isinstance(layer, nn.MaxPool2d):
                skips.append(x)
            x = layer(x)
            if layer is layers[-1] or layer is layers[-3]:
                x = self.dropout(x)
        for up in self.decoder:
            x = torch.cat([self.dropout(up(x).relu_()), skips.pop()], 1)
        return self.classifier(self.dropout(self.merge(x).relu_()))


class Discriminator(nn.Module):
    """One logit for each pair of image and class map: did the map come from the experts?"""

    def __init__(self, size: int, batch_norm: bool) -> None:
        super().__init__()
        self.standardise = Standardise()
        layers: list[nn.Module] = []
        channels = 3 + CLASSES
        for width in (64, 128, 256, 512, 512, 512):
            # On one pixel only a kernel's middle counts, and in bf16 a CPU leaves the rest's gradient uninitialised.
            kernel = 3 if size > 1 else 1
            layers.append(nn.Conv2d(channels, width, kernel, stride=2, padding=kernel // 2, bias=not batch_norm))
            layers += [nn.BatchNorm2d(width) if batch_norm else nn.Identity(), nn.LeakyReLU(0.2, inplace=True)]
            channels, size = width, (size + 1) // 2
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * size * size, 1))
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor, classes: Tensor) -> Tensor:
        pair = torch.cat([self.standardise(images), classes], 1)
        return self.layers(pair.contiguous(memory_format=best_layout(pair.device)))
