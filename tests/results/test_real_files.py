"""Photographs as cameras and archives really save them."""

import io
from pathlib import Path

import cv2
import numpy as np
import pydicom
import pytest
from PIL import Image

import zoo as package
from tests.support import save, save_dicom
from zoo.datasets.drawn import draw_eye
from zoo.imaging.photograph import read_photograph

PIXELS, MASKS = draw_eye(200)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_colour_of_any_depth(bits, suffix):
    cv2.imwrite(f"deep{suffix}", np.uint16(np.rint(PIXELS[..., ::-1] / 255 * (2**bits - 1))))
    assert np.array_equal(read_photograph(Path(f"deep{suffix}")).pixels, PIXELS)


@pytest.mark.parametrize("marker", [b"", b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x01"])
def test_a_jpeg_inside_dicom_has_its_colours(marker):
    Image.fromarray(PIXELS).save(coded := io.BytesIO(), "JPEG", quality=95, subsampling=1)
    file = save_dicom("eye.dcm", PIXELS)
    file.file_meta.TransferSyntaxUID, file.PhotometricInterpretation = pydicom.uid.JPEGBaseline8Bit, "YBR_FULL_422"
    file.PixelData = pydicom.encaps.encapsulate([coded.getvalue()[:20] + marker + coded.getvalue()[20:]])
    file["PixelData"].is_undefined_length = True
    file.save_as("eye.dcm", enforce_file_format=True)
    assert np.array_equal(read_photograph(Path("eye.dcm")).pixels, Image.open(coded))


def test_oblong_pixels_a_decimal_comma_and_any_extension(predict):
    save_dicom("in/export.IMA", PIXELS, PixelSpacing=[0.015, 0.015])
    Path("in/comma.dcm").write_bytes(Path("in/export.IMA").read_bytes().replace(b"0.015", b"0,015"))
    narrow = cv2.resize(PIXELS, (320, 640), interpolation=cv2.INTER_AREA)
    save_dicom("in/oblong.dcm", narrow, PixelSpacing=[0.015, 0.03])
    save_dicom("in/ratio.dcm", narrow, PixelAspectRatio=[1, 2])
    rows = predict()
    plain = rows["in/export.IMA"]
    assert rows["in/comma.dcm"]["disc_height_mm"] == plain["disc_height_mm"] != ""
    for key, slack in (("vertical_cdr", 0.03), ("disc_width_mm", 0.06)):
        assert float(rows["in/oblong.dcm"][key]) == pytest.approx(float(plain[key]), abs=slack)
    assert rows["in/ratio.dcm"]["vertical_cdr"] == rows["in/oblong.dcm"]["vertical_cdr"]
    assert Image.open("out/masks/oblong.png").size == (320, 640)


def test_a_second_page_is_flagged_and_a_thumbnail_is_not(predict):
    other = Image.fromarray(draw_eye(201)[0])
    save("in/two.tif", PIXELS, save_all=True, append_images=[other])
    save("in/thumbnail.tif", PIXELS, save_all=True, append_images=[other.reduce(8)])
    rows = predict()
    assert "has 2 pages" in rows["in/two.tif"]["reason"] and rows["in/two.tif"]["doubtful"] == "yes"
    assert "more_pages" in rows["in/two.tif"]["flags"].split() and "more_pages" not in rows["in/thumbnail.tif"]["flags"]


def test_two_sources_that_differ_on_the_eye_are_both_named(predict):
    save_dicom("in/header.dcm", PIXELS, ImageLaterality="R", Laterality="L")
    save_dicom("in/table.dcm", PIXELS, ImageLaterality="R")
    Path("table.csv").write_text("image,eye\ntable.dcm,L\nlost.dcm,R\n")
    rows = predict("in", "--metadata", "table.csv")
    assert "right in the DICOM ImageLaterality, but left in the DICOM Laterality" in rows["in/header.dcm"]["reason"]
    assert "left in the metadata table, but right in the DICOM" in rows["in/table.dcm"]["reason"]
    assert "match no photograph: 'lost.dcm' (line 3)" in predict.printed.out


def test_the_headers_patient_gives_way_to_a_pseudonym_and_is_then_written_nowhere(predict):
    for name in "ab":
        save_dicom(f"in/{name}.dcm", PIXELS, PatientID="P777")
    assert [row["patient"] for row in predict().values()] == ["P777", "P777"]
    Path("table.csv").write_text("image,patient\na,Anon 1\n")
    for flags in (["--metadata", "table.csv"], []):
        assert [row["patient"] for row in predict("in", *flags).values()] == ["Anon 1", ""]
        assert not [path for path in Path("out").rglob("*") if path.is_file() and b"P777" in path.read_bytes()]


def test_a_file_that_is_refused_is_told_why(predict, monkeypatch):
    save("in/large.png", PIXELS)
    for name in ("phone.HEIC", "scan.nii.gz"):
        Path("in", name).write_bytes(b"\0\0\0\x18ftypheic")
    monkeypatch.setattr("zoo.prediction.predictor.Predictor.run", lambda *_: np.empty(2**60, np.uint8))
    reasons = [row["reason"] for row in predict(status=1).values()]
    for reason, cause in zip(reasons, ("not enough free memory", "the HEIC format", "the NIfTI format"), strict=True):
        assert cause in reason


def test_a_caller_supplies_the_discs_place_or_an_outline(pack):
    model, disc = package.load(pack), MASKS.circle()
    both = np.hstack([draw_eye(201)[0], PIXELS])
    for place in ((640 + disc.x + 9, disc.y - 6), (640 + disc.x, disc.y, disc.diameter)):
        assert model.predict(both, disc_at=place).measures["disc_centre_x_px"] == pytest.approx(640 + disc.x, abs=4)
    given = model.predict(PIXELS, masks=MASKS, eye="left")
    assert given.vertical_cdr == MASKS.cup.any(1).sum() / MASKS.disc.any(1).sum()
    assert (given.flags, given.picture.shape, "rim_nasal_px" in given.measures) == ((), (384, 384, 3), True)
    assert model.predict(PIXELS // 8, masks=MASKS).flags == (package.Flag.DARK,)
    for wrong in (
        {"disc_at": (5000, 1)},
        {"masks": package.Masks(MASKS.disc[1:])},
        {"masks": package.Masks(MASKS.disc & ~MASKS.cup)},
    ):
        with pytest.raises(package.ZooError):
            model.predict(PIXELS, **wrong)
