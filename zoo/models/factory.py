"""Making models: new ones by name, and trained ones from a run, a checkpoint or a pack."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from zoo.core.errors import ZooError
from zoo.core.registry import MODELS, OURS
from zoo.files.hashing import file_hash
from zoo.files.records import check_format
from zoo.models.base import ZooModel
from zoo.packs.lookup import find_weights
from zoo.packs.manifest import CHECKPOINT_FORMAT, Calibration, Description, Manifest
from zoo.packs.pack import Pack
from zoo.runs.folder import Run
from zoo.runs.record import Evaluation, Training


@dataclass(frozen=True)
class Trained:
    """A trained network's tensors, with the description of its model."""

    description: Description
    tensors: Mapping[str, Tensor]
    file: Path

    def build(self, **changed_arguments: Any) -> ZooModel:
        model = build(str(self.description.model), self.description.arguments | changed_arguments)
        self.load_into(model)
        if not changed_arguments:
            self._require_same_code(model)
        if model.provenance.span:  # It has learnt from ready-made crops, and must be shown crops like them.
            model.contract = replace(model.contract, span=model.provenance.span)
        return model

    def _require_same_code(self, model: ZooModel) -> None:
        then = self.run.read().probe if self.run and self.budget() else None
        if then and (now := probe(model)) and not np.allclose(now, then, atol=0.03):
            raise ZooError(
                f"The code of {model.name} has changed since {self.file.parents[1]} was trained, so that its weights "
                "now give other outlines. Train it again, or go back to the earlier code."
            )

    @property
    def run(self) -> Run | None:
        return run if (run := Run(self.file.parent.parent)).exists() else None

    def budget(self) -> Training | None:
        if isinstance(self.description, Manifest):
            return self.description.training
        return self.run.read().budget if self.run and self.run.is_finished() and self.file == self.run.best else None

    def calibration(self) -> Calibration | None:
        return self.description.calibration if isinstance(self.description, Manifest) else None

    def typical_unsureness(self) -> float | None:
        if isinstance(self.description, Manifest):
            return self.description.calibration.typical_unsureness
        return self.run.read().typical_unsureness if self.run and self.budget() else None

    def scores(self) -> dict[str, Evaluation]:
        """Those that were measured on these very weights."""
        if isinstance(self.description, Manifest):
            return self.description.scores
        evaluations, checksum = (self.run.read().evaluations, file_hash(self.file)) if self.run else ({}, "")
        return {label: scores for label, scores in evaluations.items() if scores.weights_sha256 == checksum}

    def load_into(self, model: ZooModel, *, may_grow: bool = False) -> None:
        """With `may_grow`, as in a fine-tune, the model may add layers or omit whole branches of these weights."""
        if model.name != self.description.model:
            raise ZooError(f"{self.file} holds weights for {self.description.model}, not for {model.name}.")
        # A pack stores a tensor that two layers share under its first name only.
        shared = {
            key: self.tensors[first] for key, first in first_names(model.network).items() if first in self.tensors
        }
        tensors = {**shared, **self.tensors}
        if may_grow:
            initial = model.network.state_dict()
            branches = {key.partition(".")[0] for key in initial}
            tensors = initial | {key: tensors[key] for key in tensors if key.partition(".")[0] in branches}
        style_maps = self.description.contract.style_maps
        if model.contract.style_maps != style_maps and not may_grow:
            raise ZooError(f"{self.file} has {style_maps} style maps, and the model {model.contract.style_maps}.")
        try:
            model.network.load_state_dict(tensors)
        except RuntimeError as error:
            detail = str(error).splitlines()[1].strip()[:200]
            raise ZooError(f"The weights of {self.file} do not fit these model settings. {detail}") from error
        model.provenance = self.description.provenance
        if model.profiles and model.contract.style_maps == style_maps:
            model.profiles.load_profile_set(self.description.profiles)


def probe(model: ZooModel) -> list[float] | None:
    """What a plugin makes of a fixed, disc-like picture. None for our models, and for one that answers at random."""
    if MODELS.find(str(model.name)).package == OURS:
        return None
    # Runs store the answer, so the picture must never change.
    radius = np.hypot(*(np.indices((model.contract.size,) * 2) / model.contract.size - 0.5))
    image = np.array([[low + 0.4 * np.exp(-((radius / 0.3) ** 2)) for low in (0.5, 0.25, 0.1)]], np.float32)
    was_training, step = model.training, max(1, model.contract.size // 32)
    first, second = (model.eval().infer(image)[0, -1].diagonal()[::step] for _ in range(2))
    model.train(was_training)
    return first.round(4).tolist() if np.allclose(first, second, atol=1e-3) else None


def first_names(network: torch.nn.Module) -> dict[str, str]:
    """For each name in a network's state, the first name under which that very tensor appears."""
    seen: dict[int, str] = {}
    return {key: seen.setdefault(id(tensor), key) for key, tensor in network.state_dict(keep_vars=True).items()}


def model_class(name: str) -> type[ZooModel]:
    found = MODELS.load(name)
    if not (isinstance(found, type) and issubclass(found, ZooModel)):
        raise ZooError(f"The model '{name}' from {MODELS.find(name).package} is not a subclass of zoo.ZooModel.")
    return found


def build(name: str, arguments: Mapping[str, Any]) -> ZooModel:
    """A model with random weights."""
    model = model_class(name)(**arguments)
    model.name = name
    return model


def create_model(name: str, pretrained: bool | str | Path = False, **arguments: Any) -> ZooModel:
    """A LightningModule by its registry name.

    Args:
        name: A model's name or, with `pretrained=True`, that of any installed pack.
        pretrained: True for the installed pack of that name, or another pack's name, or a run's or a pack's path.
        arguments: The model's own, as `zoo fit --model NAME --help` lists them.
    """
    if not pretrained:
        model = build(name, arguments)
        model.load_pretrained_encoder()
        return model
    trained = read_trained(name if pretrained is True else pretrained)
    if pretrained is not True and trained.description.model != name:
        raise ZooError(f"{pretrained} holds weights for {trained.description.model}, not for {name}.")
    return trained.build(**arguments)


def read_trained(weights: str | Path) -> Trained:
    found = find_weights(weights)
    if isinstance(found, Pack):
        return Trained(found.manifest, safetensors.torch.load_file(found.tensors), found.tensors)
    checkpoint = read_checkpoint(found)
    state = checkpoint["state_dict"]
    tensors = {key.removeprefix("network."): state[key] for key in state if key.startswith("network.")}
    return Trained(CHECKPOINT_FORMAT.parse(checkpoint["zoo"], found), tensors, found)


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise ZooError(f"{path} is cut short, damaged, or holds more than tensors and plain values.") from error
    check_format(checkpoint.get("zoo") if isinstance(checkpoint, dict) else None, CHECKPOINT_FORMAT.version, path)
    if "state_dict" not in checkpoint or not {"model", "arguments", "provenance"} <= checkpoint["zoo"].keys():
        raise ZooError(f"{path} has lost its weights or their description. Was it edited?")
    if not checkpoint["zoo"]["model"]:
        raise ZooError(f"{path} does not name its model. Make the model with zoo.create_model before training it.")
    return dict(checkpoint)
