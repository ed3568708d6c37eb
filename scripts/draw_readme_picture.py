"""Draws two pictures of demo eyes into docs/pictures: what `onh_net` makes of them, and the review page."""

import shutil
import tempfile
import threading
from contextlib import chdir
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

import zoo
from zoo.api import load_recorded
from zoo.cli import main
from zoo.datasets.drawn import draw_eye
from zoo.imaging.geometry import frame_window
from zoo.review.server import listening
from zoo.review.session import ReviewSession

ROOT = Path(__file__).parents[1]
WEIGHTS, PICTURES = ROOT / "weights" / "onh_net", ROOT / "docs" / "pictures"


def draw_outlines(eyes: list[np.ndarray]) -> None:
    model, panels = zoo.load(WEIGHTS), []
    for pixels in eyes:
        outlined = model.predict(pixels).picture
        panels += [frame_window(pixels).cut(pixels, len(outlined)), outlined]
    Image.fromarray(np.hstack(panels)).save(PICTURES / "outlines.jpg", quality=88)


def draw_review(eyes: list[np.ndarray]) -> None:
    for number, pixels in enumerate(eyes):
        Image.fromarray(pixels).save(f"demo_{number}.png")
    main(["predict", *map(str, Path().glob("*.png")), "--weights", str(WEIGHTS), "--out", "study"])
    with (
        listening(ReviewSession(Path("study"), "grader", load_recorded)) as (server, address),
        sync_playwright() as browser,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = browser.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address)
        page.click("#start")
        page.wait_for_load_state("networkidle")
        page.wait_for_timeout(1000)
        page.screenshot(path=PICTURES / "review.jpg", quality=85)
        server.shutdown()


if __name__ == "__main__":
    demo = [draw_eye(seed, 1400)[0] for seed in (200, 203)]
    draw_outlines(demo)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        draw_review(demo)
