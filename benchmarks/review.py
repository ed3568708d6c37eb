"""The review page, the report and `zoo agree`, from a small study to a very large one. Needs Chromium."""

import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import ROOT, ZOO, report, run
from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

from zoo.api import load_recorded
from zoo.datasets.drawn import draw_eye
from zoo.files.hashing import file_hash
from zoo.results.folder import ResultsFolder
from zoo.review.server import listening
from zoo.review.session import ReviewSession


def predict(work: Path) -> tuple[float, float, str]:
    return run([*ZOO, "predict", work / "photographs", "--weights", ROOT / "weights/onh_net", "--out", work / "study"])


def write_results(count: int, work: Path) -> Path:
    """One demo eye's row, repeated with other names and CDRs. Only the first ten files are pictures."""
    (photographs := work / "photographs").mkdir()
    for number in range(10):
        Image.fromarray(draw_eye(200 + number, 1400)[0]).save(photographs / f"{number}.jpg")
    predict(work)
    cdrs = np.random.default_rng(0).uniform(0.2, 0.8, count).round(4).tolist()
    with ResultsFolder.writing(work / "study") as results:
        first = next(iter(results.entries.values()))
        for n in range(10, count):
            measures = first.row.measures | {"vertical_cdr": cdrs[n]}
            (path := photographs / f"x{n}.jpg").write_text(str(n))
            row = replace(first.row, image=str(path), mask=None, patient=str(n // 2), measures=measures)
            own = {"id": str(n), "name": f"x{n}", "path": str(path), "photograph": file_hash(path), "checksums": {}}
            results.update(replace(first, **own, row=row))
        results.publish()
    (work / "grader.csv").write_text("image,vcdr\n" + "".join(f"x{n},{cdrs[n] + 0.01}\n" for n in range(10, 500)))
    return work / "study"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(count: int, work: Path, page: Page) -> dict[str, float]:
    study = write_results(count, work)
    Image.fromarray(draw_eye(210, 1400)[0]).save(work / "photographs/new.jpg")
    resume_seconds, resume_memory, _ = predict(work)

    def accept_five() -> None:
        for _ in range(5):
            place = page.text_content("#place")
            page.keyboard.press("a")
            expect(page.locator("#place")).not_to_have_text(place, timeout=60_000)
            page.wait_for_selector("#drawing circle")

    found = {
        "rows": count,
        "resume": resume_seconds,
        "resume_memory_mb": resume_memory,
        "open_report": seconds(lambda: page.goto((study / "report.html").as_uri())),
        "search": seconds(lambda: page.fill("#find", "x77")),
        "start_review": run([*ZOO, "review", study, "--update"])[0],
        "agree": run([*ZOO, "agree", study, work / "grader.csv"])[0],
    }
    with listening(ReviewSession(study, "grader", load_recorded)) as (server, address):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        found["open_review"] = seconds(lambda: page.goto(f"{address}#order=name&eye=0", timeout=120_000))
        page.wait_for_selector("#drawing circle")
        found["next_eye"] = seconds(accept_five) / 5
        server.shutdown()
    return found | {"update_tables": run([*ZOO, "review", study, "--update"])[0]}


if __name__ == "__main__":
    with sync_playwright() as playwright:
        tab, rows = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        for size in (1000, 100_000):
            with tempfile.TemporaryDirectory() as folder:
                rows.append(measure(size, Path(folder), tab))
    report("review", {"rows": rows})
