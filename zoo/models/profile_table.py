"""The trainable grader profiles of a model whose contract declares style maps."""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.core.contract import Contract
from zoo.core.profiles import ProfileSet, compute_level_logits

# A profile has few parameters that must move far. The factor multiplies their effective learning rate.
_PARAMETER_SCALE = 20.0
_INITIAL_LEVEL_STEP = 2.0  # in logits


class ProfileTable(nn.Module):
    """One row of weights for each grader, centred so that their weighted mean, the default profile, is zero."""

    fractions: Tensor

    def __init__(self, contract: Contract) -> None:
        super().__init__()
        self.contract = contract
        self.names: list[str] = []
        self.basis_id = ""  # Set when a checkpoint is saved.
        shape = (len(contract.structures), 1 + contract.style_maps)
        level_steps = torch.zeros(shape[0], max(len(contract.levels) - 1, 0), shape[1])
        level_steps[..., 0] = _INITIAL_LEVEL_STEP / _PARAMETER_SCALE
        self.level_steps = nn.Parameter(level_steps)
        self.weights = nn.Parameter(torch.zeros(0, *shape))
        self.register_buffer("fractions", torch.zeros(0, shape[0]))

    def forward(self, maps: Tensor, mixture: Tensor | None = None, size: int | None = None) -> Tensor:
        """Return logits of shape (batch, outputs, size, size).

        Args:
            maps: The network's output, at any resolution.
            mixture: Shape (batch, profiles): each image's coefficients over `names`. None selects the default profile.
            size: By default, the contract's.
        """
        profiles = _centre_weights(self.weights, self.fractions)
        mixture = maps.new_zeros(1, len(profiles)) if mixture is None else mixture
        weights = (mixture[..., None, None] * profiles).sum(1)
        maps = maps.float().unflatten(1, (len(self.contract.structures), -1))
        logits = compute_level_logits(maps, weights, _PARAMETER_SCALE * self.level_steps, self.contract)
        return F.interpolate(torch.stack(logits, 2).flatten(1, 2), size or self.contract.size, mode="bilinear")

    def set_rows(self, fractions: Mapping[str, Sequence[float]]) -> None:
        """Keep one row for each name in `fractions`. Known names keep their weights, and new ones start at zero."""
        known = self.to_profile_set()
        zeros = self.weights.new_zeros(self.weights.shape[1:]).tolist()
        weights = {name: known.weights.get(name, zeros) for name in fractions}
        self.load_profile_set(ProfileSet(weights, {name: list(fractions[name]) for name in weights}, known.level_steps))

    def load_profile_set(self, profiles: ProfileSet) -> None:
        self.names, self.basis_id = list(profiles.weights), profiles.basis_id
        weights = self.weights.new_tensor(list(profiles.weights.values())).view(-1, *self.weights.shape[1:])
        if weights.shape != self.weights.shape:
            self.weights = nn.Parameter(torch.empty_like(weights))
        self.fractions = weights.new_tensor([profiles.fractions[name] for name in self.names]).view(weights.shape[:2])
        with torch.no_grad():
            self.weights.copy_(weights / _PARAMETER_SCALE)
            self.level_steps.copy_(
                weights.new_tensor(profiles.level_steps).view_as(self.level_steps) / _PARAMETER_SCALE
            )

    def to_profile_set(self, state: Mapping[str, Tensor] | None = None) -> ProfileSet:
        """Return the profiles in `state`, a state dict of this module, or else the current ones."""
        state = state or self.state_dict()
        return ProfileSet(
            dict(zip(self.names, _centre_weights(state["weights"], state["fractions"]).tolist(), strict=True)),
            dict(zip(self.names, state["fractions"].tolist(), strict=True)),
            (_PARAMETER_SCALE * state["level_steps"]).tolist(),
            self.basis_id,
            1 + self.contract.style_maps,
        )


def _centre_weights(weights: Tensor, fractions: Tensor) -> Tensor:
    """A structure that a grader never labelled has fraction 0, and gets the default's weights."""
    fractions = fractions[..., None]
    return _PARAMETER_SCALE * (weights - (fractions * weights).sum(0)) * (fractions > 0)
