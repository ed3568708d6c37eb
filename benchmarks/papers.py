"""Both papers' tables from finished studies, into results/papers.json and the plots of docs/papers.md.

Usage: papers.py RUNS. That folder holds the studies that docs/papers.md lists.
"""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

from common import RESULTS, ROOT, keep
from matplotlib.figure import Figure

from zoo.files.tables import read_rows
from zoo.reports.comparison.entries import Entry, find_runs, read_entries
from zoo.reports.comparison.leaderboards import difference
from zoo.scoring.scores import ImageScores
from zoo.scoring.summary import Summary, summarise

PLOTS = ROOT / "docs" / "pictures"
PARTS = {"gan": "GAN", "tl": "transfer learning", "da": "augmentation"}
# The cup's F1 in table 1 of Jiang, Tan and Peng.
PUBLISHED = {"plain": 0.831, "da": 0.845, "tl": 0.860, "tl+da": 0.867}
PUBLISHED |= {"gan": 0.889, "gan+da": 0.896, "gan+tl": 0.897, "gan+tl+da": 0.905}

Study = dict[str, Entry]


def read_study(folder: Path, split: str) -> Study:
    return {entry.name: entry for entry in read_entries(find_runs([folder]), split)[0]}


def estimates(summary: Summary) -> dict[str, Any]:
    scores = {key: {"mean": summary[key], **vars(spread)} for key, spread in summary.spread.items()}
    return {"images": summary.images, "failures": summary.failures, **scores}


def describe(study: Study) -> dict[str, Any]:
    return {
        name: estimates(entry.summary)
        | {key: entry.first.evaluation[key] for key in ("split", "agreement", "crops", "trained_on")}
        | {key: getattr(entry.first.origin.training, key) for key in ("epochs", "hardware")}
        | {"cup_f1_of_each_run": [member.evaluation.cup_f1 for member in entry.members]}
        for name, entry in study.items()
    }


def gain(pairs: list[tuple[Entry, Entry]]) -> dict[str, Any]:
    """The first of each pair less the second: for each image, the mean over the pairs."""
    sides = (Entry("", "", [member for entry in side for member in entry.members]) for side in zip(*pairs, strict=True))
    return estimates(difference(*sides))


def gains_of_parts(study: Study) -> dict[str, Any]:
    def without(name: str, part: str) -> str:
        return "+".join(other for other in name.split("+") if other != part) or "plain"

    having = {part: [name for name in study if part in name.split("+")] for part in PARTS}
    return {PARTS[p]: gain([(study[name], study[without(name, p)]) for name in names]) for p, names in having.items()}


def on_crops(entry: Entry) -> dict[str, Any]:
    """What score_on_crops.py has left in each run."""
    folds = [read_rows(m.run.folder / "val_on_crops.csv", ImageScores) for m in entry.members]
    each = [statistics.fmean(row["cup_f1"] for row in rows) for rows in folds]
    return estimates(summarise([row for rows in folds for row in rows])) | {"cup_f1_of_each_run": each}


def plot_table_1(study: Study) -> Figure:
    axis = (figure := Figure((7, 3.4), layout="constrained")).subplots()
    names = list(PUBLISHED)
    for place, name in enumerate(names):
        summary = study[name].summary
        axis.plot(summary.spread["cup_f1"].interval, [place, place], c="C0", lw=1)
        (ours,) = axis.plot(summary["cup_f1"], place, "o", c="C0")
        (theirs,) = axis.plot(PUBLISHED[name], place, "D", c="C1")
    axis.set(yticks=range(len(names)), yticklabels=names, xlabel="cup F1 on the 51 test images")
    axis.invert_yaxis()
    figure.legend([ours, theirs], ["ours, with its 95% interval", "published"], loc="outside upper center", ncols=2)
    return figure


def plot_patch_sizes(study: Study) -> Figure:
    errors, times = (figure := Figure((9, 3.4), layout="constrained")).subplots(1, 2)
    sizes = sorted(name.removeprefix("patch_") for name in study)
    values = [[row["cup_oe"] for row in study[f"patch_{size}"].images.values()] for size in sizes]
    errors.boxplot(values, tick_labels=sizes, medianprops={"color": "C0"})
    errors.plot(len(sizes), 0.1225, "D", c="C1")
    errors.set(xlabel="patch size, px", ylabel="cup OE, 50 images out of fold")
    measured = json.loads((RESULTS / "patch_sizes.json").read_bytes())["training_seconds_an_image"]
    times.plot(sizes, [measured[size] for size in sizes], "o-", label="ours, on two cores")
    times.plot(sizes, [5, 11, 32, 73, 95, 113], "D-", label="published: the mean OE, and the time on four Titan X")
    times.set(xlabel="patch size, px", ylabel="training seconds an image", yscale="log")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


if __name__ == "__main__":
    runs = Path(sys.argv[1])
    table_1 = {split: read_study(runs / "gl_net_table_1", split) for split in ("test", "val")}
    views, sizes, cups = (read_study(runs / n, "val") for n in ("gl_net_views", "patch_cnn_sizes", "patch_cnn_table_2"))
    results = {
        "gl_net_table_2": describe(read_study(runs / "gl_net_table_2", "test")),
        "packs": describe(read_study(runs / "gl_net_table_2", "val")),
        "gl_net_views": describe(views),
        "gain_over_frames": {name: gain([(views[name], views["frame_512"])]) for name in ("crop_128", "crop_256")},
        "gl_net_table_1": {split: describe(study) for split, study in table_1.items()},
        "gains_in_table_1": {split: gains_of_parts(study) for split, study in table_1.items()},
        "patch_cnn_sizes": describe(sizes),
        "gain_over_61_px": {name: gain([(entry, sizes["patch_61"])]) for name, entry in sizes.items()},
        "patch_cnn_table_2": describe(cups),
        "patch_cnn_table_2_at_120_px": {name: on_crops(entry) for name, entry in cups.items()},
    }
    keep("papers", results)
    plot_table_1(table_1["test"]).savefig(PLOTS / "gl_net_table_1.png", dpi=110)
    plot_patch_sizes(sizes).savefig(PLOTS / "patch_sizes.png", dpi=110)
