"""From a results directory and its references to a cross-validated grader profile."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from zoo.agreement.overlap import learnt_from
from zoo.agreement.pairs import Reference, find_reviewer, read_reference
from zoo.calibration.fitting import CdrFitter, MaskExample, MaskFitter, ProfileFitter, select_level
from zoo.calibration.validation import compute_margin, fit_out_of_fold, is_gain
from zoo.core.errors import ZooError, name_some
from zoo.core.profiles import DEFAULT_PROFILE, Profile, ProfileFit
from zoo.core.progress import in_parallel
from zoo.files.hashing import key_of
from zoo.imaging.masks import Masks
from zoo.packs.manifest import Manifest
from zoo.references.polygons import masks_of
from zoo.results.decisions import Decisions
from zoo.results.folder import ResultsFolder
from zoo.results.row import Entry
from zoo.results.style_maps import StyleMaps
from zoo.scoring.scores import close_up, compute_dice, vertical_cdr

MIN_REFERENCES = 5
MAX_REFERENCES = 200  # More would take time and add nothing to eight weights.
_MIN_PATIENTS = 3


@dataclass
class Example:
    """One image of `shape` with a reference: masks, or else only a CDR."""

    patient: str
    shape: tuple[int, ...]
    maps: StyleMaps
    cdr: float | None
    read_masks: Callable[[], Masks] | None


@dataclass
class Calibration:
    """
    Attributes:
        profile: Its weights are None if cross-validation showed no gain.
        fitted_images: The hashes of the references' images, and of their patients' other images.
        skipped: By reason, the references that were not used.
        training_image_count: How many of the references' images the weights were trained on.
    """

    profile: Profile
    fitted_images: set[str]
    skipped: dict[str, list[str]] = field(default_factory=dict)
    training_image_count: int = 0


def calibrate_profile(results: ResultsFolder, reference_path: Path) -> Calibration:
    """Fit a profile to a mask directory, a table of CDRs or a reviewer's outlines. `results` is not changed."""
    manifest = results.training.manifest
    if not manifest or len(manifest.contract.structures) < 2:
        raise ZooError(
            f"The weights of {results.folder} have no style maps for the disc and the cup, so no profile can be "
            "fitted. Measure again with --weights onh_net, or set the CDR's range with `zoo agree --calibrate`."
        )
    if any(entry.row.agreement != manifest.provenance.agreement for entry in results.entries.values()):
        raise ZooError(
            f"{results.folder} was measured with --agreement. A profile is fitted at the weights' own level, "
            f"{manifest.provenance.agreement}, so run `zoo predict` again without that option."
        )
    entries, examples, skipped = _select_examples(results, _read_references(results, reference_path))
    patients = [example.patient for example in examples]
    if len(examples) < MIN_REFERENCES or len(set(patients)) < _MIN_PATIENTS:
        reasons = "".join(f" Not used, {reason}: {name_some(names)}." for reason, names in skipped.items())
        raise ZooError(
            f"Calibration needs references for at least {MIN_REFERENCES} photographs of {_MIN_PATIENTS} patients. "
            f"{reference_path} has {len(examples)} usable, of {len(set(patients))} patients.{reasons}"
        )
    training_ids = learnt_from(results, entries)
    profile = fit_profile(examples, manifest, [entry.id not in training_ids for entry in entries])
    fitted = {entry.image_hash for entry in results.find_related_entries({entry.image_hash for entry in entries})}
    return Calibration(profile, fitted, skipped, len(training_ids))


def fit_profile(examples: Sequence[Example], manifest: Manifest, is_unseen: Sequence[bool]) -> Profile:
    """`is_unseen` marks the images that the weights were not trained on. Only those set the CDR's range."""
    fitter, patients = _create_fitter(examples, manifest), [example.patient for example in examples]
    compared = [(Profile(), Profile(weights=weights.tolist())) for weights in fit_out_of_fold(fitter, patients)]
    tasks = list(zip(examples, compared, strict=True))
    before, after = zip(*in_parallel(lambda task: score_example(*task, manifest), tasks, "Validating"), strict=True)
    pairs = {
        key: [(first[key], second[key]) for first, second in zip(before, after, strict=True) if key in first]
        for key in ("cdr_error", *manifest.contract.structures)
    }
    means = {key: tuple(np.mean(values, axis=0).round(4).tolist()) for key, values in pairs.items() if values}
    is_kept = is_gain([_sum_scores(b) - _sum_scores(a) for a, b in zip(before, after, strict=True)], patients)
    unseen = [
        (scores["cdr_error"], patient)
        for scores, patient, is_included in zip(after if is_kept else before, patients, is_unseen, strict=True)
        if is_included and "cdr_error" in scores
    ]
    margin, interval = None, None
    if len(unseen) >= MIN_REFERENCES:
        errors, unseen_patients = zip(*unseen, strict=True)
        margin, interval = compute_margin(errors, len(set(unseen_patients)))
    fit = ProfileFit(
        reference_type="masks" if examples[0].read_masks else "cdrs",
        image_count=len(examples),
        patient_count=len(set(patients)),
        cdr_error=means.pop("cdr_error", None),
        dice=means,
        coverage_interval=interval,
    )
    weights = fitter.fit_weights(np.arange(len(examples))).astype(float).round(4).tolist() if is_kept else None
    name = f"fitted-{len(examples)}-{key_of(weights)[:6]}" if weights else DEFAULT_PROFILE
    return Profile(name, weights, manifest.profiles.basis_id, margin, fit)


