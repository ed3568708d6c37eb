"""Train each model once without each data set, test it on all of them, and tabulate that. Run it again to go on."""

import argparse
from pathlib import Path

from zoo.cli.flags import own_and_other_flags
from zoo.cli.study import FLAGS, run_study


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("zoo benchmark", description=__doc__, epilog=FLAGS, allow_abbrev=False)
    parser.add_argument("--model", nargs="+", action="extend", required=True, metavar="NAME", help="see `zoo list`")
    parser.add_argument("--data.root", dest="roots", nargs="+", action="extend", required=True, metavar="DIR")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], metavar="N", help="by default, 0")
    parser.add_argument(
        "--out", type=Path, default=Path("runs/benchmark"), metavar="DIR", help="by default, %(default)s"
    )
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="how many runs to train at once")
    options, flags = own_and_other_flags(parser, arguments)
    plan = {
        "runs": {name: {"model": name} for name in options.model},
        "common": {"data": {"root": options.roots}},
        "seeds": options.seeds,
        "leave_one_set_out": True,
    }
    return run_study(plan, "The benchmark", flags, options.out, options.jobs)
