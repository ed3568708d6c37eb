"""What a photograph costs the command itself and its worker processes, from which a larger machine's rate follows.

Usage: server.py DATA
"""

import json
import sys
import tempfile
from pathlib import Path

from common import report, run
from predict import WEIGHTS, folder_of, jpegs

# Two cores would get threads. Here they get processes, as a server's do.
WITH_PROCESSES = """
import os, sys, zoo.cli, zoo.results.measuring
zoo.results.measuring._THREADS_SUFFICE = 0
zoo.cli.main(sys.argv[1:])
print(list(os.times()))
"""
FEW, MANY = 100, 1100


def cpu_seconds(files: list[Path], count: int, work: Path) -> tuple[float, float]:
    arguments = [folder_of(count, files, work), "--weights", WEIGHTS, "--out", work / str(count)]
    times = json.loads(run([sys.executable, "-c", WITH_PROCESSES, "predict", *arguments])[2].splitlines()[-1])
    return sum(times[:2]), sum(times[2:4])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        files = jpegs(Path(sys.argv[1], "photographs"), 3000, Path(temporary))
        few, many = (cpu_seconds(files, count, Path(temporary)) for count in (FEW, MANY))
    command, workers = ((late - early) / (MANY - FEW) for early, late in zip(few, many, strict=True))
    report("server", {"command_seconds_each": command, "worker_seconds_each": workers})
