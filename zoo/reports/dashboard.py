"""A saved W&B workspace, made of the keys that `zoo fit` and `zoo test` log."""

from collections.abc import Iterable

from wandb_workspaces import workspaces
from wandb_workspaces.reports import v2 as panels

from zoo.runs.logged import LEADING, LEFT_OUT, boards_in
from zoo.scoring.scores import KEYS

_CONFIG_COLUMNS = ("method", "data_sets", "fold", "seed")


def workspace(entity: str, project: str, keys: Iterable[str]) -> workspaces.Workspace:
    """`keys` are those in the summaries of the project's runs. Each way of scoring among them gets its own plots."""
    keys = set(keys)
    tested, validated, left_out = (boards_in(keys, group) for group in ("test", "val", LEFT_OUT))

    def bars(boards: list[str], **options: object) -> list[panels.BarPlot]:
        shown = (key for board in boards for score in LEADING if (key := f"{board}/{score}") in keys)
        return [
            panels.BarPlot(title=key.partition("/")[2], metrics=[panels.SummaryMetric(key)], **options) for key in shown
        ]

    curves = [panels.LinePlot(title=key, x="epoch", y=[key]) for key in (*(f"val/{key}" for key in KEYS), "train/loss")]
    speed = [
        panels.ScatterPlot(
            title=f"{board}: cup F1 against {cost}",
            x=panels.SummaryMetric(cost),
            y=panels.SummaryMetric(f"{board}/cup_f1"),
            log_x=True,
        )
        for board in tested or validated
        for cost in ("val/prediction_seconds", "train/seconds", "parameters")
        if {f"{board}/cup_f1", cost} <= keys
    ]
    overlays = [
        panels.MediaBrowser(media_keys=[key], mode="grid", grid_x_axis="index", grid_y_axis="run")
        for key in sorted(keys)
        if key.endswith("/overlays")
    ]
    sections = {
        # Each of a method's runs has left out another set, so together they make its row of the table.
        "Data sets left out of training": bars(left_out, groupby=panels.Config("method")),
        "Test": bars(tested),
        "Validation": bars(validated),
        "Curves": curves,
        "Accuracy against speed": speed,
        "Overlays": overlays,
    }
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="fundus-zoo",
        sections=[workspaces.Section(name=name, panels=own, is_open=True) for name, own in sections.items() if own],
        settings=workspaces.WorkspaceSettings(x_axis="epoch", max_runs=50),
        runset_settings=workspaces.RunsetSettings(
            order=[workspaces.Ordering(workspaces.Metric("Name"), ascending=True)],
            pinned_columns=[
                *(f"config:{key}" for key in _CONFIG_COLUMNS),
                *(f"summary:{key}" for board in tested if (key := f"{board}/cup_f1") in keys),
            ],
        ),
    )
