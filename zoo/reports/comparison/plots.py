"""A board's plots, each as an SVG file's bytes."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from zoo.reports.comparison.entries import Entry
from zoo.reports.tables import HEADLINE

# Names are users' text, so a dollar sign is no formula.
STYLE = {"text.parse_math": False, "svg.fonttype": "none", "font.size": 10, "axes.grid": True, "grid.alpha": 0.3}


def draw_all(entries: Sequence[Entry]) -> dict[str, bytes]:
    """By caption. A plot with nothing to show is left out."""
    drawings = {
        "Learning curves: validation F1 against training time, a line for each run": _curves,
        "Each image's scores: median, quartiles and outliers": _boxes,
        "Bland-Altman plots of the vertical CDR: the bias, and the limits that hold 95% of differences": _bland_altman,
    }
    files = {}
    with matplotlib.rc_context(STYLE):
        for caption, draw in drawings.items():
            if figure := draw(entries):
                figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
                files[caption] = file.getvalue()
    return files


def _label(entry: Entry) -> str:
    return textwrap.fill(entry.name, 44)


def _lines(entries: Sequence[Entry]) -> int:
    return max(_label(entry).count("\n") + 1 for entry in entries)


def _panels(columns: int, height: float, rows: int = 1, **sharing: bool) -> tuple[Figure, Any]:
    figure = Figure((12 if columns > 1 else 5, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing).ravel()


def _curves(entries: Sequence[Entry]) -> Figure | None:
    figure, axes = _panels(2, 3.6 + 0.07 * len(entries) * _lines(entries))
    lines = {}
    for number, entry in enumerate(entries):
        for history in (member.run.epochs() for member in entry.members):
            for axis, key in zip(axes, ("val/disc_f1", "val/cup_f1"), strict=True):
                if points := [(row["train/seconds"] / 60, row[key]) for row in history if key in row]:
                    (lines[_label(entry)],) = axis.plot(*zip(*points, strict=True), ".-", c=f"C{number}", lw=1, ms=5)
    for axis, name in zip(axes, ("disc", "cup"), strict=True):
        axis.set(xlabel="minutes", ylabel=f"{name} F1")
        # The first epochs would squeeze the part that differs into a line.
        if ends := [max(line.get_ydata()) for line in axis.lines]:
            axis.set_ylim(max(0, min(ends) - max(0.02, 1.5 * (1 - min(ends)))), min(1.002, max(ends) + 0.01))
    if not lines:
        return None
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def _boxes(entries: Sequence[Entry]) -> Figure | None:
    keys = [key for key in HEADLINE if any(entry.summary[key] is not None for entry in entries)]
    if not keys:
        return None
    figure, axes = _panels(len(keys), 1 + (0.25 + 0.17 * _lines(entries)) * len(entries), sharey=True)
    for axis, key in zip(axes, keys, strict=True):
        for number, entry in enumerate(entries):
            if values := [row[key] for row in entry.images.values() if row[key] is not None]:
                look = {"boxprops": {"facecolor": f"C{number}", "alpha": 0.6}, "medianprops": {"color": "black"}}
                axis.boxplot(
                    values, positions=[-number], widths=0.6, orientation="horizontal", patch_artist=True, **look
                )
        axis.set_xlabel(key)
    axes[0].set_yticks([-number for number in range(len(entries))], list(map(_label, entries)))
    return figure


def _bland_altman(entries: Sequence[Entry]) -> Figure | None:
    measured = [(number, entry) for number, entry in enumerate(entries) if entry.summary.vertical_cdr_bias is not None]
    if not measured:
        return None
    rows = -(-len(measured) // 3)
    figure, axes = _panels(min(3, len(measured)), (3 + 0.2 * _lines(entries)) * rows, rows, sharex=True, sharey=True)
    for axis, (number, entry) in zip(axes, measured, strict=False):
        # Each run's own CDRs: a mean over seeds would have narrower limits than any model that can be used.
        scored = [row for member in entry.members for row in member.rows.values() if row.vertical_cdr_error is not None]
        pairs = [(row.vertical_cdr, row.reference_cdr) for row in scored if not row.failed]
        predicted, reference = np.array(pairs).T
        difference = predicted - reference
        bias, limit = difference.mean(), 1.96 * difference.std(ddof=int(len(pairs) > 1))
        axis.plot((predicted + reference) / 2, difference, ".", c=f"C{number}")
        for level, style in ((bias, "-"), (bias - limit, "--"), (bias + limit, "--")):
            axis.axhline(level, c="black", ls=style, lw=0.8)
        limits = f"bias {bias:+.3f}, limits {bias - limit:+.3f} to {bias + limit:+.3f}"
        left_out = f"\nwithout {len(scored) - len(pairs)} that were not measured" if len(pairs) < len(scored) else ""
        axis.set_title(f"{_label(entry)}\n{limits}{left_out}", size=10)
    for axis in axes[len(measured) :]:
        axis.set_visible(False)
    figure.supxlabel("mean of predicted and reference CDR", size=10)
    figure.supylabel("predicted less reference", size=10)
    return figure
