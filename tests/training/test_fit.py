import json
import shutil
import signal
from pathlib import Path

import pytest
import torch
import yaml

from tests.support import ROOT, SMALL, read_csv, run_zoo, small_flags
from zoo.files.writing import locked
from zoo.scoring.scores import KEYS
from zoo.training.callbacks import checkpoints
from zoo.training.recipes import recipe_names


def checkpoint(run, name="last"):
    return torch.load(Path(run) / "checkpoints" / f"{name}.ckpt", weights_only=True)


def metrics(run):
    return json.loads((Path(run) / "metrics.json").read_text())


def callback(name):
    return f"--trainer.callbacks+=tests.training.callbacks.{name}"


def assert_same_training(first, second):
    ours, theirs = checkpoint(first), checkpoint(second)
    torch.testing.assert_close(ours["state_dict"], theirs["state_dict"], rtol=0, atol=0)
    for one, other in zip(ours["optimizer_states"], theirs["optimizer_states"], strict=True):
        torch.testing.assert_close(one["state"], other["state"], rtol=0, atol=0)
    rates = [[(row["epoch"], row["train/lr"]) for row in read_csv(f"{run}/history.csv")] for run in (first, second)]
    assert rates[0] == rates[1]


def test_a_run_folder_stands_on_its_own(trained_run):
    names = {path.relative_to(trained_run).as_posix() for path in trained_run.rglob("*")}
    assert {"config.yaml", "split.json", "val_overlays.png", "checkpoints/best.ckpt", "checkpoints/last.ckpt"} <= names
    record, history = metrics(trained_run), read_csv(trained_run / "history.csv")
    best = max(reversed(history), key=lambda row: float(row["val/disc_f1"]) + float(row["val/cup_f1"]))
    assert (record["best_epoch"], record["val"]["crops"], record["demo"]) == (int(best["epoch"]), "locator", False)
    rows = read_csv(trained_run / "val_per_image.csv")
    for key in KEYS:
        assert record["val"][key] == pytest.approx(float(best[f"val/{key}"]), abs=1e-5)
        assert record["val"][key] == pytest.approx(sum(float(row[key]) for row in rows) / len(rows), abs=1e-5)
    assert "test" not in record


def test_without_data_it_trains_on_demo_eyes_and_says_so(zoo, with_plugin):
    lines = zoo("fit", "--model", "tiny_net", "--wandb.mode=disabled").out.splitlines()
    assert "demo eyes" in lines[0]
    assert "Drishti-GS" in lines[0]
    (run,) = Path("runs").iterdir()
    assert metrics(run)["demo"]
    assert checkpoint(run, "best")["zoo"]["provenance"]["demo"]
    zoo("test", run)
    zoo("test", run)
    assert [metrics(run)["test"][key] for key in ("images", "seen_in_training", "times_scored")] == [10, 0, 2]


def test_a_wrong_path_is_an_error_that_leaves_the_folder_free(zoo, fit):
    assert (
        "no folder nowhere" in zoo("fit", "--model", "tiny_net", "--data.root", "nowhere", "--out", "run", status=2).err
    )
    fit("--out", "run", "--data.validate=false")
    torch.testing.assert_close(checkpoint("run")["state_dict"], checkpoint("run", "best")["state_dict"])
    assert metrics("run")["training_images"] == 11


def test_a_run_is_never_overwritten_or_shared(zoo, fit, trained_run):
    assert "never overwritten" in fit("--out", trained_run, status=2).err
    with locked(Path("busy")):
        assert "Another zoo command" in fit("--out", "busy", status=2).err


