"""The gradability score: how well the disc can be seen, whichever model outlines it."""

from pathlib import Path

import numpy as np

from zoo.imaging.geometry import Circle, Window
from zoo.packs.pack import Pack
from zoo.prediction.pipeline import Crop
from zoo.prediction.runtime import OnnxNetwork

_SHIPPED_PACK = Path(__file__).parents[1] / "packs" / "gradability"


class GradabilityScorer:
    def __init__(self, directory: Path = _SHIPPED_PACK) -> None:
        pack = Pack(directory)
        self.contract, self.network = pack.contract, OnnxNetwork(pack.graph)

    def __call__(self, image: np.ndarray, disc: Circle) -> float:
        """Return a score from 0, for a disc that cannot be seen, to 1."""
        crop = Crop.of(image, Window.around(disc, self.contract.span), self.contract.size)
        return float(crop.through(self.network)[-1, 0, 0])
