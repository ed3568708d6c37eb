"""Starting several ranks on this machine, and checking that they kept together."""

import socket
import subprocess
import sys
from pathlib import Path

from tests.support import environment

RECORD = "--trainer.callbacks+=tests.training.callbacks.RecordRank"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(processes):
    try:
        assert [process.wait(timeout=300) for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.terminate()


def assert_ranks_agree(count):
    weights, seeds = zip(*(Path(f"rank{rank}.txt").read_text().split() for rank in range(count)), strict=True)
    assert (len(set(weights)), len(set(seeds))) == (1, count)


def fit_on_two_nodes(*flags):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
    launcher.append(f"--master-port={free_port()}")
    fit = ["-m", "zoo", "fit", *map(str, flags), RECORD]
    wait_for([subprocess.Popen([*launcher, f"--node-rank={rank}", *fit], env=environment()) for rank in range(2)])
