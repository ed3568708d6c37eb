"""Several trained models as one, to be scored."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import nn

from zoo.core.profiles import ProfileSet
from zoo.models.base import ZooModel
from zoo.prediction.averaging import averaged, join_style_maps, joint_name, joint_provenance


class AveragedModels(ZooModel):
    def __init__(self, models: Sequence[ZooModel], origins: Sequence[object], mirror: bool) -> None:
        super().__init__(nn.ModuleList(model.network for model in models), replace(models[0].contract, style_maps=0))
        self.hparams.clear()  # It is never saved.
        self.members = nn.ModuleList(models)
        self.name = joint_name([str(model.name) for model in models], mirror)
        self.provenance = joint_provenance(
            [(o, m.contract, m.provenance) for o, m in zip(origins, models, strict=True)]
        )
        self.contract, self._profile_set = join_style_maps(
            models[0].contract, [model.get_profile_set() for model in models]
        )
        self._network = averaged([model.infer for model in models], mirror, models[0].contract)

    def get_profile_set(self) -> ProfileSet:
        return self._profile_set

    def infer(self, images: np.ndarray) -> np.ndarray:
        return self._network(images)
