"""How often ten images would reach the patch paper's cup F1, which is the mean of ten that it does not name.

Usage: ten_images.py RUNS, the folder of the study patch_cnn_ten_images.
"""

import sys
from pathlib import Path

import numpy as np
from common import keep

from zoo.reports.comparison.entries import find_runs, read_entries

PUBLISHED, DRAWS = 0.937, 1_000_000

if __name__ == "__main__":
    (entry,), _ = read_entries(find_runs([Path(sys.argv[1])]), "val")
    scores = np.sort([row.cup_f1 for row in entry.images.values()])
    means = np.random.default_rng(0).permuted(np.tile(np.float32(scores), (DRAWS, 1)), axis=1)[:, :10].mean(1)
    results = {"mean": scores.mean(), "best_ten": scores[-10:].mean(), "share_of_draws": (means >= PUBLISHED).mean()}
    print(keep("ten_images", results | {"cup_f1": scores.tolist()}))
