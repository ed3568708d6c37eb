"""Grader profiles: weights that turn a network's base and style maps into one grader's outlines.

For each structure, a network with style maps outputs a base logit map followed by `Contract.style_maps` style maps.
A profile has one weight for a constant map and one for each style map. Its logits are the base map plus that weighted
sum, so the default profile is all zeros.
"""

import re
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from zoo.core.contract import Contract
from zoo.core.errors import ZooError, suggest

DEFAULT_PROFILE = "default"
OWN_PROFILE = "own"  # in `zoo test`: each data set's own profile
_MAX_WEIGHT = 1e4

# Shape (structures, 1 + style maps). The first weight of each structure is that of the constant map.
ProfileWeights = list[list[float]]


@dataclass(frozen=True, kw_only=True)
class ProfileFit:
    """How a profile was fitted. Errors and Dice are cross-validated, before (default profile) and after the fit.

    Attributes:
        cdr_error: The mean absolute error of the vertical CDR.
        dice: By structure, for mask references.
        coverage_interval: The 95% interval of the fraction of new references that the CDR range contains.
    """

    reference_type: Literal["masks", "cdrs"]
    image_count: int
    patient_count: int
    cdr_error: tuple[float, float] | None
    dice: dict[str, tuple[float, float]]
    coverage_interval: tuple[float, float] | None


@dataclass(frozen=True)
class Profile:
    """A named grader profile. The last three attributes belong to those that `zoo calibrate` fits.

    Attributes:
        weights: None for the default profile.
        basis_id: The `ProfileSet.basis_id` of the network that the weights apply to.
        margin: The half-width of the CDR range.
    """

    name: str = DEFAULT_PROFILE
    weights: ProfileWeights | None = None
    basis_id: str = ""
    margin: float | None = None
    fit: ProfileFit | None = None

    def is_valid(self, structure_count: int, weight_count: int) -> bool:
        rows = [[0.0] * weight_count] * structure_count if self.weights is None else self.weights
        is_finite = all(abs(weight) < _MAX_WEIGHT for row in rows for weight in row)
        return list(map(len, rows)) == [weight_count] * structure_count and is_finite and 0 <= (self.margin or 0) <= 1


@dataclass(frozen=True)
class ProfileSet:
    """The profiles that a model learned.

    Attributes:
        weights: By profile name.
        fractions: By profile name, its contribution to the default for each structure. They sum to 1 over profiles.
        level_steps: Shape (structures, levels - 1, 1 + style maps): the logit difference between adjacent levels.
        basis_id: Identifies the trained network's style maps. A profile means nothing to another network.
        weight_count: A profile's weights per structure.
    """

    weights: dict[str, ProfileWeights] = field(default_factory=dict)
    fractions: dict[str, list[float]] = field(default_factory=dict)
    level_steps: list[list[list[float]]] = field(default_factory=list)
    basis_id: str = ""
    weight_count: int = 0

    def get_profile(self, name: str) -> Profile:
        key = normalize_profile_name(name)
        if key != DEFAULT_PROFILE and key not in self.weights:
            known = suggest(key, [DEFAULT_PROFILE, *self.weights])
            raise ZooError(f"'{name}' is neither a profile file nor a grader profile of these weights. {known}")
        return Profile(key, self.weights.get(key))

    @classmethod
    def concatenate(cls, members: list[Self]) -> Self:
        """Return the profiles of an ensemble whose style maps are its members' maps, each divided by their count."""

        def join_rows(rows: tuple[list[float], ...]) -> list[float]:
            return [sum(row[0] for row in rows) / len(rows), *(weight for row in rows for weight in row[1:])]

        def join_matrices(matrices: Any) -> ProfileWeights:
            return list(map(join_rows, zip(*matrices, strict=True)))

        names = [name for name in members[0].weights if all(name in member.weights for member in members)]
        return cls(
            {name: join_matrices(member.weights[name] for member in members) for name in names},
            {name: members[0].fractions[name] for name in names},
            list(map(join_matrices, zip(*(member.level_steps for member in members), strict=True))),
            "+".join(member.basis_id for member in members),
            1 + sum(member.weight_count - 1 for member in members),
        )


def normalize_profile_name(name: str) -> str:
    return re.sub(r"[\W_]+", "-", name.casefold()).strip("-")


def combine_style_maps(maps: Any, weights: Any) -> Any:
    """Return the offset that `weights` add to the base maps. Shapes are as in `compute_level_logits`."""
    return weights[..., 0, None, None] + (weights[..., 1:, None, None] * maps[..., 1:, :, :]).sum(-3)


def compute_level_logits(maps: Any, weights: Any, level_steps: Any, contract: Contract) -> list[Any]:
    """Return one (..., structures, height, width) logit array for each level, from NumPy arrays or torch tensors.

    Args:
        maps: Shape (..., structures, 1 + style maps, height, width).
        weights: A profile, of shape (..., structures, 1 + style maps).
        level_steps: As in `ProfileSet`. Steps are clipped at 0, so the levels' regions are always nested.
        contract: Gives the levels.
    """
    logits = [maps[..., 0, :, :] + combine_style_maps(maps, weights)]
    main_index = contract.levels.index(contract.main_level) if contract.main_level else 0
    for index in reversed(range(main_index)):
        logits.insert(0, logits[0] + combine_style_maps(maps, level_steps[:, index]).clip(min=0))
    for index in range(main_index, len(contract.levels) - 1):
        logits.append(logits[-1] - combine_style_maps(maps, level_steps[:, index]).clip(min=0))
    return logits
