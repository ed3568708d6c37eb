"""`zoo predict` beside that of 0.3.0, in turns, each with its own onh_net. Usage: earlier_release.py DATA"""

import compileall
import io
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from common import ROOT, ZOO, report, run
from predict import folder_of, jpegs

RELEASE = "0894695"
PARTS = ("zoo", "weights/onh_net")


def seconds(checkout: Path, folder: Path, work: Path) -> float:
    out = tempfile.mkdtemp(dir=work)
    return run([*ZOO, "predict", folder, "--weights", "weights/onh_net", "--out", out], cwd=checkout)[0]


def compare(files: list[Path], count: int, checkouts: list[Path], work: Path) -> dict[str, float]:
    folder = folder_of(count, files, work)
    turns = [[seconds(checkout, folder, work) for checkout in checkouts] for _ in range(3 if count > 1 else 11)]
    before, now = map(statistics.median, zip(*turns, strict=True))
    return {"photographs": count, "earlier_seconds": before, "seconds": now, "ratio": before / now}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        work, photographs = Path(temporary), Path(sys.argv[1], "photographs")
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE, *PARTS])
        earlier, now = checkouts = [work / "earlier", work / "now"]
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(earlier, filter="data")
        for part in PARTS:
            shutil.copytree(ROOT / part, now / part)
        for checkout in checkouts:
            compileall.compile_dir(checkout, quiet=1)  # as pip does
        inputs = [
            ("JPEG, 6 megapixels", jpegs(photographs, 3000, work), 300),
            ("JPEG, 6 megapixels", jpegs(photographs, 3000, work), 1),
            ("JPEG, 24 megapixels", jpegs(photographs, 6000, work), 50),
            ("JPEG, 600 px", jpegs(photographs, 600, work), 200),
            ("PNG, 2047 px", sorted(photographs.glob("drishti-png/*")), 60),
            ("TIFF, 565 px", sorted(photographs.glob("drive/*")), 100),
        ]
        rows = [{"files": name, **compare(files, count, checkouts, work)} for name, files, count in inputs]
    report("earlier_release", {"rows": rows})
