"""Losses, optimizers, schedules and augmentation as settings, and a DataModule in a notebook."""

from pathlib import Path

import pytest
import torch
import yaml
from lightning import Trainer

import zoo as package
from tests.support import read_csv, small_flags
from zoo.augment import StandardAugmentation
from zoo.cli.flags import fit_settings
from zoo.models.factory import read_checkpoint
from zoo.models.method import Method

QUIET = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)


def groups(run):
    states = read_checkpoint(Path(run, "checkpoints/last.ckpt"))["optimizer_states"]
    return [state["param_groups"] for state in states]


def test_an_optimizer_and_a_schedule_by_name_are_used_and_survive_resuming(fit, zoo):
    optimizer = ["--optimizer", "SGD", "--optimizer.momentum=0.9", "--optimizer.weight_decay", "1e-4"]
    schedule = ["--lr_scheduler=StepLR", "--lr_scheduler.step_size=1", "--optimizer.lr=1e-2"]
    fit(*optimizer, *schedule, "--out", "run")
    zoo("fit", "--resume", "run", "--trainer.max_epochs=4")
    ((decayed, spared),) = groups("run")
    assert (decayed["momentum"], decayed["weight_decay"], spared["weight_decay"]) == (0.9, 1e-4, 0)
    assert [float(row["train/lr"]) for row in read_csv("run/history.csv")] == pytest.approx([1e-3, 1e-4, 1e-5, 1e-6])
    assert "cannot change" in zoo("fit", "--resume", "run", "--loss=DiceLoss", status=2).err


@pytest.mark.parametrize("schedule", ["CosineAnnealingLR", "OneCycleLR", "PolynomialLR", "ReduceLROnPlateau"])
def test_a_schedule_is_told_the_length_of_the_training(fit, zoo, schedule):
    fit("--lr_scheduler", schedule, "--model.lr=0.01", "--out", "run")
    last = groups("run")[0][0]["lr"]
    assert last == 0.01 if schedule == "ReduceLROnPlateau" else last < 2e-3
    zoo("fit", "--resume=run", "--trainer.max_epochs=4", status=0 if schedule == "ReduceLROnPlateau" else 2)


def test_lightnings_form_of_a_config_and_flags_over_it():
    config = {"optimizer": {"class_path": "torch.optim.SGD", "init_args": {"momentum": 0.9}}, "loss": "DiceLoss"}
    Path("own.yaml").write_text(yaml.safe_dump(config))
    flags = ["--model=patch_cnn", "--config=own.yaml"]
    settings = fit_settings([*flags, "--optimizer.nesterov=true"])
    assert settings.optimizer == {"name": "torch.optim.SGD", "momentum": 0.9, "nesterov": True}
    assert settings.loss == {"name": "DiceLoss"}
    assert fit_settings([*flags, "--optimizer=Adam"]).optimizer == {"name": "Adam"}


@pytest.mark.parametrize(
    "name", ["DiceLoss+FocalLoss", "JaccardLoss", "TverskyLoss", "LovaszLoss", "BCEWithLogitsLoss"]
)
def test_a_named_loss_prefers_the_truth_and_spares_what_is_unlabelled(name):
    target = (torch.rand(2, 2, 8, 8) > 0.5).float()
    batch, loss = {"target": target, "labelled": torch.tensor([[1.0, 0], [1, 1]])}, Method({"name": name}).make_loss()
    assert loss(8 * target - 4, batch) < loss(4 - 8 * target, batch)
    (gradient,) = torch.autograd.grad(loss(logits := torch.randn(2, 2, 8, 8, requires_grad=True), batch), logits)
    assert gradient[1, 1].any() and not gradient[0, 1].any()


@pytest.mark.parametrize("model", ["m_net", "onh_net", "patch_cnn"])
def test_models_with_a_step_of_their_own_take_another_loss(fit, model):
    fit(*small_flags(model), "--loss=SoftBCEWithLogitsLoss", "--trainer.max_steps=1", "--data.validate=false")


def test_both_of_a_gans_optimizers_are_replaced(fit):
    fit(*small_flags("gl_net"), "--optimizer=RMSprop", "--trainer.max_steps=2", "--data.validate=false", "--out=run")
    assert ["alpha" in own[0] for own in groups("run")] == [True, True]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--loss=Dice"], "DiceLoss"),
        (["--loss=torch.nn.CrossEntropyLoss"], "BCEWithLogitsLoss"),
        (["--optimizer.lr=0.1", "--model.lr=0.2"], "given twice"),
        (["--loss=DiceLoss", "--loss.gamma=2"], "gamma"),
        (["--optimizer.momentum=0.9"], "momentum"),
        (["--lr_scheduler=StepLR"], "step_size"),
        (["--weight_decay=0.1"], "optimizer.weight_decay"),
        (["--augmentation_strength=3"], "from 0 to 2"),
        ([*small_flags("gl_net"), "--loss=DiceLoss"], "a loss of its own"),
        ([*small_flags("locator"), "--augmentation_strength=0.5"], "a way of its own"),
    ],
)
def test_what_would_not_work_is_refused_and_leaves_no_run(fit, flags, message):
    assert message in fit(*flags, "--out=run", status=2).err
    assert not Path("run/config.yaml").exists()


def test_augmentation_grows_with_its_strength():
    images = torch.nn.functional.interpolate(torch.rand(64, 3, 4, 4), 48, mode="bilinear")
    images = (images + images.flip(2)) / 2
    images = (images + images.flip(3)) / 2  # so that flips change nothing
    changes = [
        (StandardAugmentation().at_strength(strength)(images, images, 32)[0] - images[..., 8:40, 8:40]).abs().mean()
        for strength in (0, 0.5, 1, 2)
    ]
    assert changes[0] < 1e-5 and changes == sorted(changes)


def test_a_step_that_logs_nothing_still_has_its_loss_recorded(eyes, with_plugin, monkeypatch):
    def silent(model, batch, batch_idx):
        return model.loss(model(batch["image"]), batch)

    def loss(out):
        options = {"trainer": {"max_epochs": 1}, "wandb": package.WandbOptions("disabled"), "out": out}
        return package.fit(package.FitSettings("tiny_net", data=package.DataSettings(eyes), **options)).run.epochs()

    logged = loss("logged")
    monkeypatch.setattr(package.ZooModel, "training_step", silent)
    assert loss("silent")[0]["train/loss"] == pytest.approx(logged[0]["train/loss"], abs=1e-4)


def test_a_notebook_looks_at_batches_and_predicts(eyes, trained_run, with_plugin):
    data = package.FundusDataModule(eyes)
    batch = next(iter(data.train_dataloader()))
    assert (batch["image"].shape, batch["target"].shape) == ((4, 3, 256, 256), (4, 2, 256, 256))
    assert 0.5 < batch["image"].max() <= 1
    data.model = model = package.create_model("tiny_net", pretrained=trained_run)
    assert next(iter(data.train_dataloader()))["image"].shape[-1] == model.contract.size
    found = Trainer(accelerator="cpu", **QUIET).predict(model, package.FundusDataModule(eyes / "images"))
    expected = package.load(trained_run).predict(eyes / "images" / found[0]["image"])
    assert len(found) == 11 and found[0]["vertical_cdr"] == pytest.approx(expected.vertical_cdr, abs=0.02)
    assert (found[0]["disc"] != expected.disc).mean() < 1e-3
