"""Scoring a folder of anyone's masks against a folder of references."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from zoo.core.agreement import describe_agreement, same_panel
from zoo.core.errors import ZooError, name_some
from zoo.core.progress import in_parallel
from zoo.imaging.masks import Masks
from zoo.references.check import Fault
from zoo.references.folder import MaskFolder
from zoo.scoring.scores import KEYS, ImageScores, compare_masks
from zoo.scoring.summary import Summary, summarise


@dataclass(kw_only=True)
class FolderSummary(Summary):
    """
    Attributes:
        misshapen_predictions: Those that are in several parts or far from round. They are scored as they are.
    """

    agreement: int | None
    graders: int | None
    missing_predictions: list[str]
    missing_references: list[str]
    misshapen_predictions: list[str]


def score_folders(predicted_folder: Path, reference_folder: Path) -> tuple[FolderSummary, list[ImageScores]]:
    """The summary and one row for each reference. A missing prediction is scored as an empty one."""
    predictions, references = MaskFolder(predicted_folder, predicted=True), MaskFolder(reference_folder)
    agreement = _common_level(predictions, references)
    pairs = {key: predictions.find(key) for key in references.files}
    paired = Counter(key for key in pairs.values() if key)
    if not paired:
        raise ZooError(
            f"No file in {predicted_folder} ({name_some(predictions.files)}) has the stem and the subfolders of one in "
            f"{reference_folder} ({name_some(references.files)})."
        )
    if shared := [key for key, match in pairs.items() if match and paired[match] > 1]:
        raise ZooError(f"One prediction fits several references: {name_some(shared)}. Use the same subfolders in both.")
    misshapen: dict[str, Fault] = {}

    def score_one(key: str) -> ImageScores:
        reference, match = references.read(key, agreement), pairs[key]
        path = next(iter(references.files[key].values()))
        guess = Masks(*[np.zeros(reference.shape, bool)] * 2)
        if match:
            level = agreement if same_panel(predictions.graders, references.graders) else None
            guess, faults = predictions.read_with_faults(match, level)
            for fault in faults:
                misshapen[match] = fault
                if fault.is_misreading:
                    raise predictions.refusal(match, fault)
            if guess.shape != reference.shape:
                raise ZooError(
                    f"{next(iter(predictions.files[match].values()))} is {guess.shape[1]}x{guess.shape[0]}, but {path} "
                    f"is {reference.shape[1]}x{reference.shape[0]}. Score masks at the photograph's own size."
                )
        return ImageScores(image=path.relative_to(reference_folder).as_posix(), **compare_masks(guess, reference))

    rows = list(in_parallel(score_one, list(pairs), "Scoring"))
    # A poor model draws a bad shape now and then, and has to be scored on it. Where most are bad, the reading is.
    if len(misshapen) > len(paired) / 2:
        raise predictions.refusal(min(misshapen), misshapen[min(misshapen)])
    # A structure that the model never predicts has no score, not even for the images on which it failed.
    if measured := [row for row in rows if not row.failed]:
        unscored = dict.fromkeys(key for key in (*KEYS, "vertical_cdr") if all(row[key] is None for row in measured))
        rows = [replace(row, **unscored) for row in rows]  # type: ignore[arg-type]
    return FolderSummary(
        **vars(summarise(rows)),
        agreement=agreement if references.levels else None,
        graders=references.graders,
        missing_predictions=[key for key, match in pairs.items() if not match],
        missing_references=sorted(set(predictions.files) - set(paired)),
        misshapen_predictions=sorted(misshapen),
    ), rows


def _common_level(predictions: MaskFolder, references: MaskFolder) -> int | None:
    if not same_panel(predictions.graders, references.graders):
        return references.agreement
    ours, theirs = predictions.declared.agreement, references.declared.agreement
    if ours and ((theirs and ours != theirs) or (references.levels and ours not in references.levels)):
        raise ZooError(
            f"{predictions.folder} declares {describe_agreement(ours, predictions.graders)} and {references.folder} "
            f"{describe_agreement(references.agreement, references.graders)}. Scores across levels mean nothing."
        )
    return theirs or ours or references.agreement
