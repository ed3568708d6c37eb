"""From crops to masks. Validation, testing and prediction all come this way, so their masks are the same."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from zoo.core.contract import Contract
from zoo.core.profiles import Profile, ProfileSet, compute_level_logits
from zoo.imaging.cleanup import to_masks
from zoo.imaging.geometry import Circle, Region, Window, bounds, frame_window
from zoo.imaging.masks import Masks
from zoo.prediction.uncertainty import Maps, unsureness
from zoo.scoring.scores import ImageScores

# From (batch, 3, size, size) RGB in 0..1 to (batch, outputs, size, size) probabilities, or to base and style maps.
Network = Callable[[np.ndarray], np.ndarray]

# A crop is taken again, this much wider, while the outline touches its edge. The steps are fixed, and not fitted
# to the outline, so that validation can cache its crops before there is a model.
_WIDENINGS = (1.0, 1.4, 2.0)


@dataclass
class Crop:
    window: Window
    pixels: np.ndarray

    @classmethod
    def of(cls, photograph: np.ndarray, window: Window, size: int) -> Crop:
        return cls(window, window.cut(photograph, size))

    def through(self, network: Network) -> np.ndarray:
        return np.asarray(network(self.pixels.transpose(2, 0, 1)[None].astype(np.float32, order="C") / 255)[0])


@dataclass
class Segmentation:
    masks: Masks
    crop: Crop | None = None  # None if no network has drawn the masks
    clipped: bool = False  # It touches the edge of even the widest crop.
    maps: dict[int | None, Maps] = field(default_factory=dict)  # by the model's level
    unsureness: float | None = None
    style_maps: np.ndarray | None = None  # (structures, 1 + style maps, height, width), if the model has them
    default_maps: Maps = field(default_factory=dict)  # at the main level, with the default profile

    @cached_property
    def bounds(self) -> Region:
        """Of the outer mask. Where a network drew it, only its crop needs searching."""
        return bounds(self.masks.outer, self.crop.window.placement(self.masks.shape, 1)[0] if self.crop else None)

    @cached_property
    def circle(self) -> Circle | None:
        return Circle.of(self.masks.outer, self.bounds)


@dataclass
class Case:
    """One validation or test photograph, ready to be segmented and scored."""

    row: ImageScores  # without its scores yet
    crops: list[Crop]
    shape: tuple[int, int]
    reference: Masks
    level: int | None  # the model's output that stands for the reference
    profile: Profile = field(default_factory=Profile)


def take_crops(photograph: np.ndarray, contract: Contract, disc: Circle | None) -> Iterator[Crop]:
    """What a model may be shown of a photograph, in the order to try it."""
    if contract.view == "frame" and (disc or not contract.needs_locator):
        yield Crop.of(photograph, frame_window(photograph), contract.size)
    elif disc:
        for widening in _WIDENINGS:
            yield Crop.of(photograph, Window.around(disc, contract.span * widening), contract.size)


def segment(
    network: Network,
    contract: Contract,
    crops: Iterable[Crop],
    shape: tuple[int, ...],
    agreement: int | None = None,
    profiles: ProfileSet | None = None,
    profile: Profile | None = None,
) -> Segmentation:
    """Masks at the photograph's size, from the first crop that holds all of them. Without a crop they are empty."""
    result = None
    for crop in crops:
        result = decode_output(crop.through(network), contract, crop, shape, agreement, profiles, profile)
        if not result.clipped:
            break
    if result:
        return result
    empty = {name: np.zeros(shape[:2], bool) for name in contract.structures}
    return Segmentation(Masks(empty.get("disc"), empty.get("cup")))


def decode_output(
    output: np.ndarray,
    contract: Contract,
    crop: Crop,
    shape: tuple[int, ...],
    agreement: int | None,
    profiles: ProfileSet | None,
    profile: Profile | None,
) -> Segmentation:
    """Turn a network's `output` for `crop` into masks of `shape`."""
    style_maps = None
    if contract.style_maps:
        assert profiles, "a contract with style maps needs the model's ProfileSet"
        # Results store these maps as float16. Rounding first makes a later profile change equal a new prediction.
        style_maps = output.astype(np.float16).reshape(len(contract.structures), -1, *output.shape[-2:])
        maps = compute_level_maps(style_maps, contract, profiles, profile or Profile())
        default_maps = compute_probabilities(style_maps[:, 0].astype(np.float32), contract)
    else:
        maps = {}
        for (name, level), probability in zip(contract.outputs, output, strict=not contract.attributes):
            maps.setdefault(level, {})[name] = probability
        default_maps = maps[contract.main_level]
    masks = to_masks(maps[contract.output_level(agreement)], crop.window, shape, contract.cleanup)
    # Uncertainty is that of the main level and the default profile, so neither option changes an image's flags.
    result = Segmentation(masks, crop, False, maps, unsureness(default_maps), style_maps, default_maps)
    result.clipped = contract.view == "crop" and _touches_edge(result.bounds, crop.window)
    return result


def compute_level_maps(
    style_maps: np.ndarray, contract: Contract, profiles: ProfileSet, profile: Profile
) -> dict[int | None, Maps]:
    """Return the probabilities of `profile` at each level."""
    weights = np.array(profile.weights or np.zeros(style_maps.shape[:2]), np.float32)
    level_steps = np.array(profiles.level_steps, np.float32)
    logits = compute_level_logits(style_maps.astype(np.float32), weights, level_steps, contract)
    levels = contract.levels or (None,)
    return {level: compute_probabilities(values, contract) for level, values in zip(levels, logits, strict=True)}


def compute_probabilities(logits: np.ndarray, contract: Contract) -> Maps:
    """Resize each structure's logits to the contract's size, and apply the sigmoid."""
    resized = (cv2.resize(structure_logits, (contract.size, contract.size)) for structure_logits in logits)
    return {name: 0.5 + 0.5 * np.tanh(0.5 * values) for name, values in zip(contract.structures, resized, strict=True)}


def _touches_edge(region: Region, window: Window) -> bool:
    rows, columns = region
    if rows.stop == rows.start:
        return False
    gaps = [
        (rows.start - window.top, rows.stop - window.top),
        (columns.start - window.left, columns.stop - window.left),
    ]
    return any(min(start, window.side - stop) < 0.02 * window.side for start, stop in gaps)
