"""Rank runs in a leaderboard, and write it as CSV, Markdown, LaTeX and an offline page with plots."""

import argparse
from pathlib import Path


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("zoo compare", description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="run folders, or folders that hold them")
    parser.add_argument("--out", type=Path, default=Path("comparison"), metavar="DIR", help="by default, comparison")
    parser.add_argument(
        "--baseline", metavar="RUN", help="a run or a row to take differences from; by default the first"
    )
    parser.add_argument("--split", choices=["val", "test"], help="by default, whichever scores the runs have")
    parser.add_argument("--published", action="store_true", help="show published figures beside Drishti-GS test scores")
    options = parser.parse_args(arguments)
    from zoo.reports.comparison.folder import compare

    print(compare(options.runs, options.out, options.split, options.baseline, options.published), end="")
