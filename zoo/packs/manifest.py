"""What is stored beside a network's tensors: in a checkpoint under its key `zoo`, and in a pack's manifest.json."""

from dataclasses import dataclass, field
from typing import Any

from zoo.core.contract import Contract
from zoo.core.profiles import ProfileSet
from zoo.core.provenance import Provenance
from zoo.files.records import Format, Stored
from zoo.runs.config import migrate_model_arguments
from zoo.runs.record import Evaluation, Training, evaluation_from_version_1
from zoo.scoring.summary import Summary


@dataclass(kw_only=True)
class Description:
    """What it takes to rebuild a model, and to say what it has learnt from."""

    model: str | None  # its name in the registry
    arguments: dict[str, Any]
    contract: Contract
    provenance: Provenance
    profiles: ProfileSet = field(default_factory=ProfileSet)


@dataclass(kw_only=True)
class Coverage:
    """How the CDR's range did on one run's photographs, with its margin set on the other runs' alone."""

    opinions: int
    held: float
    mean_width: float


@dataclass(kw_only=True)
class Calibration:
    """
    Attributes:
        typical_unsureness: The median on photographs like the training ones. A picture's hardness is its own over this.
        unsure_above: The unsureness at which an outline is flagged. The default suits weights that record none.
        margin: The CDR's range reaches this far to each side, times the picture's hardness. None gives no range.
    """

    typical_unsureness: float | None = None
    unsure_above: float = 0.06
    margin: float | None = None
    coverage: dict[str, Coverage] = field(default_factory=dict)


@dataclass(kw_only=True)
class CrossValidation(Summary):
    folds: int
    by_data_set: bool = False  # Each run left out a whole data set.
    agreement: int | None
    graders: int | None
    crops: str
    seen_by_locator: int
    training: Training  # of the first fold


@dataclass(kw_only=True)
class Manifest(Description):
    """
    Attributes:
        starting_weights: What its encoders had learnt from before, with their terms.
        scores: Those that were measured on these very weights, by label.
        int8: Whether its graph runs the linear layers in 8 bits.
        sha256: By file name.
    """

    name: str
    written_by: str
    preprocessing: str = "RGB in 0..1, cut as the contract says. All colour handling is inside the graph."
    starting_weights: list[str] = field(default_factory=list)
    training: Training | None = None
    scores: dict[str, Evaluation] = field(default_factory=dict)
    cross_validation: CrossValidation | None = None
    calibration: Calibration = field(default_factory=Calibration)
    int8: bool = False
    sha256: dict[str, str]


def _description_from_version_1(old: Stored) -> Stored:
    # All its levels counted in Drishti-GS's four experts.
    provenance = old["provenance"]
    return old | {
        "provenance": provenance | {"graders": 4 if provenance["agreement"] or provenance["levels"] else None}
    }


def _manifest_from_version_1(old: Stored) -> Stored:
    folds = old.get("cross_validation")
    return _description_from_version_1(old) | {
        "training": old["training"] or None,
        "scores": {label: evaluation_from_version_1(scores) for label, scores in old["scores"].items()},
        "cross_validation": folds and folds | {"graders": folds["agreement"] and 4},
    }


def _migrate_description_from_version_2(old: Stored) -> Stored:
    return old | {"arguments": migrate_model_arguments(old["model"], old["arguments"])}


CHECKPOINT_FORMAT = Format(Description, [_description_from_version_1, _migrate_description_from_version_2])
MANIFEST_FORMAT = Format(Manifest, [_manifest_from_version_1, _migrate_description_from_version_2])
