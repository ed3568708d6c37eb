"""Knowledge distillation: trained teachers replace the targets of each training batch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import torch
import torch.nn.functional as F
from lightning import Callback, Trainer
from torch import Tensor

from zoo.augment import chance
from zoo.core.errors import ZooError
from zoo.core.provenance import Provenance
from zoo.data.module import FundusDataModule
from zoo.models.base import Batch, ZooModel

_TEMPERATURE = 2.0
_DEFAULT_PROFILE_FRACTION = 0.15  # of the images
_MIXTURE_NOISE = 0.15  # standard deviation of each coefficient


class Distillation(Callback):
    """Trains `student` on the mean logits of `teachers`, which see the same augmented crops at their own size.

    If both sides have style maps, each image gets a random mixture of the teachers' grader profiles. Otherwise the
    student learns the default profile.
    """

    def __init__(self, student: ZooModel, teachers: Sequence[ZooModel], data: FundusDataModule) -> None:
        for teacher in teachers:
            _require_compatible(student, teacher)
        self.teachers = [teacher.eval().requires_grad_(False) for teacher in teachers]
        data.distillation_size = max(model.contract.size for model in (student, *teachers))
        if not student.method.loss and type(student).loss is ZooModel.loss:
            student.loss = compute_distillation_loss  # type: ignore[method-assign]

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        if stage != "fit":
            return
        inherited = reduce(Provenance.after, (teacher.provenance for teacher in self.teachers))
        levels = sorted(set(inherited.levels or [pl_module.contract.main_level]) & set(pl_module.contract.levels))
        pl_module.provenance = replace(pl_module.provenance.after(inherited), levels=levels)
        if pl_module.profiles:
            pl_module.profiles.set_rows(self.teachers[0].get_profile_set().fractions)

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        for teacher in self.teachers:
            teacher.to(pl_module.device)

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Batch, batch_idx: int) -> None:
        images, size = batch["image"], pl_module.contract.size
        names = pl_module.profiles.names if pl_module.profiles else []
        batch["profile"] = _draw_mixtures(images, len(names))
        with torch.no_grad(), trainer.precision_plugin.forward_context():
            logits = [_predict_logits(teacher, pl_module, images, batch["profile"], names) for teacher in self.teachers]
        batch["image"] = _resize_maps(images, size)
        batch["target"] = torch.stack(logits).mean(0).sigmoid()
        levels = pl_module.provenance.levels
        is_taught = [not level or level in levels for _, level in pl_module.contract.outputs]
        batch["labelled"] = images.new_tensor(is_taught).expand(len(images), -1)


def compute_distillation_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Return the KL divergence from the teacher at a raised temperature (Hinton et al., 2015)."""
    teacher_logits = batch["target"].logit(1e-6) / _TEMPERATURE
    cross_entropy, entropy = (
        F.binary_cross_entropy_with_logits(predicted, teacher_logits.sigmoid(), reduction="none").mean((2, 3))
        for predicted in (logits.float() / _TEMPERATURE, teacher_logits)
    )
    return _TEMPERATURE**2 * ((cross_entropy - entropy) * batch["labelled"]).mean()


def _draw_mixtures(images: Tensor, profile_count: int) -> Tensor:
    """Return one random profile for each image, or the default, plus noise that also covers unseen graders."""
    noise = torch.randn(len(images), profile_count, device=images.device)
    if not profile_count:
        return noise
    selected = F.one_hot(torch.rand_like(noise).argmax(1), profile_count)
    return selected * ~chance(images, _DEFAULT_PROFILE_FRACTION, 1) + _MIXTURE_NOISE * noise


def _predict_logits(teacher: ZooModel, student: ZooModel, images: Tensor, mixture: Tensor, names: list[str]) -> Tensor:
    """Return the teacher's logits for each of the student's outputs, at the student's size."""
    images = _resize_maps(images, teacher.contract.size)
    if teacher.profiles:
        selection = mixture.new_tensor([[name == other for other in teacher.profiles.names] for name in names])
        mixture = (mixture[..., None] * selection.view(len(names), len(teacher.profiles.names))).sum(1)
        logits = teacher.profiles(teacher.predict_maps(images), mixture, student.contract.size)
    else:
        logits = _resize_maps(teacher.probabilities(images).logit(1e-6), student.contract.size)
    channels = [
        teacher.contract.outputs.index(
            (structure, teacher.contract.output_level(level or student.provenance.agreement))
        )
        for structure, level in student.contract.outputs
    ]
    return logits[:, channels]


def _resize_maps(maps: Tensor, size: int) -> Tensor:
    return maps if maps.shape[-1] == size else F.interpolate(maps, size, mode="bilinear", antialias=True)


def _require_compatible(student: ZooModel, teacher: ZooModel) -> None:
    expected, actual = student.contract, teacher.contract
    requirements = {
        "view": expected.view == actual.view,
        "span": expected.span == actual.span or expected.view == "frame",
        "structures": set(expected.structures) <= set(actual.structures),
        "levels": not actual.levels or set(expected.levels) <= set(actual.levels),
        "attributes": not expected.attributes,
    }
    for name in (name for name, is_met in requirements.items() if not is_met):
        raise ZooError(
            f"--teacher {teacher.name} cannot teach {student.name}: the student has {name} {getattr(expected, name)}, "
            f"and the teacher {getattr(actual, name)}."
        )
