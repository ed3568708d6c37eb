"""`zoo review`: the page in a real browser, its server, and what becomes of the decisions."""

import json
import re
import shutil
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import zoo as package
from tests.support import ROOT, ZOO, environment, imported_by, read_csv, save
from zoo import ZooError
from zoo.api import load_recorded
from zoo.datasets.drawn import draw_eye
from zoo.references.polygons import outlines_of
from zoo.review.server import listening, make_app
from zoo.review.session import ReviewSession

EYES = {name: draw_eye(seed, 500) for name, seed in (("a", 200), ("b", 201), ("<i>c", 202))}


@pytest.fixture
def before(predict):
    for name, (pixels, _) in EYES.items():
        save(f"in/{name}.png", pixels)
    return predict()


def table(name="measurements.csv"):
    return {Path(row["image"]).stem: row for row in read_csv(f"out/{name}")}


def cdr_of(mask):
    grey = np.asarray(Image.open(mask))
    return pytest.approx((grey == 0).any(1).sum() / (grey < 255).any(1).sum(), abs=1e-6)


class Grader:
    """Speaks to the server as the page does."""

    def __init__(self, name):
        self.session = ReviewSession(Path("out"), name, load_recorded)
        self.client = make_app(self.session, "token").test_client()

    def ask(self, path, json=None, headers=()):
        return self.client.open(
            path, method="POST" if json else "GET", json=json, base_url="http://127.0.0.1:8123", headers=dict(headers)
        )

    def address(self, name):
        return "/token/eye/" + next(entry.id for entry in self.session.entries if Path(entry.path).stem == name)

    def decide(self, name, status=200, **changes):
        opened = self.ask(self.address(name)).json
        answer = self.ask(self.address(name), opened["decision"] | {"after": opened["at"]} | changes)
        assert answer.status_code == status, answer.json
        self.session.publish()
        return answer.json

    def correct(self, name):
        return self.decide(name, verdict="corrected", outlines=outlines_of(EYES[name][1]))


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(grader="Ana"):
            session = ReviewSession(Path("out"), grader, load_recorded)
            server, address = stack.enter_context(listening(session))
            threading.Thread(target=server.serve_forever, daemon=True).start()
            stack.callback(server.shutdown)
            return session, address

        yield start


def test_a_review_by_keyboard_and_mouse(before, predict, serve, page):
    save("in/z_blank.png", np.full((500, 500, 3), 90, np.uint8))
    predict()
    session, address = serve()
    page.goto(address)
    page.click("#start")
    expect(page.locator("#message")).to_contain_text("click on it")  # What has failed comes first.
    page.keyboard.press("x")
    page.keyboard.type("=no fundus\n")
    expect(page.locator("#place")).to_have_text("2 of 4")
    page.goto(f"{address}#order=name&eye=1")
    expect(page.locator("#facts .name")).to_have_text("in/a.png")
    expect(page.locator("#drawing circle")).to_have_count(16)
    shown = page.text_content("#facts .cdr")
    for _ in range(2):  # The first drag is undone.
        top = page.locator("#drawing circle.cup").nth(6).bounding_box()
        page.mouse.move(x := top["x"] + 8, y := top["y"] + 8)
        page.mouse.down()
        page.mouse.move(x, y + 45, steps=3)
        live = page.text_content("#facts .cdr")
        page.mouse.up()
        expect(page.locator("#facts .verdict")).to_have_text("corrected by Ana")
        assert float(live[-4:]) == pytest.approx(float(page.text_content("#facts .cdr")[-4:]), abs=0.02)
        assert float(live[-4:]) < float(shown[-4:]) - 0.08
        if not _:
            page.keyboard.press("u")
            expect(page.locator("#facts .cdr")).to_have_text(shown)
            expect(page.locator("#facts .verdict")).to_have_count(0)
    page.keyboard.press("a")
    expect(page.locator("#facts .name")).to_have_text("in/b.png")
    expect(page.locator("#drawing circle")).to_have_count(16)
    for key in "olgca":
        page.keyboard.press(key)
    expect(page.locator("#facts .name")).to_have_text("in/z_blank.png")
    assert page.get_attribute("#photo", "filter") == "url(#tone)"
    page.keyboard.press("Escape")
    assert "3 reviewed" in page.text_content("#counts") and "in/<i>c.png" in page.locator(".name").all_text_contents()
    session.publish()
    rows = table()
    assert [(rows[name]["review"], rows[name]["reviewed_by"]) for name in ("a", "b", "z_blank", "<i>c")] == [
        *(("corrected", "Ana"), ("accepted", "Ana"), ("rejected", "Ana"), ("", ""))
    ]
    assert (rows["z_blank"]["status"], rows["z_blank"]["reason"]) == ("rejected", "'=no fundus")
    assert (rows["b"]["eye"], rows["b"]["eye_source"], rows["b"]["rim_nasal_px"]) == (
        "left",
        "review",
        rows["b"]["rim_left_px"],
    )
    assert all(rows["b"][key] == before["in/b.png"][key] for key in ("vertical_cdr", "disc_area_px2", "cup_area_px2"))
    assert float(rows["a"]["vertical_cdr"]) == cdr_of("out/masks/a.png")
    assert (
        float(rows["a"]["model_vertical_cdr"])
        == float(before["in/a.png"]["vertical_cdr"])
        == cdr_of("out/model_masks/a.png")
    )


