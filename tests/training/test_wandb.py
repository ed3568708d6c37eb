import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import wandb
import yaml

from tests.support import ROOT, run, small_flags, write_drishti
from tests.training.wandb_server import Wandb, serving, sync_as_printed
from zoo.cli.flags import fit_settings
from zoo.reports.dashboard import workspace
from zoo.scoring.scores import KEYS
from zoo.training.settings import WandbOptions


def leet(*arguments):
    return json.loads(run([sys.executable, "-m", "wandb", "leet", *arguments]).stdout)


def parts(folder):
    """What W&B's own reader says of each offline part of a run."""
    return [leet("summary", part, "--keys", "*") for part in sorted(Path(folder).glob("wandb/offline-run-*"))]


def all_keys(tree):
    return [found for key, branch in tree.items() for found in (key, *all_keys(branch))] if type(tree) is dict else []


def uploaded(folder):
    """The bytes of all that `wandb sync` would send. The debug logs stay behind."""
    files = [p for p in Path(folder, "wandb").rglob("*") if p.is_file() and {"files", "staging"} & set(p.parts)]
    return b"".join(map(Path.read_bytes, [*Path(folder).rglob("*.wandb"), *files]))


def pictures(folder):
    return [
        path for path in Path(folder, "wandb").rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x89PNG")
    ]


@pytest.fixture
def fit(zoo, with_plugin, monkeypatch, tmp_path):
    # As for a user who has never logged in.
    for name in ("WANDB_MODE", "WANDB_API_KEY", "WANDB_PROJECT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
    return lambda *flags: zoo("fit", "--model", "tiny_net", "--trainer.max_epochs=2", "--out", "run", *flags)


@pytest.fixture
def patients(eyes):
    for path in eyes.glob("*/*.png"):
        (target := Path("SecretClinic", path.parent.name)).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target / f"Surname_{path.name}")
    return Path("SecretClinic").absolute()


def test_metrics_are_logged_and_a_users_data_is_not(fit, patients):
    assert "wandb sync run" in fit("--data.root", patients).out
    history = leet("history", "run/wandb", "--keys", "*")["rows"]
    assert [row["epoch"] for row in history if "train/loss" in row] == [1, 2]
    assert {"train/loss", "train/lr", "train/images_per_second", *(f"val/{key}" for key in KEYS)} <= set(history[0])
    summary = parts("run")[0]["summary"]
    assert summary["val/cup_f1"] == json.loads(Path("run/metrics.json").read_text())["val"]["cup_f1"]
    assert b"vertical_cdr_error" in next(Path("run").rglob("*.table.json")).read_bytes()
    for secret in (b"Surname", b"SecretClinic", b"eye_1"):
        assert secret not in uploaded("run")
    assert not pictures("run")


def test_syncing_a_resumed_and_tested_run_keeps_every_part_and_names_only_what_the_user_named(
    zoo, fit, patients, monkeypatch
):
    monkeypatch.setenv("WANDB_PROJECT", "glaucoma")
    fit("--data.root", patients, f"{write_drishti()},name=survey", "--data.crops=reference")
    monkeypatch.delenv("WANDB_PROJECT")
    zoo("fit", "--resume", "run", "--trainer.max_epochs=3")
    with serving(Wandb) as server:
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        sync_as_printed(zoo("test", "run").out)  # It waits offline behind the unsent parts, despite the login.
    assert {part["project"] for part in parts("run")} == {"glaucoma"}
    config = {key: entry["value"] for key, entry in json.loads(server.run["config"]).items() if key != "_wandb"}
    assert (config["model_name"], config["data_sets"]) == ("tiny_net", "own data + survey")
    assert config["settings"]["trainer"]["max_epochs"] == 3
    assert not [key for key in all_keys(config) if "." in key]
    assert [row["epoch"] for row in server.history() if "train/loss" in row] == [1, 2, 3]
    scores, summary = json.loads(Path("run/metrics.json").read_text()), server.summary()
    assert (summary["val/cup_f1"], summary["test/survey (reference crops)/cup_f1"]) == (
        scores["val"]["cup_f1"],
        scores["test"]["cup_f1"],
    )
    by_set = {key.partition(" (images")[0]: own for key, own in summary.items() if key.endswith(")/cup_f1")}
    assert by_set["val/own data"] == scores["val"]["by_data"]["SecretClinic"]["cup_f1"] and "val/survey" in by_set
    assert summary["train/seconds"] == pytest.approx(scores["training_seconds"], abs=1e-5)  # history.csv rounds it.
    assert not server.run.get("host")
    sent = b"".join(body for _, body in server.requests)
    for secret in ("SecretClinic", "Surname", Path.cwd(), Path(sys.executable).parent):
        assert str(secret).encode() not in sent


def test_an_online_test_adds_to_its_online_run(zoo, fit, monkeypatch):
    with serving(Wandb) as server:
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        for printed in (fit("--data.root", write_drishti(), "--data.crops=reference"), zoo("test", "run")):
            assert f"{server.url}/me/fundus-zoo/runs/" in printed.out, printed.err
    assert {"val/cup_f1", "test/Drishti-GS1 (reference crops)/cup_f1"} <= set(server.summary())
    assert json.loads(server.run["config"])["model_name"]["value"] == "tiny_net"


def test_a_flag_names_the_project_before_the_environment(fit, monkeypatch):
    assert WandbOptions().project == "fundus-zoo"
    monkeypatch.setenv("WANDB_PROJECT", "glaucoma")
    assert fit_settings(["--model=tiny_net", "--wandb.project=fundus-zoo"]).wandb.project == "fundus-zoo"


