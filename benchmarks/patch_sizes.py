"""patch_cnn's training time by patch size, for the plot of papers.py. Usage: patch_sizes.py DATA"""

import statistics
import sys
import tempfile
from pathlib import Path

from common import ZOO, report, run

from zoo.runs.folder import Run


def training_seconds_an_image(size: int) -> float:
    """For the 100 epochs of the study patch_cnn_sizes, from the speed of a few."""
    with tempfile.TemporaryDirectory() as out:
        flags = [f"--model.patch_size={size}", "--data.root", Path(sys.argv[1]) / "Drishti-GS1_files", "--out", out]
        budget = ["--data.validate=false", "--trainer.max_epochs=4", "--wandb.mode=disabled"]
        run([*ZOO, "fit", "--config=patch_cnn_paper", *flags, *budget])
        return 100 / statistics.median(row["train/images_per_second"] for row in Run(Path(out)).epochs()[1:])


if __name__ == "__main__":
    times = {size: training_seconds_an_image(size) for size in range(11, 62, 10)}
    report("patch_sizes", {"training_seconds_an_image": times})
