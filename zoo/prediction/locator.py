"""Finding the disc's centre and size in a photograph, or that it shows none."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from zoo.imaging.geometry import Circle, Window, frame_window
from zoo.packs.pack import Pack
from zoo.prediction.pipeline import Crop
from zoo.prediction.runtime import OnnxNetwork

SHIPPED = Path(__file__).parents[1] / "packs" / "locator"

_CANDIDATES = 3
_CANDIDATE_LEVEL = 0.2
_CLOSE_LOOK = 4.0  # disc diameters
_LEAST_CONFIDENCE = 0.75
_SURE = 0.95
_LEAST_DIAMETER = 16  # px
_USUAL_DIAMETER = 0.15  # of a frame


@dataclass(frozen=True)
class Detection:
    """
    Attributes:
        attributes: The probabilities of `right_eye`, `sideways` and `unusual_colours`.
        has_twin: Whether the picture surely shows a second disc.
    """

    circle: Circle
    confidence: float
    attributes: dict[str, float] = field(default_factory=dict)
    has_twin: bool = False

    def eye(self, least_probability: float) -> str | None:
        """Left or right, if the network is that sure."""
        right = self.attributes.get("right_eye", 0.5)
        if max(right, 1 - right) < least_probability or self.attributes.get("sideways", 0) > 0.5:
            return None
        return "right" if right > 0.5 else "left"


class DiscLocator:
    """Looks over the whole frame for candidates, then closely at each, to confirm it and measure its size."""

    def __init__(self, folder: Path = SHIPPED) -> None:
        pack = Pack(folder)
        self.contract, self.identity, self.provenance = pack.contract, pack.identity, pack.provenance
        self.network = OnnxNetwork(pack.graph)

    def __call__(self, photograph: np.ndarray) -> Detection | None:
        frame, confirmed = frame_window(photograph), []
        for candidate in self._look(photograph, frame, _CANDIDATE_LEVEL)[:_CANDIDATES]:
            for close in self._look_closely(photograph, frame, candidate.circle, 0.5):
                confidence = (2 * close.confidence + candidate.confidence) / 3  # The close look sees the vessels.
                is_disc = confidence >= _LEAST_CONFIDENCE and close.circle.diameter >= _LEAST_DIAMETER
                if is_disc and _offset(close.circle, candidate.circle) < 0.5:
                    confirmed.append((confidence, close, candidate))
        if not confirmed:
            return None
        (confidence, best, in_frame), *others = sorted(confirmed, key=lambda looks: -looks[0])
        best = replace(best, confidence=confidence)
        # Two eyes share a frame at half their size, so only the close look judges the second.
        if any(close.confidence >= _SURE and _is_twin(close.circle, best.circle) for _, close, _ in others):
            return replace(best, has_twin=True)
        # Only the frame shows the macula, and only the close look the fine vessels.
        return replace(best, attributes={k: _pooled(own, in_frame.attributes[k]) for k, own in best.attributes.items()})

    def at(self, photograph: np.ndarray, x: float, y: float, diameter: float | None = None) -> Detection:
        """The disc that a user points at. Its size is the given one, the network's, or else the usual one."""
        frame = frame_window(photograph)
        pointed = Circle(x, y, diameter or _USUAL_DIAMETER * frame.side)
        for window in (Window.around(pointed, _CLOSE_LOOK), frame):
            for found in self._look(photograph, window, _CANDIDATE_LEVEL):
                if math.dist((x, y), (found.circle.x, found.circle.y)) < found.circle.diameter / 2:
                    return Detection(pointed if diameter else found.circle, 1.0, found.attributes)
        return Detection(pointed, 1.0)

    def contradiction(self, photograph: np.ndarray, marked: Circle) -> Circle | None:
        """The disc, if it surely is not the one that is marked."""
        nearby = self._look_closely(photograph, frame_window(photograph), marked, _CANDIDATE_LEVEL)
        if any(_agree(close.circle, marked) for close in nearby):
            return None
        found = self(photograph)
        return found.circle if found and found.confidence >= _SURE and not _agree(found.circle, marked) else None

    def _look_closely(self, photograph: np.ndarray, frame: Window, circle: Circle, level: float) -> list[Detection]:
        return self._look(
            photograph, Window.around(circle, min(_CLOSE_LOOK, 1.5 * frame.side / circle.diameter)), level
        )

    def _look(self, photograph: np.ndarray, window: Window, level: float) -> list[Detection]:
        """The regions above a probability, surest first. A region's confidence is its median probability."""
        probability, *others = Crop.of(photograph, window, self.contract.size).through(self.network)
        attributes = {name: float(own[0, 0]) for name, own in zip(self.contract.attributes, others, strict=True)}
        count, regions = cv2.connectedComponents((probability > level).view(np.uint8))
        scale = window.side / self.contract.size
        detections = []
        for region in (regions == label for label in range(1, count)):
            if (circle := Circle.of(region)) and circle.diameter > 3:
                placed = Circle(window.left + circle.x * scale, window.top + circle.y * scale, circle.diameter * scale)
                detections.append(Detection(placed, float(np.median(probability[region])), attributes))
        return sorted(detections, key=lambda detection: -detection.confidence)


def _offset(first: Circle, second: Circle) -> float:
    """Between their centres, in diameters of the larger."""
    return math.dist((first.x, first.y), (second.x, second.y)) / max(first.diameter, second.diameter)


def _agree(first: Circle, second: Circle) -> bool:
    return _offset(first, second) < 0.3 and 0.55 < first.diameter / second.diameter < 1 / 0.55


def _is_twin(first: Circle, second: Circle) -> bool:
    return _offset(first, second) > 1.1 and 0.5 < first.diameter / second.diameter < 2


def _pooled(first: float, second: float) -> float:
    """Two probabilities' geometric mean in odds, in which the surer one weighs more."""
    both, neither = math.sqrt(first * second), math.sqrt((1 - first) * (1 - second))
    return (both + 1e-6) / (both + neither + 2e-6)
