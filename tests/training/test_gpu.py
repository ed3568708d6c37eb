"""What only a CUDA GPU can show. One is enough."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from tests.support import SMALL, run_zoo, small_flags
from tests.training.ranks import assert_ranks_agree, fit_on_two_nodes
from zoo import load
from zoo.datasets.drawn import draw_eye
from zoo.prediction.pipeline import take_crops

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture
def flags(eyes):
    yield ["--data.root", eyes, "--trainer.max_epochs=2", "--wandb.mode=disabled"]
    shutil.rmtree("runs", ignore_errors=True)


def the_run():
    (run,) = Path("runs").iterdir()
    record = json.loads((run / "metrics.json").read_text())
    assert record["finished"]
    assert torch.cuda.get_device_name() in record["hardware"]
    return run, record


@pytest.mark.parametrize("model", SMALL)
def test_every_model_trains_resumes_and_predicts_as_on_the_cpu(zoo, flags, model):
    zoo("fit", *small_flags(model), *flags)
    zoo("fit", "--resume", the_run()[0], "--trainer.max_epochs=3")
    run, record = the_run()
    assert record["epochs"] == 3
    on_gpu, on_cpu = load(run, device="cuda"), load(run)
    pixels, masks = draw_eye(0)
    crop = next(take_crops(pixels, on_cpu.pack.contract, masks.circle()))
    assert abs(crop.through(on_gpu.network) - crop.through(on_cpu.network)).max() < 0.01


@pytest.mark.parametrize("model", ["gl_net", "unet_baseline"])
@pytest.mark.parametrize("flag", ["--trainer.precision=16-mixed", "--compile=true"])
def test_fp16_and_compiling(zoo, flags, model, flag):
    zoo("fit", *small_flags(model), *flags, flag, "--trainer.max_epochs=5")
    assert the_run()[1]["epochs"] == 5


def test_a_gan_under_ddp_over_nccl(flags):
    run_zoo("fit", *small_flags("gl_net"), *flags, "--trainer.strategy=ddp_find_unused_parameters_true")
    assert the_run()[1]["epochs"] == 2


@pytest.mark.parametrize("model", ["gl_net", "unet_baseline"])
def test_two_ranks_share_batch_statistics(flags, model):
    # Over gloo, because NCCL refuses two ranks on one GPU.
    options = {"process_group_backend": "gloo", "find_unused_parameters": model == "gl_net"}
    strategy = {"class_path": "lightning.pytorch.strategies.DDPStrategy", "init_args": options}
    fit_on_two_nodes(*small_flags(model), *flags, "--data.batch_size=2", f"--trainer.strategy={json.dumps(strategy)}")
    assert "2 processes" in the_run()[1]["hardware"]
    assert_ranks_agree(2)