def test_flags_win_over_configs_wherever_they_stand(zoo):
    Path("c.yaml").write_bytes(
        "model:\r\n  name: gl_net\r\n  lr: 5e-4\r\n  size: 64\r\ndata:\r\n  root: x\r\n".encode("utf-8-sig")
    )
    flags = ["--model.size", "32", "--data.root", "a", "b", "--config", "c.yaml", "--data.root=c"]
    printed = zoo("fit", *flags, "--print_config").out
    config = yaml.safe_load(printed)
    assert (config["model"]["size"], config["model"]["lr"], config["data"]["root"]) == (32, 5e-4, ["a", "b", "c"])
    Path("printed.yaml").write_text(printed)
    assert zoo("fit", "--config", "printed.yaml", "--print_config").out == printed


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "glnet"], "Did you mean 'gl_net'?"),
        (["--config", "gl_net_papr"], "Did you mean 'gl_net_paper'?"),
        (["--model", "gl_net", "--trainer.max_epoch", "3"], "Did you mean 'trainer.max_epochs'?"),
        (["--model", "gl_net", "--epochs", "3"], "or 'trainer.max_epochs'"),
        (["--config", "typo.yaml"], "typo.yaml has no setting 'data.agreemnt'"),
        (["--model", "gl_net", "--model.size", "big"], "model.size"),
        (["--model", "patch_cnn", "--model.patch_size", "12"], "odd number"),
        (["--model", "patch_cnn", "--data.fold", "5"], "no fold 5 of 5"),
        ([], "Name a model"),
    ],
)
def test_mistakes_get_a_message(zoo, flags, message):
    Path("typo.yaml").write_text("model: gl_net\ndata:\n  agreemnt: 4\n")
    assert message in zoo("fit", *flags, status=2).err


@pytest.mark.parametrize("recipe", recipe_names())
def test_every_recipe_runs(zoo, eyes, recipe):
    model = yaml.safe_load((ROOT / "recipes" / f"{recipe}.yaml").read_text())["model"]["name"]
    budget = [
        "--trainer.max_epochs=1",
        "--trainer.limit_train_batches=1",
        "--trainer.devices=1",
        "--trainer.num_nodes=1",
    ]
    flags = [
        *small_flags(model),
        "--data.root",
        eyes,
        "--data.repeats=[1]",
        "--data.metadata=null",
        "--data.unlabelled=[]",
        *budget,
        "--trainer.accelerator=cpu",
        "--wandb.mode=disabled",
    ]
    zoo("fit", "--config", recipe, *flags, "--out", "run")
    assert checkpoint("run", "best")["zoo"]["arguments"].items() >= SMALL[model].items()
    assert metrics("run")["finished"]
    shutil.rmtree("run")


def test_a_gan_killed_while_saving_resumes_to_the_same_weights(zoo, eyes):
    # Three steps an epoch, so that the discriminator's turn carries over from one epoch to the next.
    flags = [*small_flags("gl_net"), "--data.root", eyes, "--trainer.max_epochs=3", "--trainer.limit_train_batches=3"]
    run_zoo("fit", *flags, "--out", "broken", callback("KillWhileSaving"), status=-signal.SIGKILL)
    assert checkpoint("broken")["epoch"] == 0
    zoo("fit", "--resume", "broken")
    zoo("fit", *flags, "--out", "whole", "--wandb.mode=disabled")
    assert_same_training("broken", "whole")
    assert [path.name for path in Path("broken").rglob("*.wandb")] == [f"run-{metrics('broken')['id']}.wandb"] * 2
    assert {path.name for path in Path("broken/checkpoints").iterdir()} == {"best.ckpt", "last.ckpt"}


def test_control_c_says_how_to_resume_and_resuming_works(zoo, fit):
    handler = signal.getsignal(signal.SIGINT)
    assert "zoo fit --resume stopped" in fit("--out", "stopped", callback("PressControlC"), status=130).out
    signal.signal(signal.SIGINT, handler)  # Lightning ignores Ctrl-C from then on.
    assert "--model.lr cannot change" in zoo("fit", "--resume", "stopped", "--model.lr=0.5", status=2).err
    zoo("fit", "--resume", "stopped", "--data.num_workers=1")  # as on a GPU
    fit("--out", "whole")
    assert_same_training("stopped", "whole")
    zoo("fit", "--resume", "stopped")  # A finished run stays as it is.
    assert_same_training("stopped", "whole")
    zoo("fit", "--resume", "stopped", "--trainer.max_epochs=4")
    assert metrics("stopped")["epochs"] == 4
    assert "Lightning refuses" in zoo("fit", "--resume", "stopped", "--trainer.max_epochs=2", status=2).err


