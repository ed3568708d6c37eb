"""A run folder, or the --out folder of `zoo test`, which is one without a training. See docs/training.md."""

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, quoted
from zoo.files.folders import require_folder
from zoo.files.hashing import key_of
from zoo.files.tables import read_rows, write_rows
from zoo.files.text import read_yaml
from zoo.files.writing import replacing, write_bytes
from zoo.runs.config import (
    METHOD,
    NOT_OF_A_SETTING,
    SECTIONS,
    Config,
    config_from_version_1,
    flattened,
    merged,
    migrate_model_arguments,
    read_config,
)
from zoo.runs.record import FORMAT, Evaluation, RunRecord, Training
from zoo.scoring.scores import ImageScores


@dataclass
class Origin:
    """Where the weights of an evaluation come from.

    Attributes:
        title: What the user calls them.
        setting: What makes them the experiment that they are. Its folds and seeds share that.
        sources: The names of the data sets that they have learnt from.
    """

    title: str
    setting: Config
    sources: list[str]
    training: Training | None


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = folder / "config.yaml"
        self.metrics = folder / "metrics.json"
        self.split = folder / "split.json"
        self.history = folder / "history.csv"
        self.best = folder / "checkpoints" / "best.ckpt"
        self.last = folder / "checkpoints" / "last.ckpt"

    @classmethod
    def open(cls, folder: Path) -> Run:
        run = cls(require_folder(folder))
        if not run.exists():
            raise ZooError(f"{folder} is not a run folder: it has no config.yaml and metrics.json.")
        run.read()
        return run

    def exists(self) -> bool:
        """Whether a training has started here."""
        return self.config.is_file() and self.metrics.is_file()

    def read(self) -> RunRecord:
        return FORMAT.read(self.metrics) if self.metrics.exists() else RunRecord()

    def update(self, **values: Any) -> None:
        FORMAT.write(self.metrics, replace(self.read(), **values))

    def read_config(self) -> Config:
        config = read_config(self.config)
        if not all(isinstance(config.get(name), dict) for name in SECTIONS) or "finetune" not in config:
            raise ZooError(f"{self.config} has lost some of the settings that zoo wrote into it. Restore it.")
        # What a run does not state did not exist when it began, and so was not used.
        config = merged(dict.fromkeys(METHOD) | {"data": {"unlabelled": None}, "teacher": None}, config)
        config["model"] = migrate_model_arguments(config["model"].get("name"), config["model"])
        return config if "format" in read_yaml(self.config) else config_from_version_1(config)

    def is_finished(self) -> bool:
        return self.exists() and self.read().finished

    def setting(self) -> Config:
        """What makes this run the experiment that it is, under flat keys."""
        config = self.read_config()
        flat = flattened({section: config[section] for section in ("model", "data", "trainer", *METHOD)})
        flat["finetune"] = config["finetune"] and self._identify_weights(config["finetune"])
        flat["teacher"] = config["teacher"] and list(map(self._identify_weights, config["teacher"]))
        return {key: value for key, value in flat.items() if key not in NOT_OF_A_SETTING}

    def _identify_weights(self, weights: str) -> str:
        """Identify another run by its setting, since each fold may use an earlier run of the same fold."""
        is_other_run = Run(Path(weights)).exists() and Path(weights).resolve() != self.folder.resolve()
        return key_of(Run(Path(weights)).setting())[:6] if is_other_run else weights

    def origin(self, record: RunRecord, evaluation: Evaluation) -> Origin | None:
        """None for a run that has not finished."""
        if evaluation.weights:
            setting = {"weights": evaluation.weights_sha256[:8]}
            return Origin(evaluation.weights, setting, evaluation.trained_on, evaluation.training)
        if not record.finished:
            return None
        title = self.read_config()["wandb"].get("group") or record.model + (" fine-tuned" if record.finetuned else "")
        return Origin(title, self.setting(), record.sources or evaluation.trained_on, record.budget)

    def per_image(self, label: str) -> Path:
        return self.folder / f"{label}_per_image.csv"

    def outlines(self, label: str) -> Path:
        return self.folder / f"{label}_outlines.zip"

    def _graders(self, label: str) -> Path:
        return self.folder / f"{label}_graders.csv"

    def store(
        self,
        evaluation: Evaluation,
        rows: Sequence[ImageScores],
        graders: Sequence[ImageScores],
        outlines: Mapping[int, bytes],
        sheet: bytes,
    ) -> str:
        """Keep it under its split's name, and return that. Other images, crops or weights get `test2` and so on."""
        stored = self.read().evaluations
        labels = (f"{evaluation.split}{number if number > 1 else ''}" for number in count(1))
        label = next(x for x in labels if x not in stored or stored[x].identity == evaluation.identity)
        evaluation.times_scored = stored[label].times_scored + 1 if label in stored else 1
        write_rows(self.per_image(label), ImageScores, rows)
        if graders:
            write_rows(self._graders(label), ImageScores, graders)
        with replacing(self.outlines(label)) as file, zipfile.ZipFile(file, "w") as archive:
            for index, picture in sorted(outlines.items()):
                archive.writestr(f"{index}.jpg", picture)
        write_bytes(self.folder / f"{label}_overlays.png", sheet)
        self.update(evaluations=stored | {label: evaluation})
        return label

    def rows(self, label: str) -> list[ImageScores]:
        rows = read_rows(self.per_image(label), ImageScores)
        if len(rows) != self.read().evaluations[label].images or not all(row.image_hash for row in rows):
            raise ZooError(f"{self.per_image(label)} has lost rows or columns. {self._how_to_rescore(label)}")
        for row in rows:  # Format 1 had no such column.
            if row.vertical_cdr is not None and row.reference_cdr is not None and not row.failed:
                row.vertical_cdr_bias = row.vertical_cdr_bias or row.vertical_cdr - row.reference_cdr
        return rows

    def grader_rows(self, label: str) -> list[ImageScores]:
        """For each image with several graders, how well one of them agrees with the others."""
        return read_rows(self._graders(label), ImageScores) if self._graders(label).exists() else []

    def outline(self, label: str, index: int) -> bytes | None:
        """A JPEG. None if the pictures were removed, so that the run could be shared."""
        try:
            with zipfile.ZipFile(self.outlines(label)) as archive:
                return archive.read(f"{index}.jpg")
        except FileNotFoundError:
            return None
        except (zipfile.BadZipFile, KeyError) as error:
            raise ZooError(f"{self.outlines(label)} is damaged. {self._how_to_rescore(label)}") from error

    def _how_to_rescore(self, label: str) -> str:
        return f"Score the run again: zoo test {quoted(self.folder)}{' --split val' if label.startswith('val') else ''}"

    def epochs(self) -> list[dict[str, float]]:
        return read_rows(self.history, dict[str, float]) if self.history.exists() else []
