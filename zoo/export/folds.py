"""What runs that left some photographs out tell about weights that have learnt from them all."""

from collections.abc import Sequence
from dataclasses import replace

from zoo.core.agreement import common_level
from zoo.core.errors import ZooError
from zoo.core.provenance import MODEL_LABELLED
from zoo.export.calibration import HeldOut
from zoo.models.factory import Trained, read_trained
from zoo.packs.manifest import CrossValidation
from zoo.runs.folder import Run
from zoo.runs.record import SPLIT_FORMAT, SavedSplit
from zoo.scoring.scores import ImageScores
from zoo.scoring.summary import summarise

# A shorter training, which a fine-tune at a lower rate is too, and another way to hold photographs out.
_MAY_DIFFER = (
    "trainer.",
    "finetune",
    "teacher",
    "model.lr",
    *(f"data.{key}" for key in ("validate", "folds", "split_seed", "root", "unlabelled", "metadata")),
)


def cross_validate(runs: Sequence[Run], trained: Trained) -> tuple[CrossValidation, list[HeldOut]]:
    """The runs are the folds of a cross-validation, or those of a benchmark that each left out one data set."""
    model, records = trained.description.model, [run.read() for run in runs]
    for run, record in zip(runs, records, strict=True):
        if not record.finished or record.model != model:
            raise ZooError(f"{run.folder} is not a finished run of {model}.")
    by_set = len({tuple(record.sources) for record in records}) > 1
    label = "test" if by_set else "val"
    folds = [_held_out_rows(run, label) for run in runs]
    hashes = [{row.image_hash for row in fold} for fold in folds]
    # A teacher or a starting run must have left out the same data set.
    free = ("data.root", "data.repeats", "teacher", "finetune") if by_set else ()
    settings = [{key: value for key, value in run.setting().items() if key not in free} for run in runs]
    if len(runs) < 2 or any(own != settings[0] for own in settings) or len(set.union(*hashes)) < sum(map(len, hashes)):
        raise ZooError(
            "--folds needs two or more runs of one setting, each with another --data.fold or without another data set."
        )
    _require_same_recipe(list(map(read_trained, (run.folder for run in runs))), trained, by_set)
    evaluations = [record.evaluations[label] for record in records]
    agreement, graders = common_level((evaluation.agreement, evaluation.graders) for evaluation in evaluations)
    summary = CrossValidation(
        **vars(summarise([row for fold in folds for row in fold])),
        folds=len(runs),
        by_data_set=by_set,
        agreement=agreement,
        graders=graders,
        crops=evaluations[0].crops,
        seen_by_locator=sum(evaluation.seen_by_locator for evaluation in evaluations),
        training=records[0].budget,
    )
    names = [
        fold[0].data if by_set else f"fold {run.read_config()['data']['fold']}"
        for run, fold in zip(runs, folds, strict=True)
    ]
    parts = zip(names, folds, (record.typical_unsureness for record in records), strict=True)
    return summary, [HeldOut(name, rows, typical) for name, rows, typical in parts if typical]


def _held_out_rows(run: Run, label: str) -> list[ImageScores]:
    """Under their data sets' shared names."""
    record = run.read()
    sets = record.evaluations[label].sets if label in record.evaluations else []
    names = {own.name: own.shared_name for own in sets if label == "val" or own.name not in record.sources}
    if not names:
        raise ZooError(
            f"{run.folder} has no {'validation images' if label == 'val' else 'test on a data set that it left out'}."
        )
    rows = [replace(row, data=names[row.data]) for row in run.rows(label) if row.data in names]
    if any(row.seen_in_training for row in rows):
        raise ZooError(f"{run.folder} has learnt from the images that it was scored on, so it is not out of fold.")
    return rows


def _require_same_recipe(folds: Sequence[Trained], trained: Trained, by_set: bool) -> None:
    """Folds speak for the weights only if they had their data and settings. Their budget may be smaller."""
    ours = _recipe(trained)
    for fold in folds:
        theirs = _recipe(fold)
        for key in ours.keys() & theirs.keys() - ({"data.repeats", "agreement"} if by_set else set()):
            if ours[key] != theirs[key]:
                raise ZooError(
                    f"{fold.file.parents[1]} has {key} {theirs[key]}, and the weights to pack {ours[key]}. --folds "
                    "needs runs with the same settings; only their budget may differ."
                )
    splits = list(map(_split, folds))
    labelled, own_labelled = set.union(*map(_labelled, splits)), _labelled(_split(trained))
    # A pool is the photographs that were learnt from or validated on.
    pool = labelled.union(*(fold.description.provenance.image_hashes for fold in folds))
    own_pool = own_labelled.union(trained.description.provenance.image_hashes)
    # Every run holds back the unlabelled copies of its validation images, which the weights may then have had.
    # No run records which they were, so only their number is known.
    spare = sum(len(split.val) for split in splits) if _unlabelled(trained) else 0
    if len(own_pool - pool) > spare or (trained.run and not (labelled <= own_pool and own_labelled <= pool)):
        raise ZooError("These runs had other photographs than the weights to pack. --folds needs the same data.")


def _recipe(trained: Trained) -> dict[str, object]:
    recipe = {f"model.{key}": value for key, value in trained.description.arguments.items()}
    recipe |= {"agreement": trained.description.provenance.agreement} | (trained.run.setting() if trained.run else {})
    recipe |= {"unlabelled photographs": _unlabelled(trained)}
    return {
        key: value for key, value in recipe.items() if not key.startswith(_MAY_DIFFER) and not key.endswith("_file")
    }


def _labelled(split: SavedSplit) -> set[str]:
    return {image.hash for image in (*split.train, *split.val)}


def _split(trained: Trained) -> SavedSplit:
    return SPLIT_FORMAT.read(trained.run.split) if trained.run else SavedSplit([], [])


def _unlabelled(trained: Trained) -> list[str]:
    return sorted(name for name in trained.description.provenance.sources if name.endswith(MODEL_LABELLED))
