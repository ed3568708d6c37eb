"""What `fit` and `test` are told. The command line, a config and Python all come down to these classes."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from zoo.core.profiles import DEFAULT_PROFILE
from zoo.data.roots import Root
from zoo.data.settings import DataSettings, as_list
from zoo.packs.lookup import each_of
from zoo.runs.config import METHOD, Config, merged


@dataclass
class WandbOptions:
    """Logging to Weights & Biases.

    Args:
        mode: auto is online when you are logged in, and otherwise offline.
        project: The W&B project. By default, WANDB_PROJECT or else fundus-zoo.
        entity: The W&B user or team.
        name: The run's name. By default, the model's with the run's id.
        group: A W&B group. By default, the folds and seeds of one setting share one.
        tags: Tags, beside the model's name.
        log_private_data: Also send pictures, file names and paths of your own data.
    """

    mode: Literal["auto", "offline", "disabled"] = "auto"
    # Settled here, so that the run folder keeps it and a later test goes to the same W&B run.
    project: str = field(default_factory=lambda: os.environ.get("WANDB_PROJECT") or "fundus-zoo")
    entity: str | None = None
    name: str | None = None
    group: str | None = None
    tags: list[str] = field(default_factory=list)
    log_private_data: bool = False


@dataclass
class FitSettings:
    """One training. Each field is the flag of `zoo fit` with the same name.

    Attributes:
        model: A name in the registry. A fine-tune or a resumed run needs none.
        arguments: The model's own, `--model.*`. What is left out keeps its default, or that of the starting weights.
        trainer: Arguments of Lightning's Trainer, as plain values.
        loss: With `optimizer` and `lr_scheduler`: a class's name, or its `name` and its arguments.
        teacher: A run or a pack to distil into the model. The logits of several are averaged.
    """

    model: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    data: DataSettings = field(default_factory=DataSettings)
    trainer: dict[str, Any] = field(default_factory=dict)
    wandb: WandbOptions = field(default_factory=WandbOptions)
    seed_everything: int = 0
    compile: bool | Literal["auto"] = False
    finetune: str | Path | None = None
    resume: str | Path | None = None
    out: str | Path | None = None
    loss: str | dict[str, Any] | None = None
    optimizer: str | dict[str, Any] | None = None
    lr_scheduler: str | dict[str, Any] | None = None
    augmentation_strength: float | None = None
    weight_averaging: float | None = None
    teacher: str | Path | Sequence[str | Path] | None = None

    @classmethod
    def from_config(cls, config: Config) -> Self:
        """From a config whose names and types have been checked."""
        arguments = dict(config.get("model", {}))
        sections = {"data": DataSettings(**config.get("data", {})), "wandb": WandbOptions(**config.get("wandb", {}))}
        values: Config = {**config, **sections, "model": arguments.pop("name", None), "arguments": arguments}
        return cls(**values)

    def as_config(self) -> Config:
        return {
            "seed_everything": self.seed_everything,
            "trainer": self.trainer,
            "model": {"name": self.model, **self.arguments},
            "data": asdict(self.data),
            **merged({name: getattr(self, name) for name in METHOD}),
            "finetune": self.finetune and str(self.finetune),
            "teacher": [str(teacher) for teacher in each_of(self.teacher)] if self.teacher else None,
            "compile": self.compile,
            "wandb": asdict(self.wandb),
        }

    def with_absolute_paths(self) -> Self:
        """The same training from any working directory."""

        def roots(texts: str | list[str] | None) -> list[str] | None:
            return [str(Root.parse(text).absolute()) for text in as_list(texts)] if texts else None

        def place(path: str | Path | None) -> str | None:
            return str(Path(path).absolute() if Path(path).exists() else path) if path else None

        data = replace(self.data, root=roots(self.data.root), test_root=roots(self.data.test_root))
        data = replace(data, metadata=place(data.metadata), test_masks=place(data.test_masks))
        data = replace(data, unlabelled=roots(data.unlabelled))
        teachers = [str(place(teacher)) for teacher in each_of(self.teacher)] if self.teacher else None
        return replace(self, data=data, finetune=place(self.finetune), teacher=teachers)


@dataclass
class TestSettings:
    """One scoring of finished weights.

    Attributes:
        weights: A run folder, or a pack's name or folder. Several are averaged.
        mirror: Average with the outline of the mirrored picture too.
        profile: A grader profile's name or file, or "own" for each data set's own.
        out: A folder for the results. By default, the run's own.
        data: The fields of `DataSettings` that differ from the run's. `root` names the data to score on.
        trainer: Arguments of Lightning's Trainer.
        wandb: The fields of `WandbOptions` that differ from the run's.
    """

    __test__ = False  # Its name would make pytest collect it.

    weights: str | Path | Sequence[str | Path]
    split: Literal["test", "val"] = "test"
    out: str | Path | None = None
    data: dict[str, Any] = field(default_factory=dict)
    trainer: dict[str, Any] = field(default_factory=dict)
    wandb: dict[str, Any] = field(default_factory=dict)
    mirror: bool = False
    profile: str | Path = DEFAULT_PROFILE
