import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import zoo as package
from tests.support import ZOO, environment, imported_by, read_csv, save, save_dicom
from zoo.datasets.drawn import draw_clutter, draw_eye

PIXELS, MASKS = draw_eye(200)
EYE = Image.fromarray(PIXELS)


def test_a_photograph_gets_its_masks_and_measures(predict):
    save("in/eye.png", EYE)
    row = predict()["in/eye.png"]
    assert (row["status"], row["mask"], row["vertical_cdr_low"]) == ("ok", "masks/eye.png", "")
    grey = np.asarray(Image.open(Path("out", row["mask"])))
    assert set(np.unique(grey)) == {0, 128, 255}
    assert ((grey < 255) != MASKS.disc).sum() < 0.15 * MASKS.disc.sum()
    heights = [mask.any(1).sum() for mask in (grey == 0, grey < 255)]
    assert float(row["vertical_cdr"]) == pytest.approx(heights[0] / heights[1], abs=1e-6)
    assert (grey == 0)[MASKS.cup].mean() > 0.5 > (grey == 0)[MASKS.disc & ~MASKS.cup].mean()
    assert row["disc_height_mm"] == ""
    assert bool(row["rim_nasal_px"]) == bool(row["eye"]) == (row["eye_source"] == "picture")


def test_predicted_masks_score_as_validation_did(zoo, predict, trained_run, eyes):
    predict(eyes / "images")
    zoo("score", "out/masks", eyes / "masks", "--csv", "scores.csv")
    scored = {row["image"]: row for row in read_csv("scores.csv")}
    for row in read_csv(trained_run / "val_per_image.csv"):
        for key in ("disc_f1", "cup_f1"):
            assert float(scored[row["image"]][key]) == pytest.approx(float(row[key]), abs=0.003)


def test_every_kind_of_file_gives_the_result_of_the_plain_picture(predict):
    import cv2

    turned = Image.Exif()
    turned[0x0112] = 6
    for name in ("plain.png", "a.BMP", "a.ppm", "a.Tiff"):
        save(f"in/{name}", EYE)
    save("in/a.webp", EYE, lossless=True)
    save("in/rgba.png", EYE.convert("RGBA"))
    save("in/cmyk.tif", EYE.convert("CMYK"))
    for name in ("turned.png", "turned.tif", "lossy_turned.jpg"):
        save(f"in/{name}", EYE.rotate(90), exif=turned, **({"quality": 95} if "lossy" in name else {}))
    save("in/lossy_cmyk.JPEG", EYE.convert("CMYK"), quality=95)
    save("in/lossy_palette.png", EYE.quantize(256))
    for name in ("deep.png", "deep.tif"):
        cv2.imwrite(f"in/{name}", PIXELS[..., ::-1].astype(np.uint16) * 257)
    save_dicom("in/a.dcm", PIXELS)
    save_dicom("in/IM0001", PIXELS.astype(np.uint16) * 257)
    rows = predict()
    assert len(rows) == 16
    for name, row in rows.items():
        for column, slack in (("vertical_cdr", 0.05), ("disc_centre_x_px", 2), ("disc_centre_y_px", 2)):
            expected = float(rows["in/plain.png"][column])
            assert float(row[column]) == pytest.approx(expected, abs=slack if "lossy" in name else 0), name


def test_awkward_names_never_collide_and_stay_text(predict, monkeypatch):
    names = [
        "a.1.png",
        "a.2.png",
        "b.png",
        "b.jpg",
        "B.png",
        "b.png.png",
        "sub/b.png",
        "左眼 é#%.png",
        "=1+1.png",
        "x" * 250 + ".tif",
    ]
    for number, name in enumerate(names):
        save(f"in/{name}", np.roll(PIXELS, 5 * number, axis=0))
    for name in (".hidden.png", "._a.1.png", "Thumbs.db", ".git/c.png"):
        save(f"in/{name}", EYE, format="PNG")
    monkeypatch.chdir("in")
    rows = predict(".")
    assert set(rows) == {"'" * name.startswith("=") + name for name in names}
    assert len({row["mask"].lower() for row in rows.values()}) == len(names)
    for row in rows.values():
        disc = np.asarray(Image.open(Path("out", row["mask"]))) < 255
        assert np.nonzero(disc)[0].mean() == pytest.approx(float(row["disc_centre_y_px"]), abs=0.01)
    assert predict(".") == rows  # although the results now lie among the photographs