def test_pointing_at_the_other_disc_on_a_tablet(predict, serve, page):
    save("in/both.png", np.hstack([EYES["a"][0], EYES["b"][0]]))
    found = float(predict()["in/both.png"]["disc_centre_x_px"])
    disc, left = (EYES["b"][1].circle(), 500) if found < 500 else (EYES["a"][1].circle(), 0)
    session, address = serve()
    tablet = page.context.browser.new_context(
        viewport={"width": 800, "height": 1100}, has_touch=True, is_mobile=True
    ).new_page()
    tablet.goto(f"{address}#eye=0")
    expect(tablet.locator("#drawing circle")).to_have_count(16)
    tablet.tap("#point")
    tablet.touchscreen.tap(
        *tablet.evaluate(
            f"(p => [p.x, p.y])(new DOMPoint({left + disc.x}, {disc.y}).matrixTransform(stage.getScreenCTM()))"
        )
    )
    expect(tablet.locator("#message")).to_have_text("Saved.")
    tablet.tap("#accept")
    expect(tablet.locator("#message")).to_contain_text("the last one")
    session.publish()
    assert float(table()["both"]["disc_centre_x_px"]) == pytest.approx(left + disc.x, abs=4)


def test_a_decision_survives_a_kill(before, zoo):
    from urllib.request import Request, urlopen

    command = [*ZOO, "review", "out", "--no-browser", "--grader", "Ana"]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline() + process.stdout.readline())[0]
            key = json.loads(re.search(r'"ids":(\[.*?\])', urlopen(address).read().decode())[1])[1]
            urlopen(Request(f"{address}eye/{key}", b'{"verdict": "rejected", "note": "blurred"}'))
        finally:
            process.kill()
    with Path("out/reviews/Ana.jsonl").open("a") as file:
        file.write('{"format": 1, "entry": "half a li')
    Grader("ana").decide("b", verdict="accepted")
    assert (table()["a"]["status"], table()["a"]["mask"], table()["b"]["reviewed_by"]) == ("rejected", "", "Ana")
    assert not Path("out/masks/a.png").exists() and "torch" not in imported_by("review", "out", "--update")


def test_decisions_outlast_new_predictions_metadata_and_weights_and_can_be_undone(before, predict):
    ana = Grader("Ana")
    ana.correct("a")
    ana.decide("b", verdict="accepted")
    reviewed = table()
    Path("table.csv").write_text("image,pixel_size_um\na,20\n")
    shutil.move("in", "archive")
    for weights in ({}, {"weights": ROOT / "weights/unet_baseline"}):
        predict("archive", "--metadata", "table.csv", **weights)
        for name in "ab":
            assert all(
                table()[name][key] == reviewed[name][key] for key in ("vertical_cdr", "review", "reviewed_at", "mask")
            )
            assert float(reviewed[name]["vertical_cdr"]) == cdr_of(f"out/masks/{name}.png")
    assert float(table()["a"]["disc_height_mm"]) == pytest.approx(0.02 * EYES["a"][1].disc.any(1).sum())
    model = table("measurements-model.csv")["a"]
    assert model["vertical_cdr"] == table()["a"]["model_vertical_cdr"] and model["weights"] == "unet_baseline"
    Grader("Ana").decide("a", verdict=None, outlines=None)
    assert (table()["a"]["review"], table()["a"]["vertical_cdr"]) == ("", model["vertical_cdr"])
    assert float(model["vertical_cdr"]) == cdr_of("out/masks/a.png") == cdr_of("out/model_masks/a.png").expected