def test_where_epochs_are_quick_only_some_are_saved_and_always_the_last(fit, monkeypatch):
    saved, save = [], checkpoints.WholeCheckpointIO.save_checkpoint

    def record(self, state, path, **options):
        saved.append((state["epoch"], Path(path).stem))
        save(self, state, path)

    monkeypatch.setattr(checkpoints.WholeCheckpointIO, "save_checkpoint", record)
    monkeypatch.setitem(checkpoints._SECONDS_BETWEEN_SAVES, "cpu", 1e9)
    fit("--out", "run", "--trainer.max_epochs=6", "--trainer.check_val_every_n_epoch=4", "--trainer.accelerator=cpu")
    assert [epoch for epoch, name in saved if name == "last"] == [0, 3, 5]
    saved.clear()
    fit("--out", "all", "--data.validate=false", "--trainer.accelerator=cpu")
    assert saved == [(0, "best"), (0, "last"), (2, "best"), (2, "last")]


def test_resuming_on_other_photographs_is_refused(zoo, with_plugin, trained_run, own_eyes):
    shutil.copytree(trained_run, "run")
    for path in own_eyes.glob("*/eye_105.png"):
        path.unlink()
    assert "no longer those of" in zoo("fit", "--resume", "run", "--data.root", own_eyes, status=2).err
    assert Path("run/config.yaml").read_text() == (trained_run / "config.yaml").read_text()


def test_a_non_finite_loss_stops_and_keeps_the_last_good_epoch(fit):
    assert "NaN or infinite in epoch 2" in fit("--out", "run", callback("PoisonSecondEpoch"), status=2).err
    for name in ("last", "best"):
        assert checkpoint("run", name)["epoch"] == 0
        assert all(tensor.isfinite().all() for tensor in checkpoint("run", name)["state_dict"].values())


def test_fine_tuning_starts_from_the_weights_and_inherits_what_they_saw(zoo, with_plugin, trained_run, eyes):
    flags = ["--data.root", eyes, "--data.fold=1", "--model.lr=1e-5", "--trainer.max_epochs=1", "--wandb.mode=disabled"]
    assert "has learnt from" in zoo("fit", "--finetune", trained_run, *flags, "--out", "tuned").out
    assert metrics("tuned")["val"]["disc_f1"] > 0.9
    assert "on top of earlier training" in zoo("test", "tuned", "--split=val").out
    assert checkpoint("tuned")["zoo"]["arguments"]["lr"] == 1e-5
    assert len(checkpoint("tuned")["zoo"]["provenance"]["image_hashes"]) == 11
    assert "do not fit" in zoo("fit", "--finetune", trained_run, *flags, "--model.width=4", status=2).err


def test_testing_needs_test_images_and_keeps_each_result(zoo, with_plugin, trained_run, eyes):
    shutil.copytree(trained_run, "run")
    assert "no test part" in zoo("test", "run", status=2).err
    zoo("test", "run", "--data.root", eyes)
    assert "reference-centred" in zoo("test", "run", "--data.root", eyes, "--data.crops=reference").out
    record = metrics("run")
    assert (record["test"]["crops"], record["test2"]["crops"]) == ("locator", "reference")
    assert record["test"]["seen_in_training"] == record["training_images"]


def test_bf16_training(fit):
    fit("--out", "run", "--trainer.precision=bf16-mixed", "--trainer.max_epochs=1")
    assert "bf16" in metrics("run")["hardware"]