def test_bad_files_cost_their_own_row(predict):
    whole = save("in/good.jpg", EYE).read_bytes()
    Path("in/cut.jpg").write_bytes(whole[: len(whole) // 2])
    for name in ("empty.png", "phone.heic", "text.dcm", "notes.txt"):
        Path("in", name).write_bytes(b"" if name == "empty.png" else b"some text")
    Path("in/huge.ppm").write_bytes(b"P6 10000 9000 255 ")
    save("in/clutter.png", draw_clutter(1000))
    save("in/black.png", np.zeros((600, 600, 3), np.uint8))
    save("in/dot.png", np.full((1, 1, 3), 200, np.uint8))
    rows = {Path(name).stem: row for name, row in predict(status=1).items()}
    assert {name: row["status"] for name, row in rows.items()} == {
        **dict.fromkeys(("cut", "empty", "phone", "text"), "unreadable"),
        **dict.fromkeys(("clutter", "black", "dot"), "no_disc"),
        "huge": "too_large",
        "good": "ok",
    }
    assert all(row["reason"] and row["vertical_cdr"] == row["mask"] == "" for n, row in rows.items() if n != "good")
    assert "4 unreadable" in predict.printed.out
    assert "notes.txt" in predict.printed.out


def test_eye_and_pixel_size_come_from_the_table_or_the_dicom_header(predict):
    save("in/listed.png", EYE)
    save_dicom("in/header.dcm", PIXELS, ImageLaterality="L", PixelSpacing=[0.02, 0.02])
    save_dicom("in/placeholder.dcm", PIXELS, PixelSpacing=[1, 1])
    Path("table.csv").write_text("image;eye;pixel_size_um;patient\nlisted;OD;12,5;=cmd()\n")
    rows = predict("in", "--metadata", "table.csv")
    listed, header = rows["in/listed.png"], rows["in/header.dcm"]
    assert listed["rim_nasal_px"] == listed["rim_right_px"] == header["rim_temporal_px"] != ""
    assert float(listed["disc_height_mm"]) == pytest.approx(0.0125 * float(listed["disc_height_px"]))
    assert float(header["disc_width_mm"]) == pytest.approx(0.02 * float(header["disc_width_px"]))
    assert rows["in/placeholder.dcm"]["disc_width_mm"] == ""
    assert listed["patient"] == "'=cmd()"
    assert predict()["in/listed.png"] == listed  # A command without the table takes nothing away.


def test_a_row_is_reused_only_for_the_same_photograph_and_weights(zoo, predict, pack, measured):
    for name in "abc":
        save(f"in/{name}.bmp", EYE)
    first = predict()
    assert predict() == first
    assert len(measured) == 3

    stamp = Path("in/a.bmp").stat()
    save("in/a.bmp", np.zeros_like(PIXELS))
    os.utime("in/a.bmp", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))  # The same size and date.
    assert (predict()["in/a.bmp"]["status"], len(measured)) == ("no_disc", 4)
    zoo("remove", "out", "masks/a.png", "in/b.bmp")
    Path("in/b.bmp").unlink()
    assert {name: row["status"] for name, row in predict().items()} == {"in/a.bmp": "no_disc", "in/c.bmp": "ok"}
    assert [path.name for path in Path("out/masks").glob("*.png")] == ["c.png"]

    (manifest,) = Path(shutil.copytree(pack, "other")).glob("*/manifest.json")
    manifest.write_text(manifest.read_text().replace('"span": 1.6', '"span": 1.7'))
    assert (
        "agreement level, for in/a.bmp"
        in zoo("predict", "in/c.bmp", "--weights", "other", "--out", "out", status=2).err
    )
    zoo("predict", "in", "--weights", "other", "--out", "out")
    _, row = read_csv("out/measurements.csv")
    assert row["disc_area_px2"] != first["in/c.bmp"]["disc_area_px2"]


def test_a_second_folder_adds_to_the_results(predict):
    for folder in ("monday", "tuesday"):
        save(f"{folder}/eye.png", EYE)
        rows = predict(folder)
    assert len({row["mask"] for row in rows.values()}) == 2


def test_a_killed_run_goes_on(predict, pack, measured):
    for number in range(60):
        save(f"in/{number}.bmp", EYE)
    process = subprocess.Popen([*ZOO, "predict", "in", "--weights", pack, "--out", "out"], env=environment())
    journal = Path("out/.journal.jsonl")
    while process.poll() is None and not (journal.exists() and journal.read_text().count("\n") > 6):
        time.sleep(0.01)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    with journal.open("a") as file:
        file.write('{"key": "half a li')
    assert [row["status"] for row in predict().values()] == ["ok"] * 60
    assert 0 < len(measured) <= 55


def test_a_users_files_are_never_overwritten(predict, own_eyes):
    before = (own_eyes / "masks/eye_100.png").read_bytes()
    predict(own_eyes / "images", out=own_eyes, status=2)
    assert (own_eyes / "masks/eye_100.png").read_bytes() == before

    save("in/eye.png", EYE)
    Path("in/measurements.csv").write_text("mine")
    predict(out="in", status=2)
    assert Path("in/measurements.csv").read_text() == "mine"

    predict()
    Path("out/measurements.csv").write_text("with my notes")
    predict()
    assert Path("out/measurements-edited-1.csv").read_text() == "with my notes"


def test_copies_of_our_pictures_are_no_photographs(predict):
    save("in/eye.png", EYE)
    predict()
    shutil.copy("out/outlines/eye.jpg", "in/copy.jpg")
    assert list(predict()) == ["in/eye.png"]


def test_prediction_imports_no_torch(pack):
    save("eye.png", EYE)
    imported = imported_by("predict", "eye.png", "--weights", pack, "--out", "out")
    assert "onnxruntime" in imported
    assert not imported & {"torch", "lightning"}


def test_python_takes_paths_arrays_and_images(pack, with_plugin):
    model = package.load(pack)
    first = model.predict(save("eye.png", EYE), eye="OS", pixel_size_mm=0.01)
    assert {"rim_nasal_mm", "vertical_cdr"} <= json.loads(json.dumps(first.measures)).keys()
    assert first._repr_png_().startswith(b"\x89PNG")
    for image in (EYE, PIXELS, PIXELS / 255, PIXELS.astype(np.float32), PIXELS.astype(np.uint16) * 257):
        assert (model.predict(image).cup == first.cup).all()
    with pytest.raises(package.ZooError, match="height x width x RGB"):
        model.predict(PIXELS.transpose(2, 0, 1))
    # "cpu:0" takes the path of a GPU.
    assert (package.load(pack, device="cpu:0").predict(EYE).disc != first.disc).sum() < 5
    with pytest.raises(package.ZooError, match="cannot be used"):
        package.load(pack, device="cuda:99")


def test_a_disc_cut_by_the_frame_is_doubtful(pack):
    disc = MASKS.circle()
    prediction = package.load(pack).predict(PIXELS[round(disc.y - 0.35 * disc.diameter) :])
    assert prediction.doubtful
    assert "cut by the edge" in prediction.reason
