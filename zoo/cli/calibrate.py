"""Fit a grader profile to five or more references, and apply it to every eye that no one has reviewed."""

import argparse
import sys
from pathlib import Path

from zoo.calibration.calibrate import Calibration, calibrate_profile
from zoo.core.errors import name_some, quoted
from zoo.core.machine import keep_freed_memory
from zoo.core.profiles import ProfileFit
from zoo.files.records import as_json
from zoo.packs.profile_file import PROFILE_FORMAT, record_fitted_images
from zoo.reports.tables import table
from zoo.results.folder import TABLE, ResultsFolder
from zoo.results.profile_history import PROFILE_FILE
from zoo.results.reviewed import bring_up_to_date


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("zoo calibrate", description=__doc__)
    parser.add_argument("results", type=Path, metavar="RESULTS", help="the --out directory of `zoo predict`")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument(
        "reference",
        type=Path,
        nargs="?",
        metavar="REFERENCE",
        help="a directory of masks, a spreadsheet with the columns image and vertical_cdr, or a reviewer's name",
    )
    action.add_argument("--undo", action="store_true", help="return to the profile that was active before")
    parser.add_argument("--json", action="store_true", help="print the profile and its errors as JSON")
    options = parser.parse_args(arguments)
    keep_freed_memory()
    with ResultsFolder.writing(ResultsFolder.require(options.results)) as results:
        lines = bring_up_to_date(results)
        if options.undo:
            results.undo_profile()
        else:
            calibration = calibrate_profile(results, options.reference)
            record_fitted_images(calibration.profile, calibration.fitted_images)
            results.set_profile(calibration.profile, calibration.fitted_images)
            lines += _describe_calibration(calibration)
        lines += bring_up_to_date(results, look_at_masks=False)
    profile, reviewed_count = results.profiles.active_profile, sum(bool(e.reviews) for e in results.entries.values())
    lines += [
        *results.about_kept(),
        f"The {len(results.entries) - reviewed_count} unreviewed photographs now have the profile {profile.name}."
        + (f" The {reviewed_count} reviewed ones are unchanged." if reviewed_count else ""),
        f"Table    {options.results / TABLE}",
    ]
    if profile.fit:
        lines.append(f"Profile  {options.results / PROFILE_FILE}, for `zoo predict --profile` on another cohort")
    if results.profiles.changes:
        lines.append(f"Undo     zoo calibrate {quoted(options.results)} --undo")
    print(*dict.fromkeys(lines), sep="\n", file=sys.stderr if options.json else sys.stdout)
    if options.json:
        print(as_json(PROFILE_FORMAT.to_stored(profile)))


def _describe_calibration(calibration: Calibration) -> list[str]:
    profile, fit = calibration.profile, calibration.profile.fit
    assert fit
    lines = [f"Not used, {reason}: {len(names)} ({name_some(names)})." for reason, names in calibration.skipped.items()]
    lines.append(_format_scores(fit))
    if not profile.weights:
        lines.append("The fitted profile is not clearly better, so the default profile is kept.")
    if calibration.training_image_count:
        lines.append(
            f"The weights were trained on {calibration.training_image_count} of these photographs, so the errors "
            "above are too low. Those photographs did not set the CDR's range."
        )
    if fit.coverage_interval and profile.margin is not None:
        lines.append(
            "The CDR's range is now the CDR +-{:.3f}. It is set to contain 80% of this reference's values "
            "(95% interval {:.0%} to {:.0%}).".format(profile.margin, *fit.coverage_interval)
        )
    return lines


def _format_scores(fit: ProfileFit) -> str:
    scores = {"vertical CDR error": fit.cdr_error} | {f"{name} Dice": pair for name, pair in fit.dice.items()}
    rows = [[name, *(f"{value:.3f}" for value in pair)] for name, pair in scores.items() if pair]
    return (
        f"{fit.image_count} reference {'masks' if fit.reference_type == 'masks' else 'CDRs'} of {fit.patient_count} "
        f"patients, cross-validated over patients:\n\n{table(['score', 'before (default)', 'after (fitted)'], rows)}\n"
    )
