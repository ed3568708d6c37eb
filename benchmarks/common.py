"""What the benchmarks share: timing whole processes, and keeping results."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"
ZOO = [sys.executable, "-m", "zoo"]


def run(command: list[Any], cwd: Path | None = None) -> tuple[float, float, str]:
    """A command's wall time in seconds, the peak memory of it and its children in MB, and its output."""
    start = time.perf_counter()
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, cwd=cwd)
    peak = 0
    while True:
        try:
            output, _ = process.communicate(timeout=0.1)
            break
        except subprocess.TimeoutExpired:
            try:
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children(recursive=True))))
            except psutil.NoSuchProcess:
                continue
    if process.returncode:
        sys.exit(f"{command} failed:\n{output}")
    return time.perf_counter() - start, peak / 1e6, output


def has_bf16() -> bool:
    from zoo.training.hardware import cpu_has_bf16

    return cpu_has_bf16()


def report(name: str, results: dict[str, Any]) -> None:
    import torch

    cpu = torch.cpu.get_capabilities()["cpu_name"]
    hardware = f"{cpu}, {psutil.cpu_count()} cores, {'with' if has_bf16() else 'no'} bf16"
    if torch.cuda.is_available():
        hardware += f", {torch.cuda.get_device_name()}"
    print(keep(name, {"hardware": hardware, "torch": torch.__version__, **results}))


def keep(name: str, results: dict[str, Any]) -> str:
    rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.4g}"))
    # Innermost lists and tables stand on one line.
    text = re.sub(r"\[[^\[\]{}]*\]|\{[^{}]*\}", lambda part: " ".join(part[0].split()), json.dumps(rounded, indent=2))
    (RESULTS / f"{name}.json").write_text(text + "\n")
    return text
