"""Reading runs, and joining the folds and seeds of one setting into one entry for each data set."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, name_some
from zoo.core.profiles import DEFAULT_PROFILE
from zoo.files.folders import is_hidden, require_folder
from zoo.files.hashing import key_of
from zoo.runs.config import Config, in_short
from zoo.runs.folder import Origin, Run
from zoo.runs.record import Evaluation, ScoredSet
from zoo.scoring.scores import KEYS, ImageScores
from zoo.scoring.summary import AUC, Summary, mean_scores, summarise

_TRAINING_DATA = ("data.root", "data.repeats")
_LONGEST_VALUE = 40


@dataclass
class Scored:
    """One run's scores on one data set.

    Attributes:
        label: val, test, test2...
        rows: By a key that stands for the photograph and its reference together.
    """

    run: Run
    label: str
    origin: Origin
    evaluation: Evaluation
    data: ScoredSet
    rows: dict[str, ImageScores]

    @cached_property
    def grader_rows(self) -> list[ImageScores]:
        return [row for row in self.run.grader_rows(self.label) if row.data == self.data.name]


@dataclass(eq=False)
class Entry:
    """A row of a leaderboard.

    Attributes:
        method: Its name without regard to what it was trained on.
    """

    name: str
    method: str
    members: list[Scored]

    @property
    def first(self) -> Scored:
        return self.members[0]

    @cached_property
    def images(self) -> dict[str, ImageScores]:
        """Each image once, however many seeds scored it: its mean scores, and whether any of them failed."""
        scored = defaultdict(list)
        for member in self.members:
            for key, row in member.rows.items():
                scored[key].append(row)
        return {key: _mean_row(rows) for key, rows in sorted(scored.items())}

    @cached_property
    def summary(self) -> Summary:
        summary = summarise(list(self.images.values()))
        rows = [row for member in self.members for row in member.rows.values()]
        if summary.glaucoma_auc is not None and len(rows) > summary.images:
            # Each seed's own CDRs: their mean would do better than any model that can be used.
            pooled = summarise(rows)
            summary.glaucoma_auc, summary.spread[AUC].interval = pooled.glaucoma_auc, pooled.spread[AUC].interval
        return summary

    @property
    def scoring(self) -> tuple[object, ...]:
        """Equal for entries that were scored on the same images in the same way."""
        return tuple(self.images), self.first.data.agreement, self.first.evaluation.crops

    @property
    def seen(self) -> int:
        return sum(row.seen_in_training for row in self.images.values())

    @property
    def has_learnt_its_set(self) -> bool:
        """From the data set that it is scored on, though not from these images."""
        data = self.first.data
        return data.name in self.first.origin.sources if data.learnt is None else data.learnt

    @property
    def trained_on(self) -> str:
        return " + ".join(self.first.origin.sources)

    def mean_of(self, figure: Callable[[Scored], Any]) -> float | None:
        """Over its runs. None where weights came without that figure."""
        figures = list(map(figure, self.members))
        return None if None in figures else statistics.fmean(figures)

    def spread_of_runs(self, key: str) -> float | None:
        means = [means[key] for means in self._means_of_runs if key in means]
        return statistics.stdev(means) if len(means) > 1 else None

    @cached_property
    def _means_of_runs(self) -> list[dict[str, float]]:
        return [mean_scores(list(member.rows.values())) for member in self.members if len(self.members) > 1]


def find_runs(paths: Sequence[Path]) -> list[Run]:
    """Each path is a run, the --out of `zoo test`, or a folder with those at any depth."""

    def below(folder: Path) -> list[Run]:
        if _is_ours(Run(folder)):
            return [Run(folder)]
        inside = (path for path in sorted(folder.iterdir()) if path.is_dir() and not is_hidden(path))
        return [run for path in inside if _is_ours(Run(path)) or not path.is_symlink() for run in below(path)]

    found = {path: below(require_folder(path)) for path in paths}
    if empty := [path for path, runs in found.items() if not runs]:
        raise ZooError(f"{name_some(empty)}: no run folder, and none inside it.")
    return list({run.folder.resolve(): run for runs in found.values() for run in runs}.values())


def read_entries(runs: Sequence[Run], split: str | None) -> tuple[list[Entry], list[str]]:
    """The entries, and a note for each run that has nothing to compare."""
    notes = []
    members: dict[object, list[Scored]] = defaultdict(list)
    trainings: dict[object, dict[str, int]] = defaultdict(dict)
    for run in runs:
        if not (found := _told_from_repeats(_read_scored(run, split), trainings)):
            why = (
                "has not finished"
                if run.exists() and not run.is_finished()
                else f"has no {split or 'val or test'} scores"
            )
            notes.append(f"Left out: {run.folder} {why}.")
        for scored in found:
            # Folds differ in their validation images on purpose. Test scores join only on the same images.
            images = frozenset(scored.rows) if scored.evaluation.split == "test" else (scored.label, scored.data.name)
            members[_key(scored.origin.setting), images, scored.data.agreement, scored.evaluation.crops].append(scored)
    origins = [own[0].origin for own in members.values()]
    names, methods = _names(origins), _names([replace(origin, setting=_method(origin)) for origin in origins])
    return [Entry(*entry) for entry in zip(names, methods, members.values(), strict=True)], notes


def _told_from_repeats(found: list[Scored], trainings: dict[object, dict[str, int]]) -> list[Scored]:
    """Other weights from the same setting, fold and seed are no further fold or seed. The model's code may differ."""
    if not (own := next((scored for scored in found if not scored.evaluation.weights), None)):
        return found
    config = own.run.read_config()
    earlier = trainings[_key(own.origin.setting), config["data"]["fold"], config["seed_everything"]]
    if (number := earlier.setdefault(own.evaluation.weights_sha256, len(earlier) + 1)) == 1:
        return found
    return [replace(s, origin=replace(s.origin, setting=s.origin.setting | {"repeat": number})) for s in found]


