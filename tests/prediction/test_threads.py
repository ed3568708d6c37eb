"""Sharing work among threads and processes, and crops among batches."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.support import read_csv
from zoo.core import machine, progress
from zoo.files.writing import write_text
from zoo.prediction.batching import batched
from zoo.prediction.predictor import Predictor


def test_crops_that_wait_go_as_one_batch_and_each_gets_its_own_answer():
    sizes, everyone = [], threading.Barrier(6)

    def double(images):
        sizes.append(len(images))
        time.sleep(0.2)  # The others arrive meanwhile.
        return 2 * images

    def ask(number):
        everyone.wait()
        return network(np.full((1, 2), number)).tolist()

    network = batched(double)
    assert list(ThreadPoolExecutor(6).map(ask, range(6))) == [[[2 * number] * 2] for number in range(6)]
    assert sum(sizes) == 6 and max(sizes) > 1


def test_a_batch_that_fails_says_so_and_does_not_block_the_next():
    network = batched(lambda images: images.reshape(1, 2))
    with pytest.raises(ValueError, match="reshape"):
        network(np.zeros((1, 3)))
    assert network(np.ones((1, 2))).tolist() == [[1, 1]]


@pytest.mark.parametrize(("memory", "at_once"), [(64e9, range(5, 12)), (1.4e8, [2]), (1e6, [1])])
def test_predict_takes_the_cores_that_its_memory_allows(predict, eyes, monkeypatch, memory, at_once):
    working, most, run = [], [], Predictor.run

    def counted(*arguments):
        working.append(1)
        time.sleep(0.2)
        most.append(len(working))
        working.pop()
        return run(*arguments)

    monkeypatch.setattr(Predictor, "run", counted)
    monkeypatch.setattr("zoo.results.measuring.cores", lambda: 32)
    monkeypatch.setattr("zoo.results.measuring.free_memory", lambda: int(memory))
    assert len(predict(eyes / "images")) == 11
    assert max(most) in at_once


ON_A_SERVER = """
import sys, zoo.cli, zoo.results.measuring as measuring
measuring.cores, measuring.free_memory = lambda: 2, lambda: 10**11
measuring._THREADS_SUFFICE = measuring._WORTH_A_PROCESS = 1
sys.exit(zoo.cli.main(sys.argv[1:]))
"""


def start_with_processes(*arguments):
    command = [sys.executable, "-P", "-c", ON_A_SERVER, "predict", *map(str, arguments)]
    return psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def test_processes_give_the_results_of_threads(predict, pack, own_eyes):
    Path("select.py").write_text("raise SystemExit('A script of the user was run.')")
    (own_eyes / "images/damaged.png").write_bytes(b"no picture")
    predict(own_eyes / "images", "--mirror", status=1)
    command = start_with_processes(own_eyes / "images", "--mirror", "--weights", pack, "--out", "many")
    assert command.communicate()[1] == "" and command.returncode == 1
    threads, processes = (
        [row | {"measured_at": ""} for row in read_csv(f"{out}/measurements.csv")] for out in ("out", "many")
    )
    assert len(threads) == 12 and threads == processes
    assert Path("out/masks/eye_100.png").read_bytes() == Path("many/masks/eye_100.png").read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("stop", ["Ctrl-C", "Ctrl-C twice", "kill", "kill a worker"])
def test_no_process_outlives_a_stop(pack, eyes, stop):
    Path("in").mkdir()
    for number in range(1000):
        Path(f"in/{number}.png").symlink_to(eyes / "images/eye_100.png")
    command = start_with_processes("in", "--weights", pack, "--out", "out")
    while not Path("out/masks/40.png").exists():
        assert command.poll() is None
        time.sleep(0.05)
    workers = [child for child in command.children() if "spawn_main" in " ".join(child.cmdline())]
    assert len(workers) == 2
    if stop == "Ctrl-C twice":
        workers[0].suspend()  # So the first cannot have ended the command yet.
        os.killpg(command.pid, signal.SIGINT)
        time.sleep(0.5)
        os.killpg(command.pid, signal.SIGINT)
        workers[0].resume()
    elif stop == "Ctrl-C":
        os.killpg(command.pid, signal.SIGINT)
    else:
        (command if stop == "kill" else workers[0]).kill()
    errors = command.communicate(timeout=60)[1]  # The pipe stays open for as long as any worker lives.
    assert "Traceback" not in errors and not Path("out/masks/999.png").exists()
    assert ("Run the same command to go on" in errors) == (stop == "kill a worker")


@pytest.mark.parametrize(
    ("line", "file"), [("0::/job/step", "job/memory.max"), ("4:memory:/docker/a", "memory/memory.limit_in_bytes")]
)
def test_a_containers_limit_counts_as_the_memory(tmp_path, line, file):
    write_text(tmp_path / "proc/self/cgroup", line + "\n")
    write_text(limit := tmp_path / "sys/fs/cgroup" / file, "1000\n")
    assert machine.free_memory(tmp_path) == 1000
    limit.write_text("max\n")
    assert machine.free_memory(tmp_path) > 1e6


@pytest.mark.parametrize(
    ("line", "files", "expected"),
    [
        ("0::/job", {"job/cpu.max": "250000 100000"}, 3),
        ("0::/job", {"job/cpu.max": "max 100000"}, 64),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_share_of_the_time_counts_as_its_cores(tmp_path, monkeypatch, line, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    write_text(tmp_path / "proc/self/cgroup", line + "\n")
    for name, text in files.items():
        write_text(tmp_path / "sys/fs/cgroup" / name, text + "\n")
    assert machine.cores(tmp_path) == expected


def test_work_does_not_run_far_ahead_of_a_slow_caller():
    done = []
    results = progress.in_parallel(done.append, range(1000), "Working", workers=1)
    next(results)
    time.sleep(0.1)
    assert len(done) < 20 and len(list(results)) == 999
