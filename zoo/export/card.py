"""A pack's model card, written from its manifest."""

import re

import yaml

from zoo.core.agreement import describe_agreement
from zoo.core.errors import name_some
from zoo.core.provenance import MODEL_LABELLED
from zoo.packs.manifest import Calibration, CrossValidation, Manifest
from zoo.reports.tables import describe_budget, score_table, table

_LEGEND = (
    "`f1` (also called Dice) is the overlap with the reference, and `oe` the overlap error. `ble`, `assd` and `hd95` "
    "are distances between the outlines in pixels. End to end means that no reference helped to crop. A failed image, "
    "in which nothing was found, scores 0."
)


def describe_starting_weights(name: str) -> str:
    """What a timm model has learnt from, by its tag, with the terms."""
    tag = name.partition(".")[2]
    if "lvd142m" in tag:
        return f"`timm/{name}`: DINOv2, which learnt from Meta's LVD-142M; Apache-2.0"
    if any(mark in tag for mark in ("in1k", "in12k", "in21k", "in22k")):
        return f"`timm/{name}`, which learnt from ImageNet; ImageNet is for non-commercial research and education"
    return f"`timm/{name}`; its own card gives its data, which is often ImageNet, and its terms"


def model_card(manifest: Manifest, notes: str) -> str:
    contract, provenance, training = manifest.contract, manifest.provenance, manifest.training
    view = "the whole frame" if contract.view == "frame" else f"a crop of {contract.span} disc diameters"
    levels = describe_agreement(provenance.agreement, provenance.graders)
    if len(provenance.levels) > 1:
        levels += f", or any of {name_some(provenance.levels, contract.graders)}"
    paragraphs = [
        _hub_header(manifest),
        f"# {manifest.name}",
        f"Weights for fundus-zoo's `{manifest.model}`. It sees {view} at {contract.size} px, and outlines the "
        f"optic {' and '.join(contract.structures)} ({levels}). "
        "This is research software, not a medical device.",
    ]
    if manifest.profiles.weights:
        names = ", ".join(f"`{name}`" for name in manifest.profiles.weights)
        paragraphs.append(
            f"Its grader profiles, for `--profile`, are {names}. The default is their mean over data sets."
        )
    if provenance.demo:
        paragraphs.append("**These weights have seen only generated demo eyes. Do not use them on real ones.**")
    paragraphs += [
        "## Training data and terms",
        f"{len(provenance.image_hashes)} distinct pictures, whose hashes and fingerprints are in `manifest.json`. The "
        "terms of what these weights have learnt from may bind them too. They are given second-hand, so check them "
        "with each publisher.",
        "\n".join(
            [f"- {name}: {terms}." for name, terms in provenance.sources.items()]
            + [f"- Starting weights: {weights}." for weights in manifest.starting_weights]
        ),
    ]
    if training:
        paragraphs.append(
            f"Trained for {describe_budget(training)}. These are the weights of epoch {training.best_epoch}."
        )
    paragraphs += ["## Scores", _LEGEND]
    if manifest.cross_validation:
        paragraphs += _out_of_fold(manifest.cross_validation, manifest.calibration)
    for scores in manifest.scores.values():
        title = f"Test (times scored: {scores.times_scored})" if scores.split == "test" else "Validation"
        paragraphs.append(score_table(f"{title} on {', '.join(scores.data)}", scores))
    paragraphs += [
        "A run is scored before rounding to half precision. Where validation images chose the epoch or the settings, "
        "their scores lean high. On other cameras and populations expect lower ones."
        if manifest.scores or manifest.cross_validation
        else "These weights have not been scored.",
        "On a CPU, `zoo predict` runs the linear layers in 8 bits, which changes the outlines very slightly."
        if manifest.int8
        else "",
        notes.strip(),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _hub_header(manifest: Manifest) -> str:
    """What the Hugging Face Hub reads of a card."""
    sources = (name.removesuffix(MODEL_LABELLED) for name in manifest.provenance.sources)
    names = (re.sub(r"[^A-Za-z0-9.]+", "-", name).strip("-.") for name in sources)
    header = {
        "license": "other",
        "license_name": "training-data-terms",
        "library_name": "fundus-zoo",
        "pipeline_tag": "image-segmentation",
        "tags": ["medical", "fundus", "optic-disc", "optic-cup", "glaucoma", "onnx"],
        "datasets": list(dict.fromkeys(filter(None, names))),
    }
    return f"---\n{yaml.safe_dump(header, sort_keys=False, default_flow_style=None, width=120)}---"


def _out_of_fold(folds: CrossValidation, calibration: Calibration) -> list[str]:
    left_out = "data set" if folds.by_data_set else "fold"
    paragraphs = [
        f"These weights cannot be scored on what they have learnt from. {folds.folds} runs with the same settings "
        f"were each scored on the {left_out} that they had left out. Their scores reflect their own budget: the first "
        f"trained for {describe_budget(folds.training)}.",
        score_table("On data sets left out" if folds.by_data_set else "Out of fold", folds),
    ]
    if calibration.margin:
        rows = [
            [name, str(c.opinions), f"{c.held:.0%}", f"{c.mean_width:.2f}"] for name, c in calibration.coverage.items()
        ]
        paragraphs += [
            f"The CDR's predicted range reaches {calibration.margin:.3f} to each side on a typical photograph, and "
            f"farther on a harder one. That is set to hold 80% of the graders' CDRs in "
            f"{'each of ' * folds.by_data_set}"
            "those runs. With the margin set on the other runs alone, it did as follows.",
            table(["left out", "graders' CDRs", "held", "mean width"], rows),
        ]
    return paragraphs
