"""A Trainer whose precision, strategy and process layout follow from the model and the machine."""

import importlib.util
import logging
import os
import platform
import warnings
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.accelerators import CUDAAccelerator, MPSAccelerator
from lightning.pytorch.plugins import LayerSync
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities import rank_zero_only

from zoo.core.errors import ZooError
from zoo.core.machine import cores
from zoo.models.base import ZooModel
from zoo.training.callbacks.checkpoints import WholeCheckpointIO
from zoo.training.callbacks.ranks import ShareBuffers
from zoo.training.sync_batchnorm import SyncBatchNorm

# Compiling takes from half a minute to several.
_STEPS_OF_A_LONG_RUN = 5000

# Where these differ from Lightning's defaults.
TRAINER_DEFAULTS = {
    "logger": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
}


def quieten_libraries() -> None:
    """Hide advice that does not apply: we have no workers on purpose, and count repeated images once."""
    for name in ("lightning", "lightning.pytorch", "lightning.fabric", "huggingface_hub"):
        logging.getLogger(name).setLevel(logging.ERROR)
    for message in (
        ".*does not have many workers",
        "Using `DistributedSampler`",
        ".*LeafSpec",
        "The `srun` command is available",
        "Grad strides",
        "Total length of `list`",
    ):
        warnings.filterwarnings("ignore", message)


def is_first_process() -> bool:
    """Known from the launcher's environment, before there is a Trainer."""
    return bool(rank_zero_only.rank == 0)  # type: ignore[attr-defined]


def make_trainer(options: dict[str, Any], model: ZooModel, callbacks: list[Callback]) -> Trainer:
    """Fill in the options that the user left at `auto` or empty. Those given are never changed."""
    options = dict(options)
    accelerator = options["accelerator"]
    on_cuda = accelerator in ("auto", "gpu", "cuda") and CUDAAccelerator.is_available()
    nodes, devices = _launcher_layout()
    if options["devices"] == "auto":  # One, because more would change the batch size unasked.
        options["devices"] = devices
    if options["num_nodes"] == 1:
        options["num_nodes"] = nodes
    several = options["num_nodes"] > 1 or _several(options["devices"])
    if several and accelerator == "auto" and MPSAccelerator.is_available():
        options["accelerator"] = "cpu"  # Apple's GPU is one device.
    if several and options["strategy"] in ("auto", "ddp"):
        options["strategy"] = DDPStrategy(
            find_unused_parameters=model.leaves_parameters_unused,
            process_group_backend=None if torch.distributed.is_nccl_available() else "gloo",
        )
    if options["sync_batchnorm"] is None:
        options["sync_batchnorm"] = several and on_cuda
    if options["precision"] is None:
        on_cpu = accelerator == "cpu" or not (on_cuda or MPSAccelerator.is_available())
        fast = torch.cuda.is_bf16_supported(including_emulation=False) if on_cuda else on_cpu and cpu_has_bf16()
        options["precision"] = "bf16-mixed" if fast else "32-true"
    if options["benchmark"] is None and not options["deterministic"]:
        options["benchmark"] = on_cuda  # Every batch has the same shape.
    options["callbacks"] = [ShareBuffers(), *callbacks, *_listed(options["callbacks"])]
    options["plugins"] = [WholeCheckpointIO(), *_listed(options["plugins"])]
    if options["sync_batchnorm"] and not any(isinstance(plugin, LayerSync) for plugin in options["plugins"]):
        options["plugins"].append(SyncBatchNorm())
    own_cluster = any(isinstance(plugin, ClusterEnvironment) for plugin in options["plugins"])
    try:
        if not own_cluster:
            options["plugins"] += _slurm_plugins(tasks=nodes * devices)
        trainer = Trainer(**options)
    except Exception as error:
        raise ZooError(f"Lightning refuses these --trainer options: {error}") from error
    if nodes * devices > 1 and not own_cluster and (trainer.num_nodes, trainer.num_devices) != (nodes, devices):
        raise ZooError(
            f"The launcher has started {nodes} x {devices} processes, but the settings ask for {trainer.num_nodes} x "
            f"{trainer.num_devices} devices. Leave out --trainer.num_nodes and --trainer.devices."
        )
    return trainer


def is_long_gpu_run(trainer: Trainer, steps: int) -> bool:
    on_cuda = isinstance(trainer.accelerator, CUDAAccelerator)
    return on_cuda and steps >= _STEPS_OF_A_LONG_RUN and importlib.util.find_spec("triton") is not None


def describe_hardware(trainer: Trainer, *, with_precision: bool = True) -> str:
    device = trainer.strategy.root_device
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    elif device.type == "cpu":
        used = min(cores(), torch.get_num_threads())
        name = f"{_cpu().get('cpu_name') or platform.machine()} CPU, {used} {'cores' if used > 1 else 'core'}"
    else:
        name = device.type
    processes = f", {trainer.world_size} processes" if trainer.world_size > 1 else ""
    return f"{name}{processes}, precision {trainer.precision}" if with_precision else name


def _cpu() -> dict[str, Any]:
    return dict(getattr(torch.cpu, "get_capabilities", dict)())


def cpu_has_bf16() -> bool:
    return bool(_cpu().get("avx512_bf16") or _cpu().get("amx_bf16"))


def _launcher_layout() -> tuple[int, int]:
    """The nodes, and the processes on each, that torchrun or srun has started."""
    if TorchElasticEnvironment.detect():
        each = int(os.environ["LOCAL_WORLD_SIZE"])
        return int(os.environ["WORLD_SIZE"]) // each, each
    in_a_shell = "SLURM_PTY_PORT" in os.environ and os.isatty(0)  # After `srun --pty bash`, no other task runs zoo.
    if "SLURM_STEP_NUM_TASKS" in os.environ and not in_a_shell:
        nodes = int(os.environ["SLURM_STEP_NUM_NODES"])
        return nodes, int(os.environ["SLURM_STEP_NUM_TASKS"]) // nodes
    return 1, 1


def _slurm_plugins(tasks: int) -> list[ClusterEnvironment]:
    # Lightning's own detection goes by the job's name, and so misses srun after salloc.
    if "SLURM_NTASKS" not in os.environ or TorchElasticEnvironment.detect():
        return []
    # In a job of one task, Lightning would leave it to srun to start the other ranks, and train on one device.
    # Requeueing is off because it would repeat the command, where a run needs --resume.
    return [SLURMEnvironment(auto_requeue=False) if tasks > 1 else LightningEnvironment()]


def _several(devices: Any) -> bool:
    if str(devices) == "-1":
        return torch.cuda.device_count() > 1
    return len(devices) > 1 if isinstance(devices, list) else str(devices) != "1"


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list) else [value]
