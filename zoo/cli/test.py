"""Score a run or a pack on test images. Do it once, when the model is final: the test set must choose nothing."""

import argparse
from pathlib import Path

from zoo.cli.flags import own_and_other_flags, parse_flags
from zoo.core.errors import ZooError
from zoo.core.profiles import DEFAULT_PROFILE
from zoo.files.records import as_json
from zoo.packs.lookup import each_of, find_weights
from zoo.reports.tables import describe_budget, score_table
from zoo.training.settings import TestSettings

_OPTIONS = """\
A run is tested on the test part of its own data. These flags change that:
  --data.root DIR           test on this data set: on its test part if it has one, or else on all of it
  --data.test_masks DIR     a folder of references for the test images
  --data.test_agreement N   how many graders agree on those references
  --data.crops reference    crop around the reference, without the disc locator
  --data.crops given        take each picture as a finished crop
The --trainer.* and --wandb.* options of `zoo fit` apply too."""


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "zoo test", None, __doc__, _OPTIONS, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument(
        "weights", nargs="+", metavar="RUN", help="a run, or a pack's name or folder; several are averaged"
    )
    parser.add_argument("--mirror", action="store_true", help="average with the outline of the mirrored picture")
    parser.add_argument(
        "--profile",
        default=DEFAULT_PROFILE,
        metavar="NAME|FILE",
        help="the grader profile: a name in `zoo list`, a file from `zoo calibrate`, or `own` for each data set's own",
    )
    parser.add_argument("--split", choices=["test", "val"], default="test", help="val scores the validation images")
    parser.add_argument("--out", type=Path, help="a folder for the results; by default, the run's own")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    options, flags = own_and_other_flags(parser, arguments)
    for weights in each_of(options.weights):
        find_weights(weights)  # Fails before torch is loaded.
    if refused := [flag for flag in flags if flag.startswith(("--model", "--finetune"))]:
        raise ZooError(f"{refused[0]} cannot change: the model is the one in {options.weights[0]}.")
    given = parse_flags(flags, {})
    from zoo.training.test import test

    sections = {name: given.get(name, {}) for name in ("data", "trainer", "wandb")}
    settings = TestSettings(
        options.weights, options.split, options.out, mirror=options.mirror, profile=options.profile, **sections
    )
    if not (result := test(settings)):
        return
    scores = result.evaluation
    if options.json:
        print(as_json(scores))
        return
    print(score_table(f"{'Test' if options.split == 'test' else 'Validation'} on {', '.join(scores.data)}", scores))
    budget = f" for {describe_budget(scores.training)}" if scores.training else ""
    print(f"\n{scores.model}, trained on {', '.join(scores.trained_on)}{budget}.")
    if result.saved:
        run, label = result.saved
        print(f"Saved as '{label}' in {run.metrics}, with {label}_per_image.csv and {label}_overlays.png.")
    if result.wandb:
        print(f"W&B: {result.wandb}")
