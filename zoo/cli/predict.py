"""Outline the optic disc and cup in photographs, and measure them. Run it again to go on after a stop."""

import argparse
from collections import Counter
from pathlib import Path

from zoo.api import load, load_recorded
from zoo.core.agreement import describe_agreement
from zoo.core.errors import ZooError, name_some, quoted
from zoo.core.machine import keep_freed_memory
from zoo.imaging.metadata_table import MetadataTable, read_metadata
from zoo.results.folder import JOURNAL, MODEL_TABLE, PATIENTS, REPORT, TABLE, ResultsFolder
from zoo.results.inputs import find_inputs
from zoo.results.job import Outcome, PredictionJob
from zoo.results.patients import visit_column
from zoo.results.row import Row
from zoo.runs.folder import Run

_WRITTEN = (TABLE, REPORT, PATIENTS, MODEL_TABLE)
_EXIT = "Exit status: 0 if every file was read, 1 if some could not be, 2 if nothing could be done."


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("zoo predict", description=__doc__, epilog=_EXIT)
    parser.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="photographs, or folders of them")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    parser.add_argument(
        "--weights",
        action="append",
        metavar="NAME_OR_PATH",
        help="a pack, a run or hf://OWNER/NAME; by default, onh_net. Give it again to average several",
    )
    parser.add_argument("--mirror", action="store_true", help="average with the outline of the mirrored picture")
    parser.add_argument(
        "--agreement",
        type=int,
        metavar="N",
        help="outline what at least this many graders would mark; by default the weights' own level, 3 of 4",
    )
    parser.add_argument(
        "--profile",
        metavar="NAME|FILE",
        help="the grader profile: a name in `zoo list`, or a file from `zoo calibrate`. By default, the results' own",
    )
    parser.add_argument("--metadata", type=Path, metavar="TABLE", help="each image's patient, eye and pixel size")
    parser.add_argument("--device", default="cpu", help="cpu, or a GPU such as cuda or mps")
    options = parser.parse_args(arguments)
    if options.metadata and options.metadata.resolve() in [(options.out / name).resolve() for name in _WRITTEN]:
        raise ZooError(f"{options.metadata} would be overwritten by the results. Choose another --out.")

    keep_freed_memory()
    inputs, others = find_inputs(options.paths)
    table = read_metadata(options.metadata, [item.path for item in inputs]) if options.metadata else None
    # Existing results keep their weights unless --weights names others.
    stored = ResultsFolder(options.out) if (options.out / JOURNAL).is_file() else None
    if stored and stored.entries and not options.weights and not options.mirror:
        predictor = load_recorded(next(reversed(stored.entries.values())), options.device)
    else:
        predictor = load(options.weights, options.device, mirror=options.mirror)
    pack, agreement = predictor.pack, predictor.level(options.agreement)
    profile = predictor.get_profile(options.profile) if options.profile else None
    level = describe_agreement(agreement, pack.provenance.graders)
    print(f"Weights: {pack.name}, trained on {', '.join(pack.provenance.sources)} ({level}).", flush=True)
    if any((run := Run(Path(own))).exists() and not run.is_finished() for own in predictor.origins):
        print("Their run has not finished: these are its best weights so far.")
    try:
        with ResultsFolder.writing(options.out, stored) as results:
            outcome = PredictionJob(predictor, table.facts if table else {}, agreement, profile).run(inputs, results)
    except KeyboardInterrupt:
        print("\nStopped. The same command goes on from here.")
        raise

    print(*_summary(outcome, results), sep="\n")
    if table:
        print(*_about_the_table(table, [item.path for item in inputs]), sep="\n")
    unread = [row for row in outcome.rows if row.status in ("unreadable", "too_large")]
    for row in unread[:10]:
        print(f"Not read: {row.image}: {row.reason}.")
    if others := [path for path in others if path.name not in _WRITTEN]:
        print(f"Skipped, because they are not pictures: {name_some(others)}.")
    print(f"Table   {options.out / TABLE}\nReport  {options.out / REPORT}\nNext    zoo review {quoted(options.out)}")
    return 1 if unread else 0


def _summary(outcome: Outcome, results: ResultsFolder) -> list[str]:
    counts = ", ".join(f"{n} {status}" for status, n in Counter(row.status for row in outcome.rows).most_common())
    doubtful = sum(row.status == "ok" and row.doubtful == "yes" for row in outcome.rows)
    notes = {
        "Grader profile: {}.": results.training.manifest and results.profiles.active_profile.name,
        "Doubtful: {}. The report shows these first, with the reason.": doubtful,
        "Already measured before: {}.": outcome.reused,
        "Measured anew, with other weights, another level or other metadata: {}.": outcome.renewed,
        "Other photographs that the results keep from earlier commands: {}.": outcome.earlier,
        "Kept what you had edited, or measured with other weights or another level, as {}.": name_some(results.kept),
        "Reviewed or corrected by you, and given so in the table: {}.": sum(
            bool(entry.shown.review) for entry in results.entries.values()
        ),
    }
    total = f"{len(outcome.rows)} {'photograph' if len(outcome.rows) == 1 else 'photographs'}: {counts}."
    return [
        total,
        *(note.format(value) for note, value in notes.items() if value),
        *outcome.notes,
        *_about_the_range(results),
        *_about_the_visits([entry.row for entry in results.entries.values()]),
    ]


def _about_the_visits(rows: list[Row]) -> list[str]:
    if not any(row.patient for row in rows):
        return []
    if column := visit_column(rows):
        return [f"{PATIENTS} has a row for each patient and '{column}'."]
    return [f"{PATIENTS} has one row for each patient. To keep visits apart, give the table a column 'visit'."]


def _about_the_range(results: ResultsFolder) -> list[str]:
    rows = [
        results.with_own_range(entry.row) for entry in results.entries.values() if "vertical_cdr" in entry.row.measures
    ]
    if not rows or any("vertical_cdr_low" in row.measures for row in rows):
        return []
    return [
        "These weights give no range for the CDR. `zoo agree --calibrate` sets one from 20 or more of your references."
    ]


def _about_the_table(table: MetadataTable, photographs: list[Path]) -> list[str]:
    given = (sum(bool(getattr(own, key)) for own in table.facts.values()) for key in ("patient", "eye", "pixel_mm"))
    lines = ["The metadata table gave {} patients, {} eyes and {} pixel sizes, counted by photograph.".format(*given)]
    if unlisted := [path for path in photographs if path not in table.facts]:
        lines.append(f"Not in the metadata table: {name_some(unlisted)}.")
    return [*lines, table.note] if table.unmatched else lines