def test_a_second_tab_cannot_overwrite_what_it_has_not_seen(before):
    first, second = Grader("Ana"), Grader("Ana")
    stale = second.ask(second.address("a")).json
    first.correct("a")
    assert (
        second.ask(second.address("a"), stale["decision"] | {"verdict": "accepted", "after": stale["at"]}).status_code
        == 409
    )
    second.decide("a", eye="left")
    assert (table()["a"]["review"], table()["a"]["eye"]) == ("corrected", "left")


def test_two_graders_review_apart_and_are_compared(before, zoo):
    ana, ben = Grader("Ana"), Grader("Ben")
    models = ben.ask(ben.address("a")).json["decision"]
    for name in EYES:
        ana.correct(name)
    assert ben.ask(ben.address("a")).json["decision"] == models and "Ana" not in ben.ask("/token/").text
    for name in EYES:
        ben.decide(name, verdict="accepted")
    assert {row["reviewed_by"] for row in table().values()} == {"Ana"}
    assert table("reviews/Ben.csv")["a"]["vertical_cdr"] == before["in/a.png"]["vertical_cdr"]
    bias = np.mean([float(row["vertical_cdr"]) - float(row["model_vertical_cdr"]) for row in table().values()])
    for flags, expected in ((["Ben"], 0), (["out/reviews/Ben.csv", "--values", "Ana"], bias)):
        assert json.loads(zoo("agree", "out", *flags, "--json").out)["vertical_cdr"]["bias"] == pytest.approx(
            expected, abs=1e-5
        )


def test_the_server_answers_only_its_own_page(before):
    ana = Grader("Ana")
    assert ana.ask("/token/").status_code == ana.ask("/token/outlines/a.jpg").status_code == 200
    for path, headers in (
        *(("/", {}), ("/tokem/", {}), ("/tokem/outlines/a.jpg", {}), ("/tökén/", {})),
        *(
            ("/token/", {"Host": "example.org:8123"}),
            ("/token/", {"Origin": "http://example.org"}),
            ("/token/", {"Origin": "null"}),
        ),
    ):
        assert ana.ask(path, headers=headers).status_code == 403, (path, headers)
    assert (
        ana.ask(ana.address("a"), {"verdict": "rejected", "note": "x"}, {"Origin": "http://127.0.0.1:9"}).status_code
        == 403
    )
    Path("out/outlines/b.jpg").unlink()
    Path("out/outlines/b.jpg").symlink_to(save("secret.jpg", EYES["a"][0]).absolute())
    for path in ("../in/a.png", "%2e%2e/secret.jpg", ".journal.jsonl", "measurements.csv", "outlines/b.jpg"):
        assert ana.ask(f"/token/{path}").status_code == 404, path
    with pytest.raises(package.ZooError, match="cannot name a grader"):
        Grader("../Ana")


def test_what_cannot_be_measured_is_not_saved(before):
    ana = Grader("Ana")
    assert "Say why" in ana.decide("a", 400, verdict="rejected")["error"]
    assert (
        "outside"
        in ana.decide("a", 400, verdict="corrected", outlines={"disc": [[-9, -9], [-5, -9], [-5, -5]]})["error"]
    )
    assert "unexpected" in ana.decide("a", 400, verdict="maybe")["error"]
    save("in/b.png", EYES["a"][0])
    assert "moved or changed" in ana.ask(ana.address("b")).json["problem"]
    assert not Path("out/reviews").exists()


def test_a_mask_from_another_program_is_a_correction(before, zoo):
    edited = save("out/masks/a.png", Image.fromarray(EYES["a"][1].to_grey()).convert("RGBA")).read_bytes()
    save("out/masks/b.png", np.zeros((9, 9), np.uint8))
    assert "masks/b.png: its size" in zoo("review", "out", "--update").err
    row = table()["a"]
    assert (row["review"], row["reviewed_by"], int(float(row["cup_area_px2"]))) == (
        "corrected",
        "another program",
        EYES["a"][1].cup.sum(),
    )
    assert row["model_vertical_cdr"] == before["in/a.png"]["vertical_cdr"] and table()["b"]["review"] == ""
    Grader("Ana").decide("a", verdict="rejected", note="on second thoughts")
    assert table()["a"]["status"] == "rejected" and Path("out/masks/a.png").read_bytes() == edited