def _read_references(results: ResultsFolder, path: Path) -> Reference:
    entries = list(results.entries.values())
    if not (grader := find_reviewer(path, entries)):
        return read_reference(path, entries)
    reference, decisions = Reference({}, []), Decisions(results.folder)
    for entry in (entry for entry in entries if grader in entry.reviews):
        reference.measures[entry.id], decision = entry.reviews[grader].measures, decisions.latest[entry.id][grader]
        if decision.outlines and decision.verdict != "rejected":
            reference.read_masks[entry.id] = partial(masks_of, decision.outlines, entry.row.shape)
    return reference


def _select_examples(
    results: ResultsFolder, reference: Reference
) -> tuple[list[Entry], list[Example], dict[str, list[str]]]:
    """Return the usable entries with their examples, and by reason the names of the other references."""
    entries: list[Entry] = []
    examples: list[Example] = []
    skipped = defaultdict(list, {"no photograph in the results": reference.unmatched} if reference.unmatched else {})
    # The order of the hashes is a random sample that does not depend on the file names.
    for entry in sorted(results.entries.values(), key=lambda entry: entry.image_hash):
        if (measures := reference.measures.get(entry.id)) is None:
            continue
        read_masks = reference.read_masks.get(entry.id)
        if len(examples) == MAX_REFERENCES:
            reason = f"beyond the limit of {MAX_REFERENCES}, and so free for `zoo agree`"
        elif entry.shown.review == "rejected":
            reason = "rejected in review"
        elif ("disc_area_px2" if reference.read_masks else "vertical_cdr") not in measures:
            reason = "no disc or vertical CDR in the reference"
        elif not (maps := results.read_style_maps(entry)):
            reason = "no outline from the model"
        elif read_masks and not _is_same_disc(measures, entry.row.measures):
            reason = "the reference's disc is not where the model's is"
        else:
            entries.append(entry)
            examples.append(Example(entry.patient_key, entry.row.shape, maps, measures.get("vertical_cdr"), read_masks))
            continue
        skipped[reason].append(entry.row.image)
    return entries, examples, skipped


def _is_same_disc(reference: dict[str, float], predicted: dict[str, float]) -> bool:
    offsets = [reference[key] - predicted.get(key, np.inf) for key in ("disc_centre_x_px", "disc_centre_y_px")]
    return bool(np.hypot(*offsets) < reference["disc_height_px"] / 3)


def _create_fitter(examples: Sequence[Example], manifest: Manifest) -> ProfileFitter:
    contract, profiles = manifest.contract, manifest.profiles
    level_maps = [select_level(example.maps, contract, profiles, manifest.provenance.agreement) for example in examples]
    if not examples[0].read_masks:
        return CdrFitter(level_maps, [example.cdr or 0.0 for example in examples], profiles)
    mask_examples = [
        MaskExample.from_masks(maps, example.maps, example.read_masks(), contract)
        for maps, example in zip(level_maps, examples, strict=True)
        if example.read_masks
    ]
    return MaskFitter(mask_examples, profiles)


def score_example(example: Example, profiles: Sequence[Profile], manifest: Manifest) -> list[dict[str, float]]:
    """Return the CDR error and each structure's Dice, for each of `profiles`."""
    all_scores = []
    reference = example.read_masks() if example.read_masks else Masks(None)
    # A grader who draws no cup has graded a CDR of 0.
    cdr = vertical_cdr(reference) if example.read_masks else example.cdr
    for profile in profiles:
        predicted = example.maps.segment(manifest, manifest.provenance.agreement, profile).masks.resized(example.shape)
        predicted, cropped = close_up(predicted, reference)
        scores = {name: compute_dice(predicted.present()[name], mask) for name, mask in cropped.present().items()}
        all_scores.append(scores | ({} if cdr is None else {"cdr_error": abs((vertical_cdr(predicted) or 0) - cdr)}))
    return all_scores


def _sum_scores(scores: dict[str, float]) -> float:
    """Return one figure of merit: the Dice scores minus the CDR error."""
    return sum(-value if key == "cdr_error" else value for key, value in scores.items())
