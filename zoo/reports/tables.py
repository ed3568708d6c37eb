"""Plain-text tables for the console. They are valid Markdown too, so model cards use them."""

from collections.abc import Sequence

from zoo.core.agreement import describe_agreement
from zoo.runs.record import Evaluation, Training
from zoo.scoring.summary import AUC, DEFINITIONS, Summary

CROP_RULES = {
    "locator": "end to end",
    "frame": "on whole frames",
    "reference": "on reference-centred crops",
    "given": "on the crops as given, without the locator",
}
HEADLINE = ("disc_f1", "cup_f1", "vertical_cdr_error")
HUMAN = "one grader against the others"


def table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    lines = [heading, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths, strict=True)) + " |" for line in lines)


def describe_budget(training: Training) -> str:
    earlier = ", on top of earlier training" if training.finetuned else ""
    return f"{training.epochs} epochs in {training.training_seconds / 60:.1f} minutes ({training.hardware}){earlier}"


def estimate(summary: Summary, key: str) -> str:
    """A mean with its 95% interval, or nothing where there is no score."""
    if summary[key] is None:
        return ""
    digits, interval = DEFINITIONS[key].digits, summary.spread[key].interval
    edges = f" ({interval[0]:.{digits}f} to {interval[1]:.{digits}f})" if interval else ""
    return f"{summary[key]:.{digits}f}{edges}"


def score_table(title: str, summary: Summary) -> str:
    """The scores under a line that says what they were measured on."""
    sets = summary.sets if isinstance(summary, Evaluation) else []
    level = describe_agreement(getattr(summary, "agreement", None), getattr(summary, "graders", None))
    levels = {scored.name: describe_agreement(scored.agreement, scored.graders) for scored in sets}
    facts = [f"{summary.images} images", f"{summary.failures} failed"]
    facts.append("each data set at its own level" if len(set(levels.values())) > 1 else level)
    if profiles := ", ".join(dict.fromkeys(scored.profile for scored in sets)):
        facts.append(f"grader profile {profiles}")
    if crops := getattr(summary, "crops", None):
        facts.append(CROP_RULES[crops])
    rows = []
    for key, definition in DEFINITIONS.items():
        digits = 2 if definition.unit == "pixels" else 4
        if spread := summary.spread.get(key):
            std = "" if spread.std is None else f"{spread.std:.{digits}f}"
            interval = " to ".join(f"{edge:.{digits}f}" for edge in spread.interval or ())
            rows.append([key, f"{summary[key]:.{digits}f}", std, interval, str(spread.images)])
        elif key in HEADLINE:
            rows.append([key, "no score", "", "", "0"])
    lines = [f"{title}: {', '.join(facts)}", "", table(["score", "mean", "std", "95% interval", "images"], rows)]
    if summary.by_data:
        keys = [*HEADLINE, *([AUC] if summary[AUC] is not None else [])]
        rows = [
            [name, str(part.images), *(estimate(part, key) for key in keys)] for name, part in summary.by_data.items()
        ]
        lines += ["", table(["data", "images", *keys], rows)]
        if len(set(levels.values())) > 1:
            lines += ["", " ".join(f"{name}: {own}." for name, own in levels.items())]
    if seen := getattr(summary, "seen_in_training", 0):
        lines += ["", f"Warning: the model has learnt from {seen} of these images, so its scores flatter it."]
    if seen := getattr(summary, "seen_by_locator", 0):
        lines += ["", f"The disc locator was trained on {seen} of these images."]
    return "\n".join(lines)