@pytest.mark.parametrize("decided", ["a", "b"])
def test_a_painted_mask_is_the_first_graders_and_costs_no_model_mask(before, zoo, decided):
    models = Path("out/masks/a.png").read_bytes()
    ana, ben = Grader("Ana"), Grader("Ben")
    unreviewed = ben.ask(ben.address("a")).json
    ana.decide(decided, verdict="accepted")
    save("out/masks/a.png", EYES["a"][1].to_grey())
    zoo("review", "out", "--update", "--grader", "Ben")
    assert Path("out/model_masks/a.png").read_bytes() == models
    assert table("measurements-model.csv")["a"]["mask"] == "model_masks/a.png"
    ana, ben = Grader("Ana"), Grader("Ben")
    assert ana.ask(ana.address("a")).json["decision"]["verdict"] == "corrected"
    assert (seen := ben.ask(ben.address("a")).json)["decision"] == unreviewed["decision"]
    assert seen["cells"]["vertical_cdr"] == unreviewed["cells"]["vertical_cdr"] and not seen["cells"]["mask"]
    ben.decide("a", verdict="accepted")
    assert table()["a"]["reviewed_by"] == "another program"
    assert table("reviews/Ben.csv")["a"]["vertical_cdr"] == before["in/a.png"]["vertical_cdr"]


def test_tables_are_rewritten_only_when_they_are_out_of_date(before, zoo, predict):
    journal, written = Path("out/.journal.jsonl"), Path("out/measurements.csv").read_bytes()
    stamp = journal.stat().st_mtime_ns
    zoo("review", "out", "--update")
    predict()
    assert journal.stat().st_mtime_ns == stamp
    Path("out/measurements.csv").unlink()
    zoo("review", "out", "--update")
    assert Path("out/measurements.csv").read_bytes() == written


@pytest.mark.parametrize(("kind", "suffix"), [("labelme", ".json"), ("geojson", ".geojson")])
def test_outlines_go_out_and_come_back(before, zoo, kind, suffix):
    zoo("review", "out", "--export", kind, "outlines")
    assert "Taken as corrections: 0. Unchanged: 3." in zoo("review", "out", "--import", "outlines").out
    content = json.loads((file := Path(f"outlines/a{suffix}")).read_text())
    if kind == "labelme":
        assert (file.parent / content["imagePath"]).samefile("in/a.png")
    points = (
        content["shapes"][1]["points"] if kind == "labelme" else content["features"][1]["geometry"]["coordinates"][0]
    )
    points[:] = ((points + np.mean(points, 0)) / 2).tolist()
    file.write_text(json.dumps(content))
    shutil.copy(file, stray := file.with_stem("stranger"))
    assert (
        "no photograph for" in zoo("review", "out", "--import", "outlines", status=2).err and not table()["a"]["review"]
    )
    stray.unlink()
    assert "Taken as corrections: 1." in zoo("review", "out", "--import", "outlines", "--grader", "Ana").out
    assert float(table()["a"]["vertical_cdr"]) == pytest.approx(float(before["in/a.png"]["vertical_cdr"]) / 2, abs=0.03)
    assert "never overwritten" in zoo("review", "out", "--export", kind, "outlines", status=2).err


def test_a_fine_tune_learns_from_the_reviewed_eyes_alone(zoo, predict, pack, with_plugin):
    eyes = {str(seed): draw_eye(seed, 400) for seed in range(210, 218)}
    for name, (pixels, _) in eyes.items():
        save(f"in/{name}.png", pixels)
    predict()
    command = ["fit", "--finetune", pack, "--data.root", "out", "--trainer.max_epochs=1", "--wandb.mode=disabled"]
    assert "Review some first" in zoo(*command, status=2).err
    ana = Grader("Ana")
    for name in list(eyes)[:3]:
        ana.decide(name, verdict="corrected", outlines=outlines_of(eyes[name][1]))
        ana.decide(str(int(name) + 3), verdict="accepted")
    ana.decide("216", verdict="rejected", note="blurred")
    zoo(*command, "--out", "tuned")
    split, scores = (json.loads(Path(f"tuned/{name}.json").read_text()) for name in ("split", "metrics"))
    assert sorted(Path(image["image"]).stem for image in split["train"] + split["val"]) == list(eyes)[:6]
    assert set(scores["val"]["by_data"]) == {"corrected in review", "accepted in review (model-labelled)"}
    shown = zoo("compare", "tuned").out
    assert shown.index("Validation on corrected") < shown.index("Validation on accepted")


