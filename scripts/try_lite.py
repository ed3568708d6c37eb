"""Measures, scores and compares demo eyes with whatever `zoo` is installed. Run it from an empty folder."""

import json
import subprocess
import sys
from pathlib import Path

from zoo.datasets.generated import write_eyes


def zoo(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, "-m", "zoo", *arguments], capture_output=True, text=True)


write_eyes(Path("eyes"), range(200, 205), 500)
for command in (
    "predict eyes/images --out results",
    "review results --grader Ana --update",
    "agree results eyes/masks",
    "score results/masks eyes/masks --json",
):
    done = zoo(*command.split())
    assert done.returncode == 0, done.stdout + done.stderr
assert json.loads(done.stdout)["disc_f1"] > 0.85, done.stdout
assert "light install" in (refusal := zoo("fit", "--model", "onh_net").stderr), refusal
print("The light install works.")
