"""Score a folder of masks against references, paired by file stem."""

import argparse
import sys
from pathlib import Path

from zoo.core.errors import ZooError, name_some
from zoo.files.records import as_json
from zoo.files.tables import write_csv
from zoo.reports.tables import score_table
from zoo.scoring.folders import score_folders
from zoo.scoring.scores import KEYS


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("zoo score", description=__doc__)
    parser.add_argument("predicted", type=Path, metavar="PREDICTED_DIR")
    parser.add_argument("reference", type=Path, metavar="REFERENCE_DIR")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write each image's scores to this new file")
    options = parser.parse_args(arguments)
    if options.csv and options.csv.exists():
        raise ZooError(f"{options.csv} exists, and is never overwritten.")
    summary, rows = score_folders(options.predicted, options.reference)
    if options.csv:
        write_csv(options.csv, ["image", "failed", *KEYS, "vertical_cdr", "reference_cdr"], map(vars, rows))
    print(as_json(summary) if options.json else score_table(str(options.predicted), summary))
    notes = {
        "Scored as failures, for want of a prediction": summary.missing_predictions,
        "Not scored, for want of a reference": summary.missing_references,
        "Scored as they are, though they are in several parts or far from round": summary.misshapen_predictions,
    }
    for what, names in notes.items():
        if names:
            print(f"{what}: {name_some(names)}.", file=sys.stderr)
