"""A small network that marks the disc at any scale, and nothing where there is none."""

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.core.contract import Contract
from zoo.core.errors import ZooError
from zoo.models.base import Batch, ZooModel
from zoo.models.locator.augmentation import AnyPhotograph
from zoo.models.parts import Standardise, avoid_slow_bf16, conv_block, either_way_round, load_encoder, timm_weights

ATTRIBUTES = ("right_eye", "sideways", "unusual_colours")
_ENCODER = "mobilenetv3_small_100.lamb_in1k"
_WIDTHS = (64, 48, 32, 16)


class LocatorNetwork(nn.Module):
    """MobileNetV3-Small with a thin decoder up to a quarter of the input's resolution."""

    def __init__(self, attributes: int) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.encoder = timm.create_model(_ENCODER, features_only=True, out_indices=(1, 2, 3, 4))
        avoid_slow_bf16(self.encoder)
        channels = self.encoder.feature_info.channels()[::-1]
        self.lateral = nn.ModuleList(conv_block(c, w, 1) for c, w in zip(channels, _WIDTHS, strict=True))
        self.refine = nn.ModuleList(conv_block(w, n, 3) for w, n in zip(_WIDTHS, (*_WIDTHS[1:], 16), strict=True))
        self.classifier = nn.Conv2d(16, 1, 1)
        self.attributes = _AttributeHead(channels[0], channels[1], attributes) if attributes else None

    def forward(self, images: Tensor) -> Tensor:
        features = self.encoder(self.standardise(images))[::-1]
        x = None
        for feature, lateral, refine in zip(features, self.lateral, self.refine, strict=True):
            x = refine(lateral(feature) + (0 if x is None else F.interpolate(x, scale_factor=2.0)))
        # The offset starts training from "no disc", which is right for nearly every pixel.
        logits = self.classifier(x) - 3
        disc = F.interpolate(logits, scale_factor=4.0, mode="bilinear")
        if not self.attributes:
            return disc
        found = self.attributes(images, features[0], features[1], logits.detach().sigmoid())
        return torch.cat([disc, found[..., None, None].expand(-1, -1, *disc.shape[2:])], 1)


class _AttributeHead(nn.Module):
    """One logit for each attribute, from the whole picture, the disc's surroundings and the disc's colours."""

    def __init__(self, deepest: int, deep: int, attributes: int) -> None:
        super().__init__()
        self.context = conv_block(deepest, 64, 1)
        self.around = nn.Sequential(conv_block(64 + deep + 1, 64, 3), conv_block(64, 64, 3))
        self.colours = nn.Sequential(nn.Linear(3, 32), nn.ReLU())
        self.decide = nn.Sequential(nn.Linear(2 * 64 + 32, 64), nn.ReLU(), nn.Linear(64, attributes))

    def forward(self, images: Tensor, deepest: Tensor, deep: Tensor, disc: Tensor) -> Tensor:
        disc = F.avg_pool2d(disc, 4) + 1e-3
        x = self.around(torch.cat([F.interpolate(self.context(deepest), scale_factor=2.0), deep, disc], 1))
        # Standardising hides the colours from the encoder. These are the disc's own, whatever lies around the picture.
        colours = (F.avg_pool2d(images, 16) * disc).sum((2, 3))
        colours = self.colours(6 * colours / (colours.sum(1, keepdim=True) + 1e-3) - 2)
        return self.decide(torch.cat([x.mean((2, 3)), (x * disc).sum((2, 3)) / disc.sum((2, 3)), colours], 1))


class Locator(ZooModel):
    """Finds the disc in a whole photograph or a crop of one, or says that there is none.

    Args:
        size: Side of the input in pixels, a multiple of 32.
        transfer_learning: Start from the encoder's ImageNet weights.
        encoder_file: Take those weights from this file, and not from the model hub.
        lr: Peak learning rate.
        attributes: Also tell a right eye from a left one, a picture on its side, and unusual colours.
    """

    batch_size = 16

    def __init__(
        self,
        size: int = 192,
        transfer_learning: bool = True,
        encoder_file: str | None = None,
        lr: float = 1e-3,
        attributes: bool = False,
    ) -> None:
        if size % 32:
            raise ZooError(f"The locator needs a size that is a multiple of 32, not {size}.")
        contract = Contract(size=size, view="frame", structures=("disc",), attributes=ATTRIBUTES if attributes else ())
        super().__init__(LocatorNetwork(len(contract.attributes)), contract, lr)
        self.augmentation = AnyPhotograph(attributes)

    def starting_weights(self) -> list[str]:
        return [_ENCODER] if self.hparams["transfer_learning"] else []

    def load_pretrained_encoder(self) -> None:
        file = self.hparams["encoder_file"]
        if self.hparams["transfer_learning"]:
            load_encoder(self.network.encoder, timm_weights(_ENCODER, file), file or _ENCODER)

    def probabilities(self, images: Tensor) -> Tensor:
        if not self.contract.attributes:
            return super().probabilities(images)
        maps, mirrored = either_way_round(super().probabilities, images)
        disc, right_eye, others = maps.split([1, 1, len(ATTRIBUTES) - 1], 1)
        return torch.cat([disc, torch.where(mirrored, 1 - right_eye, right_eye), others], 1)

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """Dice where there is a disc, and cross-entropy on the worst pixels, which a plain mean barely notices."""
        disc, target = logits[:, :1].float(), batch["target"][:, :1]
        entropy = F.binary_cross_entropy_with_logits(disc, target, reduction="none").flatten(1)
        worst = entropy.topk(entropy.shape[1] // 100, sorted=False).values
        predicted, has_disc = disc.sigmoid(), target.amax((1, 2, 3)) > 0.5
        dice = 2 * (predicted * target).sum((1, 2, 3)) / ((predicted + target).sum((1, 2, 3)) + 1)
        said, truth, known = logits[:, 1:, 0, 0].float(), batch["target"][:, 1:, 0, 0], batch["labelled"][:, 1:]
        mistaken = F.binary_cross_entropy_with_logits(said, truth, known, reduction="sum") / len(logits)
        return entropy.mean() + 0.2 * worst.mean() + ((1 - dice) * has_disc).mean() + 0.3 * mistaken