def test_a_users_data_is_logged_on_request(fit, patients):
    fit("--data.root", patients, "--wandb.log_private_data=true")
    assert b"Surname" in uploaded("run")
    assert pictures("run")


def test_a_demo_run_is_tagged_and_its_test_joins_it(zoo, fit):
    fit()
    zoo("test", "run")
    logged = leet("runs", "run/wandb")["runs"]
    assert len(logged) == 2 and len({(part["run_id"], part["name"]) for part in logged}) == 1
    assert all("demo" in part["tags"] for part in logged)
    assert "test/demo eyes/cup_f1" in parts("run")[-1]["summary"]
    assert pictures("run")


def test_names_tell_runs_apart_and_folds_share_a_group(zoo, fit, eyes, monkeypatch):
    sent = {}
    for out, flag in (("a", "--data.fold=0"), ("b", "--data.fold=1"), ("c", "--trainer.callbacks+=EMAWeightAveraging")):
        with serving(Wandb) as server:
            monkeypatch.setenv("WANDB_BASE_URL", server.url)
            monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
            fit("--data.root", eyes, flag, "--out", out)
        sent[out] = server.run
    assert sent["a"]["groupName"] == sent["b"]["groupName"] != sent["c"]["groupName"]
    assert [own["displayName"] for own in sent.values()] == [
        "tiny_net max_epochs=2 on own data",
        "tiny_net max_epochs=2 on own data, fold 1",
        "tiny_net max_epochs=2 EMAWeightAveraging on own data",
    ]


def test_the_terminal_dashboard_has_one_run_for_each_with_the_scores_first(zoo, fit, eyes):
    fit("--out", "runs/two parts")
    zoo("test", "runs/two parts")
    fit("--data.root", eyes, "--wandb.mode=disabled", "--out", "runs/unlogged")
    assert "needs a terminal" in zoo("dashboard", "runs", status=2).err
    zoo("dashboard", "runs", "--out", "board")
    listed = leet("runs", "board/wandb")["runs"]
    assert {(own["run_id"], own["selected"]) for own in listed} == {("two_parts", True), ("unlogged", True)}
    tested, other = (sorted(key for key in part["summary"] if key[0] != "_") for part in parts("board"))
    assert tested[0] == "1 cup F1, test demo eyes"
    assert not {key for key in set(tested) & set(other) if key[0].isdigit()}  # They were scored on other images.
    scores = json.loads(Path("runs/two parts/metrics.json").read_text())
    assert parts("board")[0]["summary"][tested[0]] == pytest.approx(scores["test"]["cup_f1"])


def test_the_dashboard_shows_only_keys_that_are_logged(zoo, fit):
    fit("--data.root", write_drishti(), "--data.crops=reference")
    zoo("test", "run")
    zoo("test", "run", "--data.root=demo")
    logged = {key.removesuffix("._type") for part in parts("run") for key in (*part["summary"], *part["history_keys"])}
    configured = set(parts("run")[0]["config"])
    assert {"left_out/demo eyes (reference crops)/cup_f1", "test/Drishti-GS1 (reference crops)/cup_f1"} <= logged
    assert not [key for key in logged if key.startswith(("test2", "test/cup", "left_out/Drishti"))]
    view = workspace("team", "project", logged)._to_model()
    sent = json.loads(view.spec.model_dump_json(by_alias=True, exclude_none=True))
    assert type(view.spec).model_validate(sent)
    panels = [panel["config"] for part in sent["section"]["panelBankConfig"]["sections"] for panel in part["panels"]]
    fields = ("metrics", "xAxis", "yAxis", "mediaKeys")
    keys = [{key for field in fields for key in np.atleast_1d(panel.get(field, []))} for panel in panels]
    columns = sent["section"]["runSets"][0]["runFeed"]["columnPinned"]
    assert all(keys) and len(keys) > 15 and len(columns) > 5
    for key in {*columns, *set.union(*keys)} - {"run:displayName"}:
        kind, _, name = key.removeprefix("summary_metrics.").rpartition(":")
        known = configured if kind == "config" else logged
        assert any(found == name or found.startswith(f"{name}/") for found in known), key


def test_the_dashboard_needs_a_login(zoo, fit):
    assert "wandb login" in zoo("dashboard", status=2).err


def test_the_sweep_file_runs_fit_and_names_a_logged_metric(zoo, eyes, monkeypatch):
    sweep = yaml.safe_load((ROOT / "recipes/sweeps/unet_baseline.yaml").read_text())
    assert not [key for key in all_keys(sweep["parameters"]) if "." in key]
    spaces = sweep["parameters"]["model"]["parameters"]
    chosen = {key: space.get("min") or space["values"][-1] for key, space in spaces.items()}
    # What the agent does: one file for the command, and one that locks those keys of the W&B run's config.
    Path("chosen.json").write_text(json.dumps({"model": chosen}))
    Path("locked.yaml").write_text(yaml.safe_dump({"model": {"value": chosen}}))
    monkeypatch.setenv("WANDB_SWEEP_PARAM_PATH", "locked.yaml")
    wandb.teardown()  # It reads its variables once, and an earlier test may have made it do so.
    macros = {"${program}": sweep["program"], "${args_json_file}": "chosen.json"}
    program, *arguments = (macros.get(word, word) for word in sweep["command"])
    assert program == "zoo"
    zoo(*arguments, *small_flags("unet_baseline"), "--data.root", eyes, "--trainer.max_epochs=1", "--out", "run")
    (logged,) = parts("run")
    assert sweep["metric"]["name"] in logged["summary"]
    assert chosen.items() <= yaml.safe_load(Path("run/config.yaml").read_text())["model"].items()
    assert (logged["config"]["model"], logged["config"]["model_name"]) == (chosen, "unet_baseline")
