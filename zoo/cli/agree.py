"""Compare a results folder's measures with a grader's: ICC, bias, limits of agreement, figures and a methods text."""

import argparse
import sys
from pathlib import Path

from zoo.core.errors import name_some
from zoo.files.records import as_json
from zoo.reports.tables import table
from zoo.results.folder import AGREEMENT, ResultsFolder
from zoo.results.reviewed import bring_up_to_date


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("zoo agree", description=__doc__)
    parser.add_argument("results", type=Path, metavar="RESULTS", help="the --out folder of `zoo predict`")
    parser.add_argument(
        "reference",
        type=Path,
        metavar="REFERENCE",
        help="a folder of masks, a spreadsheet, or a grader of `zoo review`",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help=f"by default, {AGREEMENT}/ in the results")
    parser.add_argument("--json", action="store_true", help="print the statistics as JSON")
    parser.add_argument(
        "--values", metavar="model|GRADER", help="whose values to take from the results; by default, the table's"
    )
    parser.add_argument(
        "--calibrate", action="store_true", help="also set the CDR's range in the results to this reference"
    )
    options = parser.parse_args(arguments)
    from zoo.agreement.study import AgreementStudy

    out = options.out or options.results / AGREEMENT
    with ResultsFolder.writing(ResultsFolder.require(options.results)) as results:
        notes = bring_up_to_date(results)
        study = AgreementStudy(results, options.reference, options.values)
        if options.calibrate:
            results.set_own_range(ends := study.own_range())
            notes.append(
                f"The CDR's range in {options.results} now reaches from {ends.below:+.3f} to {ends.above:+.3f} around "
                f"the model's CDR. Checked on photographs that were not used to set it, it contained {ends.held:.0%} "
                f"of the {ends.references} references."
            )
    results.kept += study.write(out)
    notes += [*results.about_kept(), *study.caveats()]
    if study.reference.unmatched:
        notes.append(f"References that match no photograph: {name_some(study.reference.unmatched, 10)}.")
    rows = []
    for key, own in study.found.items():
        digits, icc = own.digits, own.icc_text(3)
        limits, error = f"{own.lower:+z.{digits}f} to {own.upper:+z.{digits}f}", f"{own.mean_absolute_error:.{digits}f}"
        rows.append([key, str(own.n), str(own.left_out), icc, f"{own.bias:+z.{digits}f}", limits, error])
    heading = ["measure", "n", "left out", "ICC (95% interval)", "bias", "limits of agreement", "mean absolute error"]
    text = f"{study.side} values minus the reference's:\n\n{table(heading, rows)}\n"
    print(as_json(study.summary()) if options.json else text)
    print(
        *notes,
        f"The figures, the tables and methods.md are in {out}.",
        sep="\n",
        file=sys.stderr if options.json else sys.stdout,
    )
