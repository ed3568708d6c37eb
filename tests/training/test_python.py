"""`fit`, `test` and `study` from Python, and what they have in common with the commands."""

import json
import sys
from pathlib import Path

import pytest
import torch

import zoo as package
from tests.support import read_csv, run, save
from zoo import DataSettings, FitSettings, WandbOptions
from zoo.cli import main
from zoo.datasets.drawn import draw_eye
from zoo.datasets.generated import write_eyes
from zoo.imaging.geometry import Window
from zoo.runs.folder import Run
from zoo.training import study


@pytest.fixture
def in_this_process(monkeypatch, with_plugin):
    monkeypatch.setattr(study, "_zoo", lambda *arguments: main(list(map(str, arguments))) == 0)


def weights(run_directory):
    return torch.load(Run(Path(run_directory)).best, weights_only=True)["state_dict"]


def test_python_trains_tests_and_resumes_as_the_commands_do(fit, eyes, in_this_process):
    quiet = WandbOptions(mode="disabled")
    settings = FitSettings("tiny_net", {"width": 8}, DataSettings(eyes), {"max_epochs": 3}, quiet, out=Path("python"))
    result = package.fit(settings)
    fit("--model.width=8", "--out=command")
    torch.testing.assert_close(weights("python"), weights("command"), rtol=0, atol=0)
    tested = package.test(package.TestSettings(result.run.folder, split="val"))
    assert (
        tested.evaluation.cup_f1 == result.record.evaluations["val"].cup_f1
        and len(tested.rows) == tested.evaluation.images
    )
    assert package.fit(FitSettings(resume="python", trainer={"max_epochs": 4})).record.epochs == 4
    studied = package.study(package.StudySettings({"narrow": package.StudyRun(settings)}, "study"))
    assert studied.comparison.leaderboards[0].entries[0].summary.cup_f1 == tested.evaluation.cup_f1
    with pytest.raises(package.ZooError, match=r"Did you mean 'model\.width'"):
        package.fit(FitSettings("tiny_net", {"widht": 8}))


UNGUARDED_SCRIPT = """
import sys
import zoo

print("script started", flush=True)
data = zoo.DataSettings(sys.argv[1], num_workers=2)
zoo.fit(zoo.FitSettings("tiny_net", {}, data, {"max_epochs": 2}, zoo.WandbOptions(mode="disabled")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other platforms spawn workers, which needs a __main__ guard")
def test_a_script_without_a_main_guard_trains_once_with_dataloader_workers(eyes, plugin):
    Path("train.py").write_text(UNGUARDED_SCRIPT)
    assert run([sys.executable, "train.py", eyes], path=[plugin]).stdout.count("script started") == 1
    assert [Run(config.parent).read().epochs for config in Path("runs").rglob("config.yaml")] == [2]


@pytest.mark.parametrize(
    ("flags", "validated"),
    [
        (["--trainer.check_val_every_n_epoch=2"], [2, 3]),
        (["--trainer.check_val_every_n_epoch=null"], [3]),
        (["--trainer.check_val_every_n_epoch=null", "--trainer.max_steps=3"], [2]),
        (["--trainer.check_val_every_n_epoch=9", "--trainer.max_epochs=-1", "--trainer.max_time=00:00:00:01"], None),
    ],
)
def test_the_last_epoch_is_always_validated(fit, flags, validated):
    fit(*flags, "--out=run")
    history = read_csv("run/history.csv")
    assert history[-1]["val/cup_f1"]
    assert validated in (None, [int(row["epoch"]) for row in history if row.get("val/cup_f1")])


def test_averaged_weights_are_the_ones_that_are_scored_kept_and_tested(zoo, fit):
    averaging = ["--trainer.callbacks+=EMAWeightAveraging", "--trainer.callbacks.decay=0.8"]
    fit(*averaging, "--trainer.max_epochs=8", "--out=run")
    record = Run(Path("run")).read()
    reported = float(read_csv("run/history.csv")[record.best_epoch - 1]["val/disc_f1"])
    again = json.loads(zoo("test", "run", "--split=val", "--json", "--out=again").out)["disc_f1"]
    assert [record.evaluations["val"].disc_f1, again] == pytest.approx([reported] * 2, abs=1e-5)
    fit(*averaging, "--data.validate=false", "--out=all")
    last = torch.load("all/checkpoints/last.ckpt", weights_only=True)
    torch.testing.assert_close(weights("all"), last["state_dict"])
    assert not torch.equal(weights("all")["network.0.weight"], last["current_model_state"]["network.0.weight"])


def test_ready_made_crops_are_used_as_they_are(zoo, fit, monkeypatch):
    for seed in range(6):
        pixels, masks = draw_eye(seed, 400)
        window = Window.around(masks.circle(), 2.2)
        save(f"crops/images/{seed}.png", window.cut(pixels, 150))
        save(f"crops/masks/{seed}.png", ~window.cut(~masks.to_grey(), 150))
    assert "on the crops as given" in fit("--data.root", "crops", "--data.crops=given", "--out=run").out
    scores = Run(Path("run")).read().evaluations["val"]
    assert (scores.crops, scores.seen_by_locator) == ("given", 0)
    assert package.create_model("tiny_net", pretrained="run").contract.span == pytest.approx(2.2, abs=0.05)


def test_one_command_leaves_each_data_set_out(zoo, in_this_process):
    for number, name in enumerate(("north", "south", "west")):
        write_eyes(Path(name, "train" if number < 2 else ""), range(10 * number + 140, 10 * number + 145), 400)
        write_eyes(Path(name, "test"), range(10 * number + 145, 10 * number + 147) if number < 2 else (), 400)
    command = ["benchmark", "--model", "tiny_net", "--data.root", "north", "south", "west", "--trainer.max_epochs=1"]
    out = zoo(*command, "--wandb.mode=disabled").out
    rows = [row for row in read_csv("runs/benchmark/comparison/leaderboard.csv") if row["split"] == "test"]
    left_out = {row["data"]: row for row in rows if row["learnt_this_set"] == "False"}
    assert {name: (row["trained_on"], row["images"]) for name, row in left_out.items()} == {
        "north": ("south + west", "2"),
        "south": ("north + west", "2"),
        "west": ("north + south", "5"),
    }
    (mean,) = (float(row["cup_f1"]) for row in rows if row["kind"] == "mean")
    assert mean == pytest.approx(sum(float(row["cup_f1"]) for row in left_out.values()) / 3, abs=1e-5)
    assert len(rows) == 3 + 4 + 1 and {row["seen_in_training"] for row in rows} == {"0", ""}
    assert "by training data and scored data" in out and "have learnt from different data" in out
    assert "model & north & south & west & mean" in Path("runs/benchmark/comparison/leaderboard.tex").read_text()
    assert "Epoch" not in zoo(*command).out
    flags = [*command[1:], "--wandb.mode=disabled", "--data.validate=false"]
    zoo("fit", *flags, "--out=all")
    zoo("pack", "all", "--folds", *Path("runs/benchmark").glob("tiny*/fold0-seed0"), "--out=pack")
    assert set(package.load("pack").pack.manifest.calibration.coverage) == {"own data", "own data 2", "own data 3"}
    assert "at least two" in zoo(*command[:5], status=2).err
