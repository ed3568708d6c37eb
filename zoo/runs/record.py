"""metrics.json: what a run was, and how its weights have scored."""

import re
from dataclasses import dataclass, field, fields, replace
from typing import Literal, Self

from zoo.core.profiles import DEFAULT_PROFILE
from zoo.files.records import Format, Stored
from zoo.scoring.summary import Summary

_LABEL = re.compile(r"(val|test)\d*")


@dataclass(kw_only=True)
class Training:
    """A training's budget."""

    epochs: int = 0
    best_epoch: int = 0
    training_seconds: float = 0.0
    hardware: str = ""
    finetuned: bool = False


@dataclass(kw_only=True)
class ScoredSet:
    """One of the data sets in an evaluation.

    Attributes:
        name: For this machine.
        shared_name: For W&B and packs.
        public: Whether its pictures and file names may go to W&B unasked.
        learnt: Whether the weights have learnt from any part of it. None if that was not recorded.
        learnt_by_locator: Likewise for the disc locator.
        unlike_official: How this scoring differs from one on a public set's official test part. None if that was not
            recorded.
        profile: The grader profile that it was scored with.
    """

    name: str
    shared_name: str
    public: bool = False
    agreement: int | None = None
    graders: int | None = None
    learnt: bool | None = None
    learnt_by_locator: bool | None = None
    unlike_official: list[str] | None = None
    profile: str = DEFAULT_PROFILE


@dataclass(kw_only=True)
class Evaluation(Summary):
    """One scoring of one set of weights, with all that it takes to judge the figures.

    Attributes:
        crops: A `CropRule`.
        identity: Equal for evaluations on the same images and references, cropped by the same rule.
        hardware: What `prediction_seconds` was measured on.
        weights: The name that they were given by, where they are not the folder's own.
    """

    split: Literal["val", "test"]
    data: list[str]
    sets: list[ScoredSet]
    model: str
    trained_on: list[str]
    agreement: int | None
    graders: int | None
    crops: str
    seen_in_training: int
    seen_by_locator: int
    prediction_seconds: float
    hardware: str = ""
    identity: str
    weights: str | None = None
    weights_sha256: str = ""
    parameters: int = 0
    training: Training | None = None
    times_scored: int = 1

    def board(self, scored: ScoredSet) -> str:
        """A name that other scorings share only if they can be ranked with this one."""
        marks = [f"images {self.identity[:4]}"] if scored.unlike_official is None else scored.unlike_official
        marks = marks if scored.profile == DEFAULT_PROFILE else [*marks, f"profile {scored.profile}"]
        return scored.shared_name.replace("/", " ") + (f" ({', '.join(marks)})" if marks else "")

    def shared(self) -> Self:
        """Without the name of any private folder."""
        names = {scored.name: scored.shared_name for scored in self.sets}
        return replace(
            self,
            data=[names[name] for name in self.data],
            sets=[replace(scored, name=scored.shared_name) for scored in self.sets],
            by_data={names[name]: summary for name, summary in self.by_data.items()},
            weights=None,
        )


@dataclass(kw_only=True)
class RunRecord(Training):
    """
    Attributes:
        id: Its W&B run's.
        title: That run's name, and `method` its group's. Neither holds private text.
        sources: The names of the data sets that it trains on.
        typical_unsureness: The median of its best weights on its own photographs. Its flag is set by that.
        probe: What a plugin's best weights made of a fixed picture. A change to its code shows in that.
        evaluations: By label: val, test, test2... The file has them at its top level.
    """

    id: str = ""
    title: str = ""
    method: str = ""
    model: str = ""
    demo: bool = False
    parameters: int = 0
    sources: list[str] = field(default_factory=list)
    training_images: int = 0
    finished: bool = False
    typical_unsureness: float | None = None
    probe: list[float] | None = None
    evaluations: dict[str, Evaluation] = field(default_factory=dict)

    @property
    def budget(self) -> Training:
        return Training(**{own.name: getattr(self, own.name) for own in fields(Training)})


def evaluation_from_version_1(old: Stored) -> Stored:
    level = {"agreement": old["agreement"], "graders": old["agreement"] and 4}
    several = len(old["data"]) > 1
    sets = [
        # It gave one level for all its sets, and only Drishti-GS had several graders.
        {"name": name, "shared_name": name, **(level if not several or name == "Drishti-GS1" else {})}
        for name in old["data"]
    ]
    unrecorded = {"model": "", "trained_on": [], "prediction_seconds": 0.0}  # in the earliest files
    return unrecorded | old | level | {"sets": sets, "training": old.get("training") or None}


def _from_version_1(old: Stored) -> Stored:
    new = dict(old)
    for label in filter(_LABEL.fullmatch, old):
        new[label] = {"parameters": old.get("parameters", 0)} | evaluation_from_version_1(old[label])
        if label == "val" and old[label]["times_scored"] == 1:  # Scored by `fit` itself.
            new[label]["hardware"] = old.get("hardware", "")
    return new


class _RunFormat(Format[RunRecord]):
    def from_stored(self, stored: Stored) -> RunRecord:
        return super().from_stored(stored | {"evaluations": {k: stored[k] for k in filter(_LABEL.fullmatch, stored)}})

    def to_stored(self, record: RunRecord) -> Stored:
        stored = super().to_stored(record)
        evaluations = stored.pop("evaluations")
        return {**stored, **evaluations}


FORMAT = _RunFormat(RunRecord, [_from_version_1])


@dataclass
class SplitImage:
    image: str
    hash: str


@dataclass
class SavedSplit:
    """split.json"""

    train: list[SplitImage]
    val: list[SplitImage]


SPLIT_FORMAT = Format(SavedSplit)
