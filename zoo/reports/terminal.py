"""Run folders as W&B's terminal dashboard reads them. It sorts charts by name, and so the names decide their order."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zoo.files.writing import write_text
from zoo.runs.folder import Run
from zoo.runs.logged import LEADING, boards_in, private_settings, run_summary

_SHORT = dict(zip(LEADING, ("cup F1", "disc F1", "error of CDR"), strict=True))


def write_for_leet(runs: Sequence[Run], folder: Path) -> Path:
    """One offline W&B run for each, whether it was logged in one part, several or none. Returns their folder."""
    os.environ |= {"WANDB_SILENT": "true", "WANDB_ERROR_REPORTING": "false"}
    import wandb

    summaries = list(map(run_summary, runs))
    boards = [board for split in ("test", "val") for board in boards_in(set().union(*summaries), split)]
    above = os.path.commonpath([run.folder.resolve().parent for run in runs])
    for run, summary in zip(runs, summaries, strict=True):
        place, scores = run.folder.resolve().relative_to(above).as_posix(), _final_scores(summary, boards)
        setting = run.setting() if run.exists() else {}
        options = {
            "id": re.sub(r"[^\w.=+-]", "_", place)[-100:],  # The list of runs shows this, and not their names.
            "name": run.read().title or place,
            # No texts, which may be paths: these runs could be synced like any others.
            "config": {
                key.replace(".", " "): value for key, value in setting.items() if isinstance(value, int | float)
            },
        }
        with wandb.init(
            mode="offline", dir=folder, project="fundus-zoo", settings=private_settings(), **options
        ) as own:
            # A final score is drawn as a level line.
            for row in run.epochs() or [{"epoch": 0}, {"epoch": 1}]:
                own.log(
                    scores | {_curve(key): value for key, value in row.items() if "/" in key}, step=int(row["epoch"])
                )
    wandb.teardown()
    written = sorted(path.name for path in folder.glob("wandb/offline-run-*"))
    # Otherwise it opens with the newest run alone.
    shown = {"selected_runs": written, "pinned_run": written[-1], "latest_run": written[-1]}
    write_text(folder / "wandb" / ".wandb-leet.json", json.dumps(shown))
    return folder / "wandb"


def _final_scores(summary: dict[str, Any], boards: list[str]) -> dict[str, float]:
    return {
        f"{number:0{len(str(len(boards)))}} {short}, {board.replace('/', ' ')}": summary[key]
        for number, board in enumerate(boards, 1)
        for score, short in _SHORT.items()
        if (key := f"{board}/{score}") in summary
    }


def _curve(key: str) -> str:
    return f"{'curve' if key.removeprefix('val/') in LEADING or key == 'train/loss' else 'more'}: {key}"
