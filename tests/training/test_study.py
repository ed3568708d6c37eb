import threading
from pathlib import Path

import pytest
import yaml

from tests.support import read_csv
from zoo.cli import main
from zoo.cli.flags import study_settings
from zoo.runs.config import read_config
from zoo.runs.folder import Run
from zoo.training import study
from zoo.training.recipes import STUDIES, recipe_names


@pytest.fixture
def commands(monkeypatch, with_plugin):
    """Runs a study's commands in this process, which saves importing torch for each, and lists them."""
    called = []

    def call(*arguments):
        called.append(list(map(str, arguments)))
        return main(called[-1]) == 0

    monkeypatch.setattr(study, "_zoo", call)
    return called


def plan(eyes, **more):
    data = {"root": str(eyes), "test_root": str(eyes)}
    common = {"model": "tiny_net", "data": data, "trainer": {"max_epochs": 2}, "wandb": {"mode": "disabled"}}
    Path("plan.yaml").write_text(yaml.safe_dump({"common": common, **more}, sort_keys=False))
    return "plan.yaml"


def test_a_study_trains_what_is_missing_and_compares_it(zoo, eyes, commands):
    runs = {"first": None, "tuned": {"finetune": "first", "model": {"lr": 1e-4}, "test": True}}
    zoo("study", plan(eyes, runs=runs))
    assert [command[0] for command in commands] == ["fit", "fit", "test"]
    commands.clear()
    Run(Path("runs/plan/first/fold0-seed0")).update(finished=False)
    assert "Differences from first" in zoo("study", plan(eyes, runs=runs, folds=[0, 1])).out
    assert [command[1] for command in commands] == ["--resume", "--config", "--config", "runs/plan/tuned/fold1-seed0"]
    rows = read_csv("runs/plan/comparison/leaderboard.csv")
    assert sorted((row["split"], row["name"], row["runs"]) for row in rows) == [
        ("test", "tuned", "2"),
        ("val", "first", "2"),
        ("val", "tuned", "2"),
    ]
    assert {row["seen_in_training"] for row in rows if row["split"] == "val"} == {"0"}
    assert "other settings or flags" in zoo("study", "plan.yaml", "--trainer.max_epochs=3", status=2).err
    assert "other settings or flags" in zoo("study", plan(eyes, runs={"first": {"model": {"lr": 1}}}), status=2).err


def test_a_pack_on_all_images_is_paired_with_a_cross_validation_on_them(zoo, eyes, pack, commands):
    zoo("study", plan(eyes, runs={"own": {"data": {"folds": 2}}}, folds=[0, 1]))
    zoo("test", pack, "--data.root", eyes, "--out", "tested")
    zoo("compare", "tested", "runs/plan")
    rows = read_csv("comparison/leaderboard.csv")
    assert [(row["board"], row["split"], row["images"]) for row in rows] == [("1", "val", "11")] * 2


def test_a_failed_run_does_not_stop_the_others(zoo, eyes, with_plugin):
    result = zoo("study", plan(eyes, runs={"broken": {"data": {"root": "nowhere"}}, "fine": None}), status=1)
    assert "broken" in result.err
    assert [row["name"] for row in read_csv("runs/plan/comparison/leaderboard.csv")] == ["fine"]


def test_runs_side_by_side_wait_for_their_starting_weights_and_log_apart(zoo, eyes, with_plugin):
    runs = {"first": None, "tuned": {"finetune": "first"}, "broken": {"data": {"root": "nowhere"}}}
    result = zoo("study", plan(eyes, runs=runs), "--jobs", 3, status=1)
    assert "broken/fold0-seed0.log says why" in result.err.replace("\\", "/")
    assert "no folder nowhere" in Path("runs/plan/broken/fold0-seed0.log").read_text()
    assert {row["name"] for row in read_csv("runs/plan/comparison/leaderboard.csv")} == {"first", "tuned"}


def test_control_c_stops_runs_that_are_side_by_side_and_starts_no_more(zoo, eyes, with_plugin, monkeypatch):
    started, both = [], threading.Barrier(2, timeout=20)

    def interrupted(*arguments, **options):
        started.append(arguments)
        both.wait()
        raise KeyboardInterrupt

    monkeypatch.setattr(study, "_zoo", interrupted)
    result = zoo("study", plan(eyes, runs={"a": None}, folds=[0, 1, 2, 3]), "--jobs", 2, status=130)
    assert len(started) == 2 and "goes on from here" in result.out and not result.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("run: {a: {}}", "Did you mean 'runs'"),
        ("runs: {../a: {}}", "each under a name"),
        ("runs: {a: gl_net}", "where settings belong"),
        ("runs: {a: {data: data/x}}", "where settings belong"),
        ("runs: {a: {model: glnet}}", "Did you mean 'gl_net'"),
        ("runs: {a: {}}\nfolds: 5", "must list whole numbers"),
        ("runs: {a: {}}\nbaseline: b", "not among its runs"),
    ],
)
def test_a_bad_study_is_refused_before_any_training(zoo, text, message):
    Path("plan.yaml").write_text(text)
    assert message in zoo("study", "plan.yaml", status=2).err
    assert not Path("runs").exists()


@pytest.mark.parametrize("name", recipe_names(STUDIES))
def test_every_study_holds_settings_that_fit_takes(zoo, name, eyes):
    plan, flags = read_config(STUDIES / f"{name}.yaml"), []
    if plan.get("leave_one_set_out"):  # It reads its data sets.
        flags = ["--data.root", f"{eyes},name=A", f"{eyes},name=B", "--data.repeats=[1,1]"]
    runs = study_settings(plan, name, flags, Path("out"), 1).runs
    assert len(runs) == len(plan["runs"]) * (2 if flags else 1)
    for own, run in runs.items():
        model = plan["runs"][run.group or own].get("model")
        assert (
            run.fit.model and run.fit.as_config()["model"].items() >= (model if isinstance(model, dict) else {}).items()
        )
