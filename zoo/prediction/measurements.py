"""Sizes, ratios and rim widths of one disc. docs/prediction.md defines each column."""

import numpy as np

from zoo.imaging.geometry import Circle, Region, bounds, radii
from zoo.imaging.masks import Masks
from zoo.imaging.metadata import Metadata

_RAYS = 180
_QUADRANT = np.arange(-(_RAYS // 8), _RAYS // 8 + 1)  # the rays within 45 degrees of a direction
_RIM_RAYS = {"superior": 3 * _RAYS // 4, "inferior": _RAYS // 4, "left": _RAYS // 2, "right": 0}
# The disc lies nasal of the macula, which puts the nose on the picture's right in a right eye.
_SIDES = {"right": {"nasal": "right", "temporal": "left"}, "left": {"nasal": "left", "temporal": "right"}}


def _size_columns(unit: str) -> list[str]:
    sizes = (f"height_{unit}", f"width_{unit}", f"area_{unit}2")
    rims = [f"rim_{side}_{unit}" for side in (*_RIM_RAYS, "nasal", "temporal")]
    return [f"{name}_{size}" for name in ("disc", "cup") for size in sizes] + rims


COLUMNS = (
    *("vertical_cdr", "vertical_cdr_low", "vertical_cdr_high", "horizontal_cdr", "area_cdr", "min_rim_to_disc_ratio"),
    *("disc_centre_x_px", "disc_centre_y_px", "cup_centre_x_px", "cup_centre_y_px"),
    *_size_columns("px"),
    *_size_columns("mm"),
    *(f"rim_{side}_mean_{unit}" for unit in ("px", "mm", "share") for side in (*_RIM_RAYS, "nasal", "temporal")),
)


def measure(masks: Masks, metadata: Metadata, within: Region | None = None) -> dict[str, float]:
    """The measures that these masks allow. What cannot be measured is left out. `within` is known to hold them."""
    measures: dict[str, float] = {}
    units = {"px": (1.0, 1.0)} | ({"mm": metadata.pixel_mm} if metadata.pixel_mm else {})
    regions = {name: bounds(mask, within) for name, mask in masks.present().items()}
    circles = {name: circle for name, mask in masks.present().items() if (circle := Circle.of(mask, regions[name]))}
    for name, circle in circles.items():
        mask, (rows, columns) = masks.present()[name], regions[name]
        measures |= {f"{name}_centre_x_px": circle.x - 0.5, f"{name}_centre_y_px": circle.y - 0.5}
        for unit, (height, width) in units.items():
            measures[f"{name}_height_{unit}"] = (rows.stop - rows.start) * height
            measures[f"{name}_width_{unit}"] = (columns.stop - columns.start) * width
            measures[f"{name}_area_{unit}2"] = int(np.count_nonzero(mask[rows, columns])) * height * width
    if masks.disc is None or masks.cup is None or len(circles) < 2:
        return measures

    measures["vertical_cdr"] = measures["cup_height_px"] / measures["disc_height_px"]
    measures["horizontal_cdr"] = measures["cup_width_px"] / measures["disc_width_px"]
    measures["area_cdr"] = measures["cup_area_px2"] / measures["disc_area_px2"]
    outer = radii(masks.disc, circles["disc"], _RAYS, regions["disc"])
    rim = outer - radii(masks.cup, circles["disc"], _RAYS, regions["cup"])
    diameters = np.maximum(outer + np.roll(outer, _RAYS // 2), 1)
    measures["min_rim_to_disc_ratio"] = float((rim / diameters).min())
    angles = np.arange(_RAYS) * 2 * np.pi / _RAYS
    for unit, (height, width) in units.items():
        widths = rim * np.hypot(width * np.cos(angles), height * np.sin(angles))
        for side, ray in _RIM_RAYS.items():
            quadrant = (ray + _QUADRANT) % _RAYS
            measures[f"rim_{side}_{unit}"] = float(rim[ray]) * (width if side in ("left", "right") else height)
            measures[f"rim_{side}_mean_{unit}"] = float(widths[quadrant].mean())
            measures[f"rim_{side}_mean_share"] = float((rim / diameters)[quadrant].mean())
    return with_sides(measures, metadata.eye)


def with_sides(measures: dict[str, float], eye: str | None) -> dict[str, float]:
    """The picture's left and right rims under their anatomical names too, as this eye has them."""
    named = {key: value for key, value in measures.items() if not key.startswith(("rim_nasal", "rim_temporal"))}
    for anatomical, side in _SIDES.get(eye or "", {}).items():
        named |= {
            key.replace(side, anatomical): value for key, value in measures.items() if key.startswith(f"rim_{side}")
        }
    return named
