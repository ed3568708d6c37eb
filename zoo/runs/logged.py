"""What W&B gets of a run folder, and under which keys."""

from collections.abc import Iterable
from typing import Any

from zoo.runs.folder import Run
from zoo.runs.record import Evaluation
from zoo.scoring.summary import DEFINITIONS

LEFT_OUT = "left_out"
LEADING = ("cup_f1", "disc_f1", "vertical_cdr_error")
_KEYS = (*DEFINITIONS, "images", "failures")


def private_settings() -> Any:
    """By default W&B also takes the console, the host's name, the program's path and the git state."""
    import wandb

    return wandb.Settings(
        console="off",
        disable_git=True,
        disable_job_creation=True,
        save_code=False,
        host="",
        program="zoo",
        x_disable_meta=True,
        x_disable_machine_info=True,
        x_disable_stats=True,
        x_save_requirements=False,
        init_timeout=30,
        finish_timeout_raises=True,
    )


def score_summary(label: str, evaluation: Evaluation) -> dict[str, Any]:
    """Two runs share a data set's key only if they were scored on the same images in the same way."""
    summary: dict[str, Any] = {}
    if label == "val":  # What the curves and a sweep follow.
        summary |= {f"val/{key}": evaluation[key] for key in (*_KEYS, "agreement", "crops", "prediction_seconds")}
    for scored in evaluation.sets:
        scores = evaluation.by_data.get(scored.name, evaluation)
        groups = [evaluation.split, *([LEFT_OUT] if evaluation.split == "test" and scored.learnt is False else [])]
        summary |= {f"{group}/{evaluation.board(scored)}/{key}": scores[key] for group in groups for key in _KEYS}
    return {key: value for key, value in summary.items() if value is not None}


def boards_in(keys: Iterable[str], group: str) -> list[str]:
    """The beginnings, such as `test/Drishti-GS1`, of a group's keys."""
    return sorted({key.rpartition("/")[0] for key in keys if key.startswith(f"{group}/") and key.count("/") == 2})


def run_summary(run: Run) -> dict[str, Any]:
    """All that is known of a run: its last epoch, and each evaluation over that."""
    record = run.read()
    known: dict[str, Any] = {key: value for row in run.epochs() for key, value in row.items()}
    for label, evaluation in record.evaluations.items():
        known |= score_summary(label, evaluation)
    return known | {"parameters": record.parameters}
