"""Real processes over gloo, through the real command."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch

from tests.support import SMALL, ZOO, environment, read_csv, run, run_zoo, small_flags
from tests.training.ranks import RECORD, assert_ranks_agree, fit_on_two_nodes, free_port, wait_for
from zoo.core.errors import ZooError
from zoo.models.factory import build
from zoo.scoring.scores import KEYS
from zoo.training.hardware import make_trainer
from zoo.training.schema import Schema
from zoo.training.sync_batchnorm import SyncBatchNorm

ON_CPU = "--trainer.accelerator=cpu"
SRUN = {"STEP_NUM_TASKS": 4, "STEP_NUM_NODES": 1}


def trainer_for(model, **options):
    return make_trainer(Schema().trainer_options({"accelerator": "cpu", **options}), model, [])


@pytest.fixture
def slurm(monkeypatch):
    """Makes a trainer in the first of a job's four tasks."""

    def trainer(variables, **options):
        job = {"JOB_ID": 1, "NTASKS": 4, "NTASKS_PER_NODE": 4, "NODEID": 0, "PROCID": 0, "LOCALID": 0}
        for key, value in (job | variables).items():
            monkeypatch.setenv(f"SLURM_{key}", str(value))
        return trainer_for(build("patch_cnn", SMALL["patch_cnn"]), **options)

    return trainer


def layout(trainer):
    return trainer.world_size, trainer.strategy.cluster_environment.creates_processes_externally


def assert_scores_equal_one_process(zoo, run, images):
    zoo("test", run, "--split", "val", "--out", "alone", ON_CPU, "--trainer.precision=32")
    together, alone = read_csv(run / "val_per_image.csv"), read_csv("alone/val_per_image.csv")
    assert len(together) == len(alone) == images
    for first, second in zip(together, alone, strict=True):
        assert [first[key] for key in ("image", *KEYS)] == [second[key] for key in ("image", *KEYS)]


@pytest.mark.parametrize("model", SMALL)
def test_every_model_trains_on_two_ranks(zoo, eyes, model, monkeypatch, tmp_path):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    flags = ["--data.root", eyes, "--data.folds=4", "--data.batch_size=2", "--trainer.max_epochs=2", ON_CPU, RECORD]
    run_zoo("fit", *small_flags(model), *flags, "--trainer.devices=2")
    (run,) = Path("runs").iterdir()
    assert len(list(Path().rglob("*.wandb"))) == 1
    assert_ranks_agree(2)
    assert_scores_equal_one_process(zoo, run, images=3)
    shutil.rmtree(run)


def test_a_gan_update_equals_one_process_at_twice_the_batch(zoo, eyes):
    plain = ["--model.dropout=0", "--model.batch_norm=false", "--model.augment=false", "--model.generator_steps=1"]
    flags = [*small_flags("gl_net"), *plain, "--data.root", eyes, "--data.validate=false", "--trainer.max_steps=1"]
    flags += [ON_CPU, "--trainer.precision=32", "--wandb.mode=disabled"]
    with zipfile.ZipFile("zoo.exe", "w") as launcher:  # As pip makes it on Windows. It must start the second rank.
        launcher.writestr("__main__.py", "import sys, zoo.cli; sys.exit(zoo.cli.main())")
    run([sys.executable, "zoo.exe", "fit", *flags, "--data.batch_size=2", "--trainer.devices=2", "--out", "two"])
    zoo("fit", *flags, "--data.batch_size=4", "--out", "one")
    one, two = (torch.load(f"{out}/checkpoints/last.ckpt", weights_only=True) for out in ("one", "two"))
    assert len(one["optimizer_states"]) == 2
    # Adam's first moment is the gradient. Its first step is only the gradient's sign, which would hide a wrong scale.
    for first, second in zip(one["optimizer_states"], two["optimizer_states"], strict=True):
        alone, shared = (torch.cat([s["exp_avg"].flatten() for s in o["state"].values()]) for o in (first, second))
        assert (alone - shared).norm() < 1e-3 * alone.norm()
    for key, tensor in one["state_dict"].items():
        assert (tensor - two["state_dict"][key]).abs().mean() < 1e-6


