"""The human level: how well one grader agrees with the others."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from zoo.core.agreement import majority
from zoo.imaging.masks import Masks
from zoo.references.votes import consensus
from zoo.scoring.scores import close_up, score, vertical_cdr


@dataclass
class Panel:
    scores: dict[str, float]  # of each grader against the majority of the others, as a mean over the graders
    cdrs: list[float]  # each grader's own


def judge_panel(opinions: Sequence[Masks], recorded_cdrs: Sequence[float], *, are_graders: bool) -> Panel:
    """A grader's CDR is set against the mean of the others'. `are_graders` is False for a vote map's levels."""
    opinions, rows = close_up(*opinions), []
    for number, own in enumerate(opinions):
        others = [*opinions[:number], *opinions[number + 1 :]]
        rows.append(score(own, consensus(others, majority(len(others)))))
    keys = [key for key in rows[0] if "cdr" not in key and all(key in row for row in rows)]
    scores = {key: statistics.fmean(row[key] for row in rows) for key in keys}
    drawn = [cdr for masks in opinions if (cdr := vertical_cdr(masks)) is not None]
    if len(cdrs := list(recorded_cdrs) or drawn) > 1:
        errors = (abs(cdr - (sum(cdrs) - cdr) / (len(cdrs) - 1)) for cdr in cdrs)
        scores["vertical_cdr_error"] = statistics.fmean(errors)
    return Panel(scores, cdrs if recorded_cdrs or are_graders else [])