@pytest.mark.parametrize("typed", ["anx", "\u0444\u0442\u0447"], ids=["Latin", "Cyrillic"])
def test_keys_between_two_eyes_change_neither(before, serve, page, typed):
    session, address = serve()
    page.goto(f"{address}#order=name&eye=1")
    expect(page.locator("#drawing circle")).to_have_count(16)
    presses = [{"key": key, "code": f"Key{place}"} for key, place in zip(typed, "ANX", strict=True)]
    page.evaluate("presses => presses.forEach(press => dispatchEvent(new KeyboardEvent('keydown', press)))", presses)
    expect(page.locator("#facts .name")).to_have_text("in/b.png")
    expect(page.locator("#drawing circle")).to_have_count(16)
    page.keyboard.type("Too blurred\n")
    expect(page.locator("#message")).to_contain_text("the last one")
    session.publish()
    assert [(table()[name]["review"], table()[name]["reason"]) for name in "ab"] == [
        *(("accepted", ""), ("rejected", "Too blurred"))
    ]


def test_a_conflict_about_the_side_stays_until_a_grader_sets_the_side(real_data, predict):
    shutil.copy(real_data / "photographs/refuge/T0001.jpg", save("in/a.jpg", EYES["a"][0]))
    other = {"left": "right", "right": "left"}[predict()["in/a.jpg"]["eye"]]
    Path("eyes.csv").write_text(f"image,eye\na,{other}\n")
    predict("in", "--metadata", "eyes.csv")
    (ana := Grader("Ana")).decide("a", verdict="accepted")
    assert [table()["a"][key] for key in ("review", "doubtful", "flags")] == ["accepted", "yes", "eye_conflict"]
    assert table()["a"]["reason"].startswith(f"the eye is {other} in the metadata table")
    ana.decide("a", eye=other)
    assert [table()["a"][key] for key in ("doubtful", "flags", "reason")] == ["no", "", ""]


def test_a_side_alone_hides_no_verdict_and_keeps_no_outline(before):
    ana = Grader("Ana")
    ana.decide("a", eye="left")
    assert [json.loads(line).get("outlines") for line in Path("out/reviews/Ana.jsonl").read_text().split()] == [None]
    Grader("Ben").correct("a")
    assert [table()["a"][key] for key in ("review", "reviewed_by", "eye_source")] == ["corrected", "Ben", "review"]


def test_decisions_outlast_a_stop_while_new_weights_measure(before, predict, monkeypatch):
    Grader("Ana").correct("a")
    reviewed = table()["a"]
    with monkeypatch.context() as patch:
        patch.setattr("zoo.results.measuring.Measurer._fill_in", lambda *_: (_ for _ in ()).throw(ZooError("Stop.")))
        predict(weights=ROOT / "weights/unet_baseline", status=2)
    predict(weights=ROOT / "weights/unet_baseline")
    assert (table()["a"]["review"], table()["a"]["vertical_cdr"]) == ("corrected", reviewed["vertical_cdr"])


def test_an_untouched_export_undoes_nothing(before, zoo):
    zoo("review", "out", "--export", "labelme", "outlines")
    Grader("Ana").correct("a")
    Grader("Ana").decide("b", verdict="rejected", note="dark")
    assert "corrections: 0." in zoo("review", "out", "--import", "outlines", "--grader", "Ana").out


def test_her_tables_own_cdr_is_not_taken_for_a_graders(before, predict, zoo):
    Path("table.csv").write_text("image,VCDR\na,0.9\nb,0.1\n<i>c,0.95\n")
    predict("in", "--metadata", "table.csv")
    for name in EYES:
        Grader("Ana").decide(name, verdict="accepted")
    assert json.loads(zoo("agree", "out", "Ana", "--json").out)["vertical_cdr"]["mean_absolute_error"] < 1e-5


def test_a_mask_that_was_only_saved_again_is_no_correction(before, zoo):
    Image.open("out/masks/a.png").convert("RGBA").save("out/masks/a.png")
    zoo("review", "out", "--update")
    assert table()["a"] == before["in/a.png"]


def test_an_unreadable_file_keeps_its_row_when_it_moves(before, predict):
    Path("in/broken.jpg").write_bytes(b"\xff\xd8\xff\xe0 cut short")
    predict(status=1)
    shutil.move("in", "archive")
    predict("archive", status=1)
    assert [Path(row["image"]).parent.name for row in read_csv("out/measurements.csv")] == ["archive"] * 4


@pytest.mark.parametrize("kind", ["labelme", "geojson"])
def test_a_mistyped_label_does_not_delete_the_cup(before, zoo, kind):
    zoo("review", "out", "--export", kind, "outlines")
    (file,) = Path("outlines").glob("a.*")
    file.write_text(file.read_text().replace('"cup"', '"cupp"'))
    assert "'cup'" in zoo("review", "out", "--import", "outlines", status=2).err
