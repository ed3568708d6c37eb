"""Measures speed and memory, and writes docs/performance.md from the results. Nothing else should be running."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import jinja2
from common import RESULTS, ROOT

HERE = Path(__file__).parent
PARTS = ("predict", "earlier_release", "server", "review", "commands", "training", "peer", "patch_cnn", "imaging")


def page() -> str:
    results = {path.stem: json.loads(path.read_bytes()) for path in RESULTS.glob("*.json")}
    options = {"undefined": jinja2.StrictUndefined, "trim_blocks": True, "keep_trailing_newline": True}
    environment = jinja2.Environment(**options)
    environment.filters["figure"] = lambda value: f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"
    return environment.from_string((HERE / "performance.md.jinja").read_text(encoding="utf-8")).render(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a folder that is laid out as docs/development.md says")
    parser.add_argument("--peer", metavar="PYTHON", help="the Python of an environment with nnunetv2")
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS, help="keep the other parts' results")
    options = parser.parse_args()
    if "peer" in options.only and not options.peer:
        parser.error("the part 'peer' needs --peer")
    for part in options.only:
        subprocess.run(
            [sys.executable, HERE / f"{part}.py", options.data, *[options.peer] * (part == "peer")], check=True
        )
    (ROOT / "docs" / "performance.md").write_text(page(), encoding="utf-8")