def _is_ours(run: Run) -> bool:
    return run.exists() or (run.metrics.is_file() and any(run.folder.glob("*_per_image.csv")))


def _read_scored(run: Run, split: str | None) -> list[Scored]:
    record, found = run.read(), []
    for label, evaluation in record.evaluations.items():
        if split in (None, evaluation.split) and (origin := run.origin(record, evaluation)):
            rows = run.rows(label)
            for data in evaluation.sets:
                own = {row.reference_hash: row for row in rows if row.data == data.name}
                found.append(Scored(run, label, _add_profile(origin, data), evaluation, data, own))
    return found


def _add_profile(origin: Origin, data: ScoredSet) -> Origin:
    """Scores with another grader profile than the default are an entry of their own."""
    if data.profile == DEFAULT_PROFILE:
        return origin
    setting = origin.setting | {"profile": data.profile}
    return replace(origin, title=f"{origin.title} (profile {data.profile})", setting=setting)


def _mean_row(rows: list[ImageScores]) -> ImageScores:
    if len(rows) == 1:
        return rows[0]
    scores = {key: [row[key] for row in rows if row[key] is not None] for key in KEYS}
    means: dict[str, Any] = {key: statistics.fmean(values) for key, values in scores.items() if values}
    means |= {mark: any(row[mark] for row in rows) for mark in ("failed", "seen_in_training")}
    return replace(rows[0], **means)


def _key(setting: Config) -> str:
    return key_of(sorted(setting.items()))


def _method(origin: Origin) -> Config:
    return {key: value for key, value in origin.setting.items() if key not in _TRAINING_DATA}


def _names(origins: Sequence[Origin]) -> list[str]:
    """For each, its title, then whatever tells its setting from its namesakes."""
    keys = [_key(origin.setting) for origin in origins]
    settings = dict(reversed(list(zip(keys, origins, strict=True))))
    names: dict[str, str] = {}
    for title in {origin.title for origin in settings.values()}:
        namesakes = {key: origin for key, origin in settings.items() if origin.title == title}
        options = dict.fromkeys(option for origin in namesakes.values() for option in origin.setting)
        differing = [o for o in options if len({repr(origin.setting.get(o)) for origin in namesakes.values()}) > 1]
        for tell in (_briefly, _exactly):
            names |= {key: " ".join([title, *tell(origin, differing)]) for key, origin in namesakes.items()}
            if len({names[key] for key in namesakes}) == len(namesakes):
                break
    return [names[key] for key in keys]


def _briefly(origin: Origin, options: list[str]) -> list[str]:
    others = [option for option in options if option not in _TRAINING_DATA] if "data.root" in options else options
    told = [f"{key.rpartition('.')[2]}={in_short(origin.setting[key])}" for key in others if key in origin.setting]
    return [*told, *([f"on {' + '.join(origin.sources)}"] if "data.root" in options else [])]


def _exactly(origin: Origin, options: list[str]) -> list[str]:
    """Where the brief forms are alike: each value that is short enough in full, and a key of each longer one."""
    told = []
    for key, value in ((key, origin.setting[key]) for key in options if key in origin.setting):
        text = str(value) if len(str(value)) <= _LONGEST_VALUE else f"{in_short(value)}#{key_of(value)[:4]}"
        told.append(f"{key.rpartition('.')[2]}={text}")
    return told
