"""Train every setting, fold and seed that a study lists, then compare them. Run it again to go on after a stop."""

import argparse
import sys
from pathlib import Path

from zoo.cli.flags import own_and_other_flags, study_settings
from zoo.core.errors import name_some
from zoo.runs.config import Config, read_config
from zoo.training.recipes import STUDIES, find_recipe

FLAGS = "Other flags, such as --trainer.max_epochs N, go to every `zoo fit`. The exit status is 1 if a run failed."


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("zoo study", description=__doc__, epilog=FLAGS, allow_abbrev=False)
    parser.add_argument("recipe", metavar="FILE|STUDY", help="a YAML file, or a study in `zoo list`")
    parser.add_argument("--out", type=Path, metavar="DIR", help="by default, runs/ and the study's name")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="how many runs to train at once")
    options, flags = own_and_other_flags(parser, arguments)
    recipe = find_recipe(options.recipe, STUDIES)
    return run_study(read_config(recipe), str(recipe), flags, options.out or Path("runs") / recipe.stem, options.jobs)


def run_study(plan: Config, origin: str, flags: list[str], out: Path, jobs: int) -> int:
    settings = study_settings(plan, origin, flags, out, jobs)
    from zoo.training.study import study

    result = study(settings)
    if result.failed:
        print(f"Failed, as the messages above say: {name_some(run.folder for run in result.failed)}.", file=sys.stderr)
    if result.comparison:
        print(result.comparison, end="")
    return int(bool(result.failed))
