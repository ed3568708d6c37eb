"""Turn a run into a weights pack: a folder and a wheel, either of which pip installs."""

import argparse
from pathlib import Path

from zoo.core.install import format_pip_command
from zoo.files.text import read_text
from zoo.packs.lookup import find_weights
from zoo.runs.folder import Run


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("zoo pack", description=__doc__)
    parser.add_argument("weights", metavar="RUN")
    parser.add_argument("--name", help="what --weights will call it; by default, the model's name")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the new folder; by default, weights/NAME")
    parser.add_argument("--version", default="1.0", help="raise it, so that pip replaces an installed pack")
    parser.add_argument("--notes", type=Path, metavar="FILE", help="Markdown to add to the model card")
    parser.add_argument(
        "--folds",
        type=Path,
        nargs="+",
        default=[],
        metavar="RUN",
        help="folds or a benchmark of the same recipe: their scores go on the card, and they calibrate the CDR's range",
    )
    parser.add_argument(
        "--int8", action="store_true", help="run a transformer's linear layers in 8 bits, which is faster on a CPU"
    )
    options = parser.parse_args(arguments)
    find_weights(options.weights)  # Fails before torch is loaded.
    notes = read_text(options.notes) if options.notes else ""
    folds = [Run.open(folder) for folder in options.folds]
    from zoo.export.builder import build_project

    folder, wheel = build_project(
        options.weights, options.name, options.version, options.out, notes, folds, options.int8
    )
    print(f"Pack     {folder}\nWheel    {wheel} ({wheel.stat().st_size / 1e6:.1f} MB)")
    print(f"Install  {format_pip_command('install', wheel)}")
