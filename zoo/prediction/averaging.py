"""Several networks as one, and a picture's mirror image as a second opinion."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from zoo.core.contract import Contract
from zoo.core.errors import ZooError
from zoo.core.profiles import ProfileSet
from zoo.core.provenance import Provenance
from zoo.files.hashing import key_of
from zoo.packs.manifest import Calibration
from zoo.packs.pack import Pack
from zoo.prediction.pipeline import Network


def averaged(networks: Sequence[Network], mirror: bool, contract: Contract) -> Network:
    """Return the ensemble of `networks`, each of which has `contract`."""
    return partial(_run_ensemble, networks, mirror, contract) if mirror or len(networks) > 1 else networks[0]


def _run_ensemble(networks: Sequence[Network], mirror: bool, contract: Contract, images: np.ndarray) -> np.ndarray:
    outputs = np.stack([network(images) for network in networks])
    if mirror:
        mirrored = np.ascontiguousarray(images[..., ::-1])
        outputs = (outputs + np.stack([network(mirrored)[..., ::-1] for network in networks])) / 2
    if not contract.style_maps:
        return np.asarray(outputs.mean(axis=0))
    # Each member has its own style basis, so the style maps are concatenated. See `ProfileSet.concatenate`.
    maps = outputs.reshape(*outputs.shape[:2], len(contract.structures), -1, *outputs.shape[-2:]) / len(networks)
    joined = np.concatenate([maps[..., :1, :, :].sum(axis=0), *maps[..., 1:, :, :]], axis=2)
    return joined.reshape(len(images), -1, *outputs.shape[-2:])


def join_style_maps(contract: Contract, members: list[ProfileSet]) -> tuple[Contract, ProfileSet]:
    """Return the contract and the profiles of an ensemble whose members have `contract`."""
    if not contract.style_maps or len(members) == 1:
        return contract, members[0]
    return replace(contract, style_maps=contract.style_maps * len(members)), ProfileSet.concatenate(members)


def joint_name(names: Sequence[str], mirror: bool) -> str:
    counted = (name if names.count(name) == 1 else f"{names.count(name)} x {name}" for name in dict.fromkeys(names))
    return " + ".join(counted) + (", mirrored too" if mirror else "")


def joint_provenance(members: Sequence[tuple[object, Contract, Provenance]]) -> Provenance:
    """All that any of them has learnt from, and the levels that all have. Each member comes with what to call it."""
    first, contract, provenance = members[0]
    for name, own_contract, own in members[1:]:
        theirs, ours = vars(own_contract) | {"agreement": own.agreement}, vars(contract)
        for key, value in (ours | {"agreement": provenance.agreement}).items():
            if theirs[key] != value:
                raise ZooError(f"{first} and {name} cannot be averaged: their {key} is {value} and {theirs[key]}.")
    all_of_them = [own for _, _, own in members]
    return replace(
        reduce(Provenance.after, all_of_them),
        cdr_margin=provenance.cdr_margin if len(members) == 1 else None,
        demo=any(own.demo for own in all_of_them),
        levels=sorted(set.intersection(*(set(own.levels) for own in all_of_them))),
    )


class AveragedPacks(Pack):
    """What a prediction needs to know of packs whose networks are averaged. It has no files of its own."""

    def __init__(self, packs: Sequence[Pack], origins: Sequence[object], mirror: bool) -> None:
        self._identity = key_of(sorted(pack.identity for pack in packs), mirror)
        self.name = joint_name([pack.name for pack in packs], mirror)
        self.provenance = joint_provenance([(o, p.contract, p.provenance) for o, p in zip(origins, packs, strict=True)])
        self.contract, profiles = join_style_maps(packs[0].contract, [pack.manifest.profiles for pack in packs])
        # Where members disagree their mean hedges more. So their own thresholds err on the side of doubt.
        settings = {
            key: [getattr(pack.manifest.calibration, key) for pack in packs]
            for key in ("typical_unsureness", "unsure_above", "margin")
        }
        means = {key: statistics.fmean(own) for key, own in settings.items() if None not in own}
        self.manifest = replace(
            packs[0].manifest,
            contract=self.contract,
            provenance=self.provenance,
            profiles=profiles,
            calibration=Calibration(**means),  # type: ignore[arg-type]
        )

    @property
    def identity(self) -> str:
        return self._identity
