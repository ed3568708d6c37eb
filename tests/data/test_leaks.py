"""Nothing that a model has learnt from may pass for unseen."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support import ROOT, read_csv, save, save_dicom
from zoo import FundusDataModule, ZooError
from zoo.datasets.drawn import draw_eye
from zoo.datasets.generated import write_eyes
from zoo.imaging.fingerprint import FingerprintIndex, as_text, take_views
from zoo.imaging.geometry import Circle


def around_the_disc(picture, mask):
    disc = Circle.of(np.asarray(mask) < 255)
    return picture.crop([round(middle + side * 0.7 * disc.diameter) for side in (-1, 1) for middle in (disc.x, disc.y)])


COPIES = {
    "saved": lambda picture, mask: picture,
    "small": lambda picture, mask: picture.resize((300, 300), 0 if picture is mask else Image.Resampling.LANCZOS),
    "mirrored": lambda picture, mask: picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "cropped": around_the_disc,
    "relabelled": lambda picture, mask: Image.fromarray(np.roll(mask, 2, 1)) if picture is mask else picture,
}


def write_copies(eyes, folder, kinds):
    for image in (eyes / "images").glob("eye_???.png"):
        picture, mask = Image.open(image), Image.open(eyes / "masks" / image.name)
        for kind in kinds:
            save(folder / f"images/{image.stem}_{kind}.jpg", COPIES[kind](picture, mask), quality=80)
            save(folder / f"masks/{image.stem}_{kind}.png", COPIES[kind](mask, mask))
    return folder


def val_names(root, **options):
    return {cached.sample.image.stem for cached in FundusDataModule(root, **options).samples("val")}


def test_copies_stay_together_and_different_eyes_do_not(own_eyes):
    data = FundusDataModule(write_copies(own_eyes, own_eyes, COPIES))
    groups = {(cached.sample.image.stem[:7], cached.group) for cached in data.samples("train") + data.samples("val")}
    assert len(groups) == len({group for _, group in groups}) == 11
    assert not {c.sample.image.stem[:7] for c in data.samples("train")} & {name[:7] for name in val_names(own_eyes)}


def test_a_pack_knows_copies_of_what_it_has_learnt(zoo, pack, trained_run, eyes, with_plugin):
    learnt = {Path(image["image"]).stem for image in json.loads((trained_run / "split.json").read_text())["train"]}
    zoo("test", pack, "--data.root", write_copies(eyes, Path("copies"), ["small", "cropped"]), "--out", "out")
    assert all(
        (row["seen_in_training"] == "True") == (row["image"][:7] in learnt)
        for row in read_csv("out/test_per_image.csv")
    )


def test_the_shipped_pack_knows_dofes_crops_of_its_training_images(zoo, real_data):
    for part in ("image", "mask"):
        for crop in real_data.glob(f"layout-samples/Fundus/Domain[13]/*/ROIs/{part}/*"):
            save(Path("crops", part, crop.name), Image.open(crop))
    zoo("test", ROOT / "weights/onh_net", "--data.root", "crops", "--out", "out")
    seen = {row["image"]: row["seen_in_training"] for row in read_csv("out/test_per_image.csv")}
    assert (seen["gdrishtiGS_002.png"], seen["g0003.png"], seen["gdrishtiGS_001.png"]) == ("True", "True", "False")


def test_a_fingerprint_is_small_and_its_method_stays():
    pixels, masks = draw_eye(0)
    views = take_views(pixels, masks.circle())
    assert len(as_text(views)) == 64
    assert FingerprintIndex(["2bc2c3f9b6545732e5b6f8eece467569cdeca9759ed101970a5eec7bb7f15c04"]).matches(views) == {0}
    assert as_text(take_views(np.full_like(pixels, 90), masks.circle())) is None


def test_a_dicom_headers_patient_stays_on_one_side(eyes):
    shutil.copytree(eyes / "masks", "set/masks")
    for number in range(11):
        pixels = np.asarray(Image.open(eyes / f"images/eye_{100 + number}.png"))
        save_dicom(f"set/images/eye_{100 + number}.dcm", pixels, PatientID=f"P{number % 5}")
    for fold in range(5):
        numbers = {int(name[-2:]) for name in val_names("set", fold=fold)}
        assert numbers == {number for number in range(11) if number % 5 == min(numbers)}


def test_patient_numbers_of_two_sources_do_not_collide(own_eyes):
    other = write_eyes(Path("other"), range(120, 131), 400)
    rows = [f"eye_{first + n},{n * step % 11 // 2}\n" for first, step in ((100, 1), (120, 3)) for n in range(11)]
    Path("table.csv").write_text("image,patient\n" + "".join(rows))
    alone, both = (val_names(roots, metadata="table.csv") for roots in (own_eyes, [other, own_eyes]))
    assert {name for name in both if name < "eye_120"} == alone
    one_register = val_names([f"{other},patients=A", f"{own_eyes},patients=A"], metadata="table.csv")
    patients = dict(row.strip().split(",") for row in rows)
    assert one_register == {name for name in patients if patients[name] in map(patients.get, one_register)}


def test_masks_that_ignore_the_exif_rotation_are_refused():
    (turned := Image.Exif())[274] = 3
    for seed in range(3):
        pixels, masks = draw_eye(seed)
        save(f"set/images/{seed}.jpg", pixels[60:], exif=turned)
        save(f"set/masks/{seed}.png", masks.to_grey()[60:])
    with pytest.raises(ZooError, match=r"masks/0\.png: the mask is not on the disc.*EXIF"):
        FundusDataModule("set", validate=False).samples("train")
    with pytest.raises(ZooError, match="not on the disc"):
        FundusDataModule(test_root="set").samples("test")
    assert len(FundusDataModule("set,check=false", validate=False).samples("train")) == 3


def test_two_folders_are_named_and_scored_apart(zoo, fit, eyes):
    write_eyes(Path("Secret Clinic"), range(120, 126), 400)
    write_eyes(Path("b"), range(126, 132), 400)
    fit("--data.root", eyes, "Secret Clinic", "b,name=Camera B", "--out", "run")
    record = json.loads(Path("run/metrics.json").read_text())["val"]
    assert set(record["by_data"]) == {"eyes", "Secret Clinic", "Camera B"}
    assert record["cup_f1"] == pytest.approx(np.mean([own["cup_f1"] for own in record["by_data"].values()]))
    zoo("pack", "run", "--out", "pack")
    shared = b"".join(path.read_bytes() for path in Path("pack").glob("zoo_*/*"))
    assert b"Secret" not in shared and b"own data 2" in shared and b"Camera B" in shared
