"""Show runs side by side in W&B's terminal dashboard, which needs no account.

Without runs, save a workspace with leaderboards, curves and overlays in a W&B project. That needs `wandb login`.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from zoo.core.errors import ZooError, quoted
from zoo.core.install import format_pip_command
from zoo.files.folders import is_unused
from zoo.reports.comparison.entries import find_runs
from zoo.reports.terminal import write_for_leet
from zoo.training.settings import WandbOptions


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("zoo dashboard", description=__doc__)
    parser.add_argument("runs", type=Path, nargs="*", metavar="RUN", help="run folders, or folders that hold some")
    parser.add_argument("--out", type=Path, metavar="DIR", help="only write the runs for `wandb leet` into this folder")
    parser.add_argument("--project", default=WandbOptions().project, help="the W&B project that holds the runs")
    parser.add_argument("--entity", default=os.getenv("WANDB_ENTITY"), help="the W&B user or team; by default, yours")
    options = parser.parse_args(arguments)
    if not options.runs and not options.out:
        _save_workspace(options.entity, options.project)
        return 0
    if not (runs := find_runs(options.runs)):
        raise ZooError("Name the runs to show: zoo dashboard RUN...")
    if options.out:
        if not is_unused(options.out):
            raise ZooError(f"{options.out} is in use, and is never overwritten. Choose another --out.")
        options.out.mkdir(parents=True, exist_ok=True)
        print(f"Open them with: wandb leet {quoted(write_for_leet(runs, options.out))}")
        return 0
    if not sys.stdout.isatty():
        raise ZooError("The dashboard needs a terminal. Without one, use --out DIR, or `zoo compare`.")
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run([sys.executable, "-m", "wandb", "leet", write_for_leet(runs, Path(folder))]).returncode


def _save_workspace(entity: str | None, project: str) -> None:
    if not importlib.util.find_spec("wandb_workspaces"):
        raise ZooError(
            "Name the runs to show in the terminal: zoo dashboard RUN... To save a workspace in a W&B project, "
            f"install one more package: {format_pip_command('install', 'wandb-workspaces')}"
        )
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    from zoo.reports.dashboard import workspace

    try:
        if not wandb.login(prompt=False, verify=False):
            raise ZooError("You are not logged in to W&B. Run `wandb login`, or name runs: zoo dashboard RUN...")
        api = wandb.Api()
        entity = entity or api.default_entity
        keys = {key for run in api.runs(f"{entity}/{project}") for key in run.summary_metrics}
        saved = workspace(entity, project, keys).save()
    except ZooError:
        raise
    except Exception as error:  # The client, its transport and the server each have errors of their own.
        raise ZooError(f"W&B did not save the workspace in the project {project}: {error}") from error
    print(f"Saved {saved.url}\nRun this again once the project has scores on another data set.")
