"""The `--data.*` settings."""

import os
from dataclasses import dataclass
from typing import Any, Literal

from zoo.core.agreement import check_agreement
from zoo.core.errors import ZooError

Split = Literal["train", "val", "test", "predict"]


@dataclass
class DataSettings:
    """Photographs and references from one source or several.

    Args:
        root: Data set folders, each as [READER:]DIR[,OPTION=VALUE...]. Without any, generated demo eyes.
        repeats: For each source, how many times an epoch shows its images, so that a small one is not drowned.
        unlabelled: Folders of photographs without outlines, or data sets whose outlines are to be ignored. The
            model's running average outlines them, and the model learns from that too.
        agreement: How many of a data set's graders must have marked a pixel. By default, each set's official number.
        folds: Into how many parts the training images are split.
        fold: The part to validate on, from 0. A data set's official validation part is its fold 0.
        validate: False trains on all images for a fixed budget.
        split_seed: Seeds the split. It is apart from the training seed, so that runs share their split.
        metadata: A table that gives each image's patient, who then stays on one side of the split.
        crops: Score end to end through the disc locator, or on crops centred on the reference. given takes each
            picture as a finished crop, in training too.
        batch_size: Images a step on each device. By default, the model's own.
        num_workers: Processes that read cached crops ahead. By default two for a GPU, and none for a CPU.
        test_root: Data sets to test on, in place of the test images of `root`.
        test_masks: A folder of references for the test images.
        test_agreement: The agreement level of `test_masks`, unless their masks.yaml declares it.
    """

    root: str | list[str] | None = None
    repeats: list[int] | None = None
    agreement: int | None = None
    folds: int = 5
    fold: int = 0
    validate: bool = True
    split_seed: int = 0
    metadata: str | None = None
    crops: Literal["locator", "reference", "given"] = "locator"
    batch_size: int | None = None
    num_workers: int | None = None
    test_root: str | list[str] | None = None
    test_masks: str | None = None
    test_agreement: int | None = None
    unlabelled: str | list[str] | None = None

    def __post_init__(self) -> None:
        for name in ("root", "metadata", "test_root", "test_masks", "unlabelled"):
            setattr(self, name, _as_text(getattr(self, name)))

    def check(self) -> None:
        for level in (self.agreement, self.test_agreement):
            if level is not None:
                check_agreement(level)
        if self.folds < 2 or not 0 <= self.fold < self.folds:
            raise ZooError(
                f"Folds count from 0, and there must be at least two: there is no fold {self.fold} of {self.folds}."
            )
        if self.root == [] or (self.batch_size is not None and self.batch_size < 1):
            raise ZooError("--data.root must not be empty, and --data.batch_size must be at least 1.")
        if self.repeats and (len(self.repeats) != len(self.roots) or min(self.repeats) < 1):
            raise ZooError(f"--data.repeats needs a number of 1 or more for each of the {len(self.roots)} sources.")

    @property
    def roots(self) -> list[str]:
        return as_list(self.root) or ["demo:"]  # The colon selects the reader, even beside a directory named demo.


def as_list(roots: str | list[str] | None) -> list[str]:
    return [] if roots is None else [roots] if isinstance(roots, str) else roots


def _as_text(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_as_text, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value
