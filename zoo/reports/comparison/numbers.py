"""leaderboard.csv: every figure of a comparison, unrounded."""

from collections.abc import Iterator, Sequence
from typing import Any

from zoo.files.tables import csv_text
from zoo.reports.comparison.across import Across, mean_over_sets
from zoo.reports.comparison.leaderboards import Leaderboard
from zoo.reports.comparison.sections import prediction_hardware, prediction_seconds, training_hardware, training_seconds
from zoo.reports.tables import HUMAN
from zoo.scoring.scores import KEYS
from zoo.scoring.summary import DEFINITIONS, Summary

FORMAT = 2
_PARTS = ("", "_low", "_high")
_COLUMNS = (
    *("board", "rank", "name", "kind", "split", "data", "agreement", "crops", "images", "failures", "seen_in_training"),
    *(f"{key}{part}" for key in DEFINITIONS for part in (*_PARTS, "_std_of_runs")),
    "baseline",
    *(f"{key}_difference{part}" for key in KEYS for part in _PARTS),
    *("runs", "parameters", "training_seconds", "prediction_seconds", "trained_on", "hardware", "prediction_hardware"),
    *("graders", "method", "learnt_this_set", "source", "format"),
)


def leaderboard_csv(boards: Sequence[Leaderboard], across: Sequence[Across]) -> str:
    rows = [row for number, board in enumerate(boards, 1) for row in _board_rows(board, number)]
    rows += [
        {"name": method, "method": method, "kind": "mean", "split": own.split, "data": " + ".join(own.columns)}
        | {key: mean_over_sets(cells, key) for key in DEFINITIONS}
        for own in across
        for method, cells in own.by_method.items()
    ]
    return csv_text(_COLUMNS, (row | {"format": FORMAT} for row in rows))


def _board_rows(board: Leaderboard, number: int) -> Iterator[dict[str, Any]]:
    shared = {"board": number, "split": board.split, "data": board.data.name}
    scoring = {"agreement": board.data.agreement, "graders": board.data.graders, "crops": board.crops}
    for entry in board.entries:
        yield {
            **shared,
            **scoring,
            **{"rank": board.rank(entry), "name": entry.name, "kind": "measured", "baseline": board.baseline.name},
            **{"images": board.images, "failures": entry.summary.failures, "seen_in_training": entry.seen},
            **_with_intervals(entry.summary, ""),
            **_with_intervals(board.differences.get(entry), "_difference"),
            **{f"{key}_std_of_runs": entry.spread_of_runs(key) for key in DEFINITIONS},
            **{"runs": len(entry.members), "parameters": entry.first.evaluation.parameters},
            **{"training_seconds": training_seconds(entry), "hardware": training_hardware(entry)},
            **{"prediction_seconds": prediction_seconds(entry), "prediction_hardware": prediction_hardware(entry)},
            **{"trained_on": entry.trained_on, "method": entry.method, "learnt_this_set": entry.has_learnt_its_set},
            "source": "; ".join(str(member.run.folder) for member in entry.members),
        }
    if board.human:
        yield shared | {"name": HUMAN, "kind": "human", "images": board.human.images} | _with_intervals(board.human, "")
    for row in board.published:
        yield shared | {"name": row["name"], "kind": "published", "source": row["source"]} | row["scores"]


def _with_intervals(summary: Summary | None, suffix: str) -> dict[str, Any]:
    return {
        f"{key}{suffix}{part}": value
        for key, spread in (summary.spread if summary else {}).items()
        for part, value in zip(_PARTS, [summary and summary[key], *(spread.interval or ())], strict=False)
    }
