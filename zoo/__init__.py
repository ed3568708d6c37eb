"""fundus-zoo outlines the optic disc and cup in fundus photographs.

Its names load on first use, so `import zoo` is instant, and predicting never waits for torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from zoo.core.errors import ZooError
from zoo.core.install import naming_the_full_install
from zoo.core.registry import DATASETS, MODELS
from zoo.core.version import __version__

if TYPE_CHECKING:
    from zoo.api import load
    from zoo.core.contract import Contract
    from zoo.data.module import FundusDataModule
    from zoo.data.settings import DataSettings
    from zoo.datasets.dataset import Dataset, Sample
    from zoo.datasets.download import recognised_by
    from zoo.imaging.masks import Masks
    from zoo.models.base import ZooModel
    from zoo.models.factory import create_model
    from zoo.prediction.flags import Flag
    from zoo.training.callbacks.averaging import AverageWeights
    from zoo.training.callbacks.scoring import ScoreCallback
    from zoo.training.fit import fit
    from zoo.training.settings import FitSettings, TestSettings, WandbOptions
    from zoo.training.study import StudyRun, StudySettings, study
    from zoo.training.test import test

list_models = MODELS.names
register_model = MODELS.register
register_dataset = DATASETS.register

_HOMES = {
    "AverageWeights": "training.callbacks.averaging",
    "Contract": "core.contract",
    "DataSettings": "data.settings",
    "Dataset": "datasets.dataset",
    "FitSettings": "training.settings",
    "Flag": "prediction.flags",
    "FundusDataModule": "data.module",
    "Masks": "imaging.masks",
    "Sample": "datasets.dataset",
    "ScoreCallback": "training.callbacks.scoring",
    "StudyRun": "training.study",
    "StudySettings": "training.study",
    "TestSettings": "training.settings",
    "WandbOptions": "training.settings",
    "ZooModel": "models.base",
    "create_model": "models.factory",
    "fit": "training.fit",
    "load": "api",
    "recognised_by": "datasets.download",
    "study": "training.study",
    "test": "training.test",
}

__all__ = [
    "AverageWeights",
    "Contract",
    "DataSettings",
    "Dataset",
    "FitSettings",
    "Flag",
    "FundusDataModule",
    "Masks",
    "Sample",
    "ScoreCallback",
    "StudyRun",
    "StudySettings",
    "TestSettings",
    "WandbOptions",
    "ZooError",
    "ZooModel",
    "__version__",
    "create_model",
    "fit",
    "list_models",
    "load",
    "recognised_by",
    "register_dataset",
    "register_model",
    "study",
    "test",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'zoo' has no attribute '{name}'")
    with naming_the_full_install():
        return getattr(importlib.import_module(f"zoo.{_HOMES[name]}"), name)