def test_two_torchrun_nodes_with_an_empty_cache_and_more_ranks_than_images(
    zoo, eyes, with_plugin, monkeypatch, tmp_path
):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    fit_on_two_nodes("--model=tiny_net", "--data.root", eyes, "--data.folds=11", "--trainer.max_epochs=8", ON_CPU)
    (run,) = Path("runs").iterdir()
    assert "2 processes" in json.loads((run / "metrics.json").read_text())["hardware"]
    assert len(list(Path().rglob("*.wandb"))) == 1
    assert_ranks_agree(2)
    assert_scores_equal_one_process(zoo, run, images=1)


def test_two_tasks_with_the_variables_that_srun_sets_after_salloc(eyes, with_plugin):
    job = {"JOB_ID": "1", "JOB_NAME": "interactive", "NTASKS": "2", "NODEID": "0"}
    job |= {"STEP_NUM_TASKS": "2", "STEP_NUM_NODES": "1"}
    address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    command = [*ZOO, "fit", "--model=tiny_net", f"--data.root={eyes}", "--trainer.max_epochs=1", ON_CPU, RECORD]
    ranks = [job | {"NTASKS_PER_NODE": "2", "PROCID": rank, "LOCALID": rank} for rank in "01"]
    variables = [environment() | address | {f"SLURM_{key}": value for key, value in rank.items()} for rank in ranks]
    wait_for([subprocess.Popen([*command, "--wandb.mode=disabled"], env=env) for env in variables])
    assert len(list(Path("runs").iterdir())) == 1
    assert_ranks_agree(2)


def test_a_slurm_job_of_one_task_starts_its_own_ranks(slurm):
    assert layout(slurm({"NTASKS": 1, "NTASKS_PER_NODE": 1}, devices=2)) == (2, False)


@pytest.mark.parametrize("job_name", ["train.sh", "interactive", "bash"])
def test_the_tasks_of_srun_start_no_ranks_whatever_the_jobs_name(slurm, job_name):
    assert layout(slurm(SRUN | {"JOB_NAME": job_name})) == (4, True)
    with pytest.raises(ZooError, match="started 1 x 4 processes"):
        slurm({}, devices=2)


def test_a_shell_that_srun_opened_starts_its_own_ranks(slurm, monkeypatch):
    monkeypatch.setattr("os.isatty", lambda descriptor: True)
    assert layout(slurm(SRUN | {"JOB_NAME": "bash", "PTY_PORT": 1}, devices=2)) == (2, False)


@pytest.mark.parametrize(("architecture", "unused"), [("unet", False), ("pspnet", True)])
def test_ddp_looks_for_unused_parameters_only_where_there_are_some(architecture, unused):
    model = build("unet_baseline", SMALL["unet_baseline"] | {"architecture": architecture})
    before = {key: tensor.clone() for key, tensor in model.state_dict().items()}
    assert trainer_for(model, devices=2).strategy._ddp_kwargs["find_unused_parameters"] is unused
    torch.testing.assert_close(model.state_dict(), before)
    assert model.training


def test_sharing_batch_statistics_keeps_the_activations_of_a_timm_encoder():
    model = build("unet_baseline", SMALL["unet_baseline"]).eval()
    images, sync = torch.rand(2, 3, 64, 64), SyncBatchNorm()
    expected = model(images)
    for _ in range(2):  # Training, then the final scoring.
        assert any(isinstance(layer, torch.nn.SyncBatchNorm) for layer in sync.apply(model).modules())
        torch.testing.assert_close(model.eval()(images), expected)
        assert not any(isinstance(layer, torch.nn.SyncBatchNorm) for layer in sync.revert(model).modules())
        torch.testing.assert_close(model(images), expected)
    assert isinstance(trainer_for(model, devices=2, sync_batchnorm=True).strategy._layer_sync, SyncBatchNorm)
