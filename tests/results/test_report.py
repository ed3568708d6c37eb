import shutil
from functools import partial
from pathlib import Path

import numpy as np

from tests.support import save
from zoo.datasets.drawn import draw_eye
from zoo.results.report import page as report_page
from zoo.results.row import Row


def test_the_report_shows_pictures_and_keeps_names_as_text(zoo, pack, page):
    hostile = "<img src=x onerror=alert(1)><!--<script> #?%é.png"
    save(f"in/{hostile}", draw_eye(200)[0])
    save("in/z_black.png", np.zeros((500, 500, 3), np.uint8))
    zoo("predict", "in", "--weights", pack, "--out", "out")
    page.goto((Path(shutil.move("out", "moved")).absolute() / "report.html").as_uri())
    assert page.locator(".name").all_text_contents() == ["in/z_black.png", f"in/{hostile}"]
    assert page.locator(".cdr").first.text_content() == "No CDR (no disc)"
    assert (
        page.evaluate(
            "Promise.all([...document.querySelectorAll('article img')].map(i => i.decode().then(() => i.naturalWidth)))"
        )
        == [384] * 2
    )
    page.locator("article img").last.click()
    assert page.locator("#stage").bounding_box()["height"] > 600 and not page.locator("#accept").is_visible()
    assert page.get_attribute("#photo", "href").startswith("outlines/")
    page.keyboard.press("o")
    assert page.get_attribute("#photo", "href").startswith("crops/")


def test_five_thousand_rows_are_paged_sorted_and_searched(page):
    others = dict.fromkeys(("horizontal_cdr", "area_cdr", "min_rim_to_disc_ratio"), 0.5)
    row = partial(Row, weights="tiny", weights_id="0", zoo_version="0")
    rows = [row(image=f"{n}.png", status="ok", measures={"vertical_cdr": n / 5000, **others}) for n in range(4999)]
    rows[7].doubtful = "yes"
    rows.append(row(image="</script>.png", status="unreadable"))
    Path("report.html").write_text(report_page(rows))
    page.goto(Path("report.html").absolute().as_uri())

    def names():
        return page.locator(".name").all_text_contents()

    assert (names()[:3], len(names())) == (["</script>.png", "7.png", "4998.png"], 120)
    page.select_option("#order", "smallest")
    page.click("#next")
    assert names()[0] == "120.png"
    page.go_back()
    assert (names()[0], page.input_value("#order")) == ("0.png", "smallest")
    page.fill("#find", "4321 ")
    assert names() == ["4321.png"]
    page.fill("#find", "")
    page.fill("#least", "0,9")
    assert page.text_content("#range") == "1 to 120 of 499 (10.0% of all)"
    page.reload()
    assert (names()[0], page.input_value("#least")) == ("4500.png", "0,9")
