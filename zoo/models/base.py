"""The LightningModule that every model extends."""

import inspect
import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from lightning import LightningModule
from torch import Tensor, nn

from zoo.augment import Augmentation, StandardAugmentation
from zoo.core.contract import Contract
from zoo.core.profiles import ProfileSet
from zoo.core.provenance import Provenance
from zoo.files.hashing import key_of
from zoo.models.method import Method
from zoo.models.parts import best_layout, soft_dice
from zoo.models.profile_table import ProfileTable
from zoo.packs.manifest import CHECKPOINT_FORMAT, Description
from zoo.prediction.pipeline import Case, Segmentation, segment
from zoo.scoring.scores import vertical_cdr

Batch = dict[str, Tensor]
TRANSFORMER_LR_SHARE = 1 / 30  # Any faster, and a pretrained one forgets what it had learnt.


class ZooModel(LightningModule):
    """A network from RGB crops in 0..1 to one logit map for each output of its contract, and a way to train it.

    A training batch holds `image` (batch, 3, size, size), `target` (batch, outputs, size, size) in 0..1, and
    `labelled` (batch, outputs), which is 0 where a target is unknown and must stay out of the loss. For each image,
    `source` is the number of its data set, and `eye` is -1 for a left eye, 1 for a right one and 0 if unknown.
    If the contract has style maps, `profile` (batch, profiles) selects each image's grader profile.

    Attributes:
        augmentation: Applied to training batches by the DataModule.
        batch_size: Images a step on each device, unless `--data.batch_size` is given.
        epochs: The budget, unless `--trainer.max_epochs` is given.
    """

    augmentation: Augmentation = StandardAugmentation()
    batch_size = 4
    epochs = 100

    def __init__(self, network: nn.Module, contract: Contract, lr: float = 1e-3, weight_decay: float = 0.01) -> None:
        super().__init__()
        self.save_hyperparameters(ignore=("network", "contract"), logger=False)
        self.network: Any = network.to(memory_format=torch.channels_last)
        self.contract = contract
        self.profiles = ProfileTable(contract) if contract.style_maps else None
        self.lr = lr
        self.weight_decay = weight_decay
        self.name: str | None = None  # In the registry, which sets it.
        self.provenance = Provenance()
        self.method = Method()
        # Lightning records our own arguments too, which a subclass's constructor need not accept.
        accepted = inspect.signature(type(self).__init__).parameters
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in accepted.values()):
            for key in set(self.hparams) - set(accepted):
                del self.hparams[key]

    def train_with(self, method: Method) -> None:
        """Take another loss, optimizer or schedule than its own."""
        self.method = method
        if method.loss:
            self.loss = method.make_loss()  # type: ignore[assignment]

    def load_pretrained_encoder(self) -> None:
        """Fetch starting weights. Only a new model does this, so that a trained one opens without a network."""

    def starting_weights(self) -> list[str]:
        """The timm names of what `load_pretrained_encoder` fetches, for the model card."""
        return []

    @property
    def leaves_parameters_unused(self) -> bool:
        """Whether DDP must look for parameters that get no gradient, as each of a GAN's passes leaves some."""
        return not self.automatic_optimization

    def to(self, *args: Any, **kwargs: Any) -> Self:
        super().to(*args, **kwargs)
        if best_layout(self.device) == torch.contiguous_format:
            super().to(memory_format=torch.contiguous_format)
        return self

    def forward(self, images: Tensor, profile: Tensor | None = None) -> Tensor:
        """Return one logit map for each output. `profile` is `batch["profile"]`, or None for the default profile."""
        maps = self._run_network(images)
        return self.profiles(maps, profile, images.shape[-1]) if self.profiles else maps

    def _run_network(self, images: Tensor) -> Tensor:
        return self.network(images.contiguous(memory_format=best_layout(images.device)))

    def probabilities(self, images: Tensor) -> Tensor:
        """Return one map in 0..1 for each output, with the default profile. `zoo export` writes this function."""
        logits = self.profiles(self.predict_maps(images), size=images.shape[-1]) if self.profiles else self(images)
        return logits.float().sigmoid()

    def predict_maps(self, images: Tensor) -> Tensor:
        """Return what a pack's graph outputs: the base and style maps if there are any, else `probabilities`."""
        return self._run_network(images).float() if self.profiles else self.probabilities(images)

    def get_profile_set(self) -> ProfileSet:
        return self.profiles.to_profile_set() if self.profiles else ProfileSet()

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """Cross-entropy plus Dice, over the labelled maps."""
        logits, target = logits.float(), batch["target"]
        entropy = F.binary_cross_entropy_with_logits(logits, target, reduction="none").mean((2, 3))
        return ((entropy + 1 - soft_dice(logits, target)) * batch["labelled"]).mean()

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        logits = self(batch["image"], batch.get("profile")) if self.profiles else self(batch["image"])
        loss = self.loss(logits, batch)
        self.log_losses(loss=loss)
        return loss

    def log_losses(self, **losses: Tensor) -> None:
        values = {f"train/{name}": loss.detach() for name, loss in losses.items()}
        self.log_dict(values, on_step=False, on_epoch=True, sync_dist=True, batch_size=1)

    def validation_step(self, case: Case, batch_idx: int) -> Segmentation:  # type: ignore[override]
        """The masks that `ScoreCallback` scores."""
        profiles = self.get_profile_set()
        return segment(self.infer, self.contract, case.crops, case.shape, case.level, profiles, case.profile)

    test_step = validation_step  # type: ignore[assignment]

    def predict_step(self, case: Case, batch_idx: int) -> dict[str, Any]:
        """One photograph's file name, its masks at its own size, and its CDR."""
        masks = self.validation_step(case, batch_idx).masks
        cdr = vertical_cdr(masks) if masks.outer.any() else None
        return {"image": case.row.image, "disc": masks.disc, "cup": masks.cup, "vertical_cdr": cdr}

    def infer(self, images: np.ndarray) -> np.ndarray:
        """`predict_maps` on arrays, in full precision whatever the training uses, as a user's prediction is."""
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            return self.predict_maps(torch.from_numpy(images).to(self.device)).float().cpu().numpy()

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The optimizer's groups, each of which may have an `lr` of its own."""
        return [{"params": list(self.parameters())}]

    def slower(self, part: nn.Module, share: float) -> list[dict[str, Any]]:
        """Parameter groups in which one part learns at a share of the rate."""
        slow = set(part.parameters())
        rest = [parameter for parameter in self.parameters() if parameter not in slow]
        return [{"params": rest}, {"params": list(part.parameters()), "lr": self.lr * share}]

    def configure_optimizers(self) -> Any:
        """AdamW, with a short warm-up and a cosine fall to zero over the whole budget."""
        groups = []
        for group in self.parameter_groups():
            groups.append(group | {"params": [p for p in group["params"] if p.ndim > 1]})
            groups.append(group | {"params": [p for p in group["params"] if p.ndim <= 1], "weight_decay": 0.0})
        optimizer = self.method.make_optimizer(
            groups, torch.optim.AdamW, lr=self.lr, weight_decay=self.weight_decay, fused=self.can_fuse_optimizer
        )
        if self.method.lr_scheduler:
            return {"optimizer": optimizer, "lr_scheduler": self.method.make_schedule(optimizer, self.trainer)}
        steps = self.trainer.estimated_stepping_batches
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(1, (step + 1) / min(0.05 * steps, 500)) * cosine_fall(step / steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    @property
    def can_fuse_optimizer(self) -> bool:
        # A fused step unscales fp16 gradients itself, which is too late for clipping.
        return self.device.type in ("cpu", "cuda", "mps") and self.trainer.precision != "16-mixed"

    def count_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.network.parameters())

    def description(self) -> Description:
        return Description(
            model=self.name,
            arguments=dict(self.hparams),
            contract=self.contract,
            provenance=self.provenance,
            profiles=self.get_profile_set(),
        )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        description = self.description()
        if self.profiles:  # With weight averaging, the checkpoint holds other values than this module.
            state = {key: checkpoint["state_dict"][f"profiles.{key}"] for key in self.profiles.state_dict()}
            basis_id = key_of([float(tensor.sum()) for tensor in checkpoint["state_dict"].values()])[:12]
            description.profiles = replace(self.profiles.to_profile_set(state), basis_id=basis_id)
        checkpoint["zoo"] = CHECKPOINT_FORMAT.to_stored(description)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        description = CHECKPOINT_FORMAT.parse(checkpoint["zoo"], "The checkpoint")
        self.provenance = description.provenance
        if self.profiles:
            self.profiles.load_profile_set(description.profiles)


def cosine_fall(progress: float) -> float:
    """From 1 at the start to 0 at the end, and 0 after it."""
    return (1 + math.cos(math.pi * min(progress, 1))) / 2
