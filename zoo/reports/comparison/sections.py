"""A comparison in words and cells, which the console, the Markdown, the LaTeX and the page share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from zoo.core.profiles import DEFAULT_PROFILE
from zoo.core.provenance import MODEL_LABELLED
from zoo.reports.comparison.across import Across, mean_over_sets
from zoo.reports.comparison.entries import Entry
from zoo.reports.comparison.leaderboards import ENOUGH_GROUPS, Leaderboard, difference, verdict
from zoo.reports.tables import HEADLINE, HUMAN, estimate
from zoo.scoring.summary import AUC, DEFINITIONS

# Each group of scores has a table of its own, which keeps them all narrow.
_GROUPS = {
    "Main scores": (*HEADLINE, AUC),
    "Overlap errors and the CDR's bias": ("disc_oe", "cup_oe", "vertical_cdr_bias"),
    "Distances in pixels": ("disc_ble", "cup_ble", "disc_assd", "cup_assd", "disc_hd95", "cup_hd95"),
}
_WORDS = {"cup_f1": "cup F1", "disc_f1": "disc F1", AUC: "glaucoma AUC"}
_LEARNT = "A * marks a model that has learnt from other images of that data set, and a ! from the very same images."


@dataclass
class Table:
    caption: str
    heading: list[str]
    rows: list[list[str]]
    is_main: bool = True  # The console shows only these.


@dataclass
class Section:
    title: str
    result: str
    tables: list[Table]
    remarks: list[str] = field(default_factory=list)


def board_section(board: Leaderboard) -> Section:
    tables: list[Table] = []
    for title, group in _GROUPS.items():
        if keys := [key for key in group if any(entry.summary[key] is not None for entry in board.entries)]:
            tables += [_scores(board, title, keys, not tables), *_differences(board, keys, not tables)]
    return Section(board.title, _result(board), [*tables, _costs(board)], _remarks(board))


def across_section(across: Across) -> Section:
    columns, methods, matrix = list(across.columns), across.by_method, across.by_training

    def rows(show: Callable[[Callable[[str], float | None]], str]) -> list[list[str]]:
        return [
            [method, *(_cell(entry, show) for entry in cells), show(lambda key: mean_over_sets(cells, key))]  # noqa: B023
            for method, cells in methods.items()
        ]

    heading = ["model", *columns, "mean"]
    tables = [
        Table(
            "Disc F1 / cup F1. Each cell is from a run that left that data set out, where there is one.",
            heading,
            rows(_f1s),
        ),
        Table("The vertical CDR's mean error, from the same runs.", heading, rows(_cdr_error)),
    ]
    if len(matrix) > len(methods):
        cells = [[*names, *(_cell(entry, _f1s) for entry in own)] for names, own in matrix.items()]
        tables.append(
            Table("Disc F1 / cup F1, by training data and scored data.", ["model", "trained on", *columns], cells)
        )
    means = {name: mean for name, cells in methods.items() if (mean := mean_over_sets(cells, "cup_f1")) is not None}
    best = max(means, key=lambda name: means[name], default=None)
    result = f"Over these {len(columns)} data sets, each of which weighs the same, {best} has "
    result = f"{result}{'the highest' if len(means) > 1 else 'a'} mean cup F1: {means[best]:.3f}." if best else ""
    located = [name for name, board in across.columns.items() if board.data.learnt_by_locator]
    remarks = [f"The disc locator, which crops for all models, was trained on some images of {', '.join(located)}."]
    title = f"{'Test' if across.split == 'test' else 'Validation'} across data sets"
    return Section(title, result, tables, [_LEARNT, *(remarks if located else [])])


def _f1s(mean: Callable[[str], float | None]) -> str:
    means = [mean("disc_f1"), mean("cup_f1")]
    return " / ".join("-" if own is None else f"{own:.3f}" for own in means) if means != [None, None] else ""


def _cdr_error(mean: Callable[[str], float | None]) -> str:
    return "" if (error := mean("vertical_cdr_error")) is None else f"{error:.3f}"


def _cell(entry: Entry | None, show: Callable[[Callable[[str], float | None]], str]) -> str:
    if not entry or not (text := show(entry.summary.__getitem__)):
        return ""
    return text + (" !" if entry.seen else " *" if entry.has_learnt_its_set else "")


def _scores(board: Leaderboard, title: str, keys: Sequence[str], is_main: bool) -> Table:
    rows = [[str(board.rank(e) or ""), e.name, *(estimate(e.summary, key) for key in keys)] for e in board.entries]
    if board.human:
        rows.append(["", HUMAN, *(estimate(board.human, key) for key in keys)])
    for row in board.published:
        if row["scores"].keys() & set(keys):
            rows.append(["", f"{row['name']} (published)", *(str(row["scores"].get(key, "")) for key in keys)])
    return Table(
        f"{title}: means with 95% intervals, ranked by {board.lead_key}.", ["rank", "name", *keys], rows, is_main
    )


def _differences(board: Leaderboard, keys: Sequence[str], is_main: bool) -> list[Table]:
    keys = [key for key in keys if key != AUC]
    if not board.differences or not keys:
        return []
    caption = f"Differences from {board.baseline.name}, image by image."
    if is_main:
        caption += " Where the interval holds zero, the difference may be noise."
        caption += " Intervals cover the choice of patients, not of seeds."
        if len({row.group or key for key, row in board.baseline.images.items()}) < ENOUGH_GROUPS:
            caption += f" A difference is only called better or worse on at least {ENOUGH_GROUPS} patients."
    rows = []
    for entry, gain in board.differences.items():
        is_fair = not entry.seen and not board.baseline.seen
        rows.append(
            [entry.name, *(f"{estimate(gain, k)} {(is_fair and verdict(gain, k)) or ''}".strip() for k in keys)]
        )
    return [Table(caption, ["name", *keys], rows, is_main)]


def _costs(board: Leaderboard) -> Table:
    rows = []
    for entry in board.entries:
        spread, seconds = entry.spread_of_runs(board.lead_key), training_seconds(entry)
        fine_tuned = ", fine-tuning only" if (budget := entry.first.origin.training) and budget.finetuned else ""
        rows.append(
            [
                *(entry.name, str(len(entry.members)), "" if spread is None else f"{spread:.3f}"),
                *(str(entry.summary.failures), f"{entry.first.evaluation.parameters / 1e6:.2f} M", entry.trained_on),
                "" if seconds is None else f"{seconds / 60:.1f} min{fine_tuned} ({training_hardware(entry)})",
                f"{prediction_seconds(entry) * 1000:.0f} ms ({prediction_hardware(entry) or 'hardware not recorded'})",
            ]
        )
    heading = [
        "name",
        "runs",
        f"std of runs' {board.lead_key}",
        "failed",
        "parameters",
        "trained on",
        "training",
        "prediction",
    ]
    caption = "Times are means over the runs. Prediction is one crop through the network, in torch, and to its masks."
    return Table(caption, heading, rows, is_main=False)


def training_seconds(entry: Entry) -> float | None:
    return entry.mean_of(lambda member: member.origin.training and member.origin.training.training_seconds)


def prediction_seconds(entry: Entry) -> float:
    return entry.mean_of(lambda member: member.evaluation.prediction_seconds) or 0.0


def training_hardware(entry: Entry) -> str:
    return "; ".join(sorted({member.origin.training.hardware for member in entry.members if member.origin.training}))


def prediction_hardware(entry: Entry) -> str:
    return "; ".join(sorted({member.evaluation.hardware for member in entry.members}))


def _result(board: Leaderboard) -> str:
    key, ranked = board.lead_key, [entry for entry in board.entries if board.rank(entry)]
    if not ranked:
        return ""
    best, words = ranked[0], _WORDS[key]
    if len(ranked) == 1:
        return f"{best.name} has a {words} of {estimate(best.summary, key)}."
    result = f"{best.name} has the highest {words}, {estimate(best.summary, key)}."
    if key == AUC:
        return result
    gain = difference(best, ranked[1])
    judged = "is more than chance explains" if verdict(gain, key) else "may be noise"
    if (patients := gain.spread[key].groups or 0) < ENOUGH_GROUPS:
        judged += f", since there are only {patients} patients and a verdict needs {ENOUGH_GROUPS}"
    return f"{result} It leads {ranked[1].name} by {estimate(gain, key)}, which {judged}."


def _remarks(board: Leaderboard) -> list[str]:
    entries = board.entries
    remarks = [f"{e.name} has learnt from {e.seen} of these images, so it is not ranked." for e in entries if e.seen]
    remarks += [
        f"{e.name} failed on {e.summary.failures} of the images, which score 0." for e in entries if e.summary.failures
    ]
    if len({frozenset(entry.first.origin.sources) for entry in entries}) > 1:
        told = "; ".join(
            f"{entry.name} from {entry.trained_on}" for entry in entries if entry.trained_on not in entry.name
        )
        remarks.append(
            "These rows have learnt from different data, so they compare the data as much as the models"
            + (f": {told}." if told else ".")
        )
    with_default = {e.first.evaluation.weights_sha256 for e in entries if e.first.data.profile == DEFAULT_PROFILE}
    remarks += [
        f"{e.name} lacks the default profile's row, which a fair comparison needs. Run `zoo test` without --profile."
        for e in entries
        if with_default and e.first.evaluation.weights_sha256 not in with_default
    ]
    if board.split == "test":
        looks = ((entry.name, max(m.evaluation.times_scored for m in entry.members)) for entry in entries)
        remarks += [f"{name} has been scored on these images {count} times." for name, count in looks if count > 1]
    if board.data.learnt_by_locator or (
        board.data.learnt_by_locator is None and board.baseline.first.evaluation.seen_by_locator
    ):
        remarks.append("The disc locator, which crops for every model alike, was trained on images of this data set.")
    if board.data.name.endswith(MODEL_LABELLED):
        remarks.append("A model drew these references, and so wins on them. Judge by outlines that a person has drawn.")
    return remarks + [f"{row['name']}, published and not ranked: {row['source']}." for row in board.published]


def definitions(boards: Sequence[Leaderboard]) -> Table:
    summaries = [entry.summary for board in boards for entry in board.entries]
    shown = {key: own for key, own in DEFINITIONS.items() if any(summary[key] is not None for summary in summaries)}
    rows = [[key, own.meaning, own.unit, own.better] for key, own in shown.items()]
    return Table("What the scores mean.", ["score", "meaning", "unit", "better is"], rows, is_main=False)
