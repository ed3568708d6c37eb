"""A measure's scatter and Bland-Altman plots, side by side, at the width of a journal's page."""

import io

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from zoo.agreement.statistics import Agreement

# Journals ask for embedded TrueType fonts.
_STYLE = {"font.size": 8, "pdf.fonttype": 42, "axes.spines.top": False, "axes.spines.right": False}
_UNITS = {"px": "pixels", "px2": "square pixels", "mm": "mm", "mm2": "mm²", "share": "share of the disc's diameter"}


def measure_in_words(key: str) -> str:
    name, _, unit = key.rpartition("_")
    return (f"{name} ({_UNITS[unit]})" if unit in _UNITS else key).replace("_", " ").replace("cdr", "CDR")


def draw_agreement(key: str, ours: np.ndarray, theirs: np.ndarray, found: Agreement, side: str) -> dict[str, bytes]:
    """By suffix, as PDF and as PNG at 300 dpi. `side` names our values."""
    words, files = measure_in_words(key), {}
    dots = {"s": 12, "c": "#1f5fa8", "alpha": 0.7 if found.n < 300 else 0.25, "lw": 0, "rasterized": found.n > 5000}
    digits = found.digits
    with matplotlib.rc_context(_STYLE):
        scatter, differences = (figure := Figure((7, 3.2), layout="constrained")).subplots(1, 2, width_ratios=(1, 1.35))
        low, high = min(ours.min(), theirs.min()), max(ours.max(), theirs.max())
        edges = (low - 0.06 * (high - low) - 1e-3, high + 0.06 * (high - low) + 1e-3)
        scatter.plot(edges, edges, c="grey", lw=0.7)
        scatter.scatter(theirs, ours, **dots)
        scatter.set(xlim=edges, ylim=edges, aspect=1, xlabel=f"Reference: {words}", ylabel=f"{side}: {words}")
        icc = "" if found.icc is None else f"\nICC {found.icc_text(2)}"
        scatter.text(0.04, 0.97, f"n = {found.n}{icc}", transform=scatter.transAxes, va="top")
        differences.scatter((ours + theirs) / 2, ours - theirs, **dots)
        lines = {"+1.96 SD": found.upper, "bias": found.bias, "\N{MINUS SIGN}1.96 SD": found.lower}
        for name, level in lines.items():
            differences.axhline(level, c="black", ls="-" if name == "bias" else "--", lw=0.7)
            value = f"{level:+z.{digits}f}".replace("-", "\N{MINUS SIGN}")
            differences.text(1.01, level, f"{name}\n{value}", transform=differences.get_yaxis_transform(), va="center")
        differences.margins(y=0.12)
        differences.set(xlabel=f"Mean of the two: {words}", ylabel=f"{side} \N{MINUS SIGN} reference")
        for axis, letter in ((scatter, "A"), (differences, "B")):
            axis.set_title(letter, loc="left", weight="bold")
        for suffix, metadata in (("pdf", {"CreationDate": None}), ("png", {})):
            figure.savefig(file := io.BytesIO(), format=suffix, dpi=300, metadata=metadata)
            files[suffix] = file.getvalue()
    return files
