"""The patch paper's network, and three ways to run it that give the same logits."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.models.parts import best_layout

POOL = 5
_SRGB_TO_XYZ = ((0.412453, 0.357580, 0.180423), (0.212671, 0.715160, 0.072169), (0.019334, 0.119193, 0.950227))


def rgb_to_lab(images: Tensor) -> Tensor:
    """sRGB in 0..1 to CIELAB, under D65."""
    linear = torch.where(images > 0.04045, ((images + 0.055) / 1.055) ** 2.4, images / 12.92)
    red, green, blue = linear.unbind(1)
    ratios = [(r * red + g * green + b * blue) / (r + g + b) for r, g, b in _SRGB_TO_XYZ]
    x, y, z = (torch.where(t > 0.008856, t.clamp(min=0.008856) ** (1 / 3), 7.787 * t + 16 / 116) for t in ratios)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], 1)


def equalise(images: Tensor) -> Tensor:
    """The paper's formula 1 on Lab, less the channel's mean.

    The formula leaves only +-1 around a mean of up to 100, where bf16 has two or three steps. So it is centred,
    and computed in fp32 from operations that autocast leaves alone.
    """
    lab = rgb_to_lab(images.float())
    centred = lab - lab.mean((2, 3), keepdim=True)
    extent = torch.where(centred > 0, centred.amax((2, 3), keepdim=True), -centred.amin((2, 3), keepdim=True))
    return centred / extent.clamp(min=0.01)


class PatchNetwork(nn.Module):
    """5x5x64, 3x3x128, a 5x5 max-pool, 5x5x256, 128, and a logit for each output.

    Below 31 px a patch leaves fewer than five cells after the pool, and the last kernel shrinks to their number.
    """

    def __init__(self, patch_size: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.patch_size = patch_size
        cells = (patch_size - 6) // POOL
        kernel = min(5, cells)
        self.stem = nn.Sequential(nn.Conv2d(3, 64, 5), nn.ReLU(True), nn.Conv2d(64, 128, 3), nn.ReLU(True))
        self.head = nn.Sequential(
            nn.Conv2d(128, 256, kernel),
            nn.ReLU(True),
            nn.Conv2d(256, 128, cells - kernel + 1),  # On one patch, this is the fully connected layer.
            nn.ReLU(True),
            nn.Dropout(dropout),
            nn.Conv2d(128, outputs, 1),
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")

    def prepare(self, images: Tensor) -> Tensor:
        """Equalise, and pad with the mean colour so that every pixel has a whole patch."""
        return F.pad(equalise(images), (self.patch_size // 2,) * 4).contiguous(memory_format=best_layout(images.device))

    def classify(self, patches: Tensor) -> Tensor:
        """The network as the paper draws it. On more than a patch, it gives the logits of every fifth pixel."""
        return self.head(F.max_pool2d(self.stem(patches), POOL))

    def sample(self, images: Tensor, top: int, left: int) -> Tensor:
        """The logits at `[top::5, left::5]`: a 25th of the pixels, for a tenth of the dense pass's arithmetic."""
        rows, columns = len(range(top, images.shape[2], POOL)), len(range(left, images.shape[3], POOL))
        height, width = ((count - 1) * POOL + self.patch_size for count in (rows, columns))
        return self.classify(self.prepare(images)[..., top : top + height, left : left + width])

    def forward(self, images: Tensor) -> Tensor:
        """Every pixel's logits in one pass: the pool at stride 1, and the later layers dilated by 5."""
        x = F.max_pool2d(self.stem(self.prepare(images)), POOL, stride=1)
        for layer in self.head:
            x = F.conv2d(x, layer.weight, layer.bias, dilation=POOL) if isinstance(layer, nn.Conv2d) else layer(x)
        return x[..., : images.shape[2], : images.shape[3]]
