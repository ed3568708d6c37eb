"""The `--data.root` options `test=` and `exclude=`."""

import json
from pathlib import Path

import pytest

from tests.support import read_csv, read_dataset
from zoo import FundusDataModule, ZooError
from zoo.data.sample_lists import read_sample_list


def list_stems(samples):
    return [sample.image.stem for sample in samples]


@pytest.mark.parametrize(
    "content",
    [
        b"eye_101.png\neye_104.png\n",
        b"\xef\xbb\xbfEYE_101\r\n\r\n images\\eye_104.png \r\n",
        b"note;Image\nfirst;eye_101\nsecond;eye_104\n",
        "eye_101, eye_104".encode("utf-16"),
    ],
)
def test_a_list_of_images_becomes_the_test_part(eyes, content):
    Path("list.txt").write_bytes(content)
    dataset = read_dataset(f"{eyes},test=list.txt")
    assert list_stems(dataset.test) == ["eye_101", "eye_104"]
    assert len(dataset.train) == 9 and not set(list_stems(dataset.train)) & {"eye_101", "eye_104"}


@pytest.mark.parametrize("content", ["patient\nP50\n", "p50\n", "eye_100\n"])
def test_a_test_list_never_splits_a_patient(eyes, content):
    Path("table.csv").write_text("image,patient\n" + "".join(f"eye_{n},P{n // 2}\n" for n in range(100, 111)))
    Path("list.txt").write_text(content)
    data = FundusDataModule(f"{eyes},test=list.txt", metadata="table.csv")
    assert list_stems(cached.sample for cached in data.samples("test")) == ["eye_100", "eye_101"]
    assert len(data.selection.pool) == 9


@pytest.mark.parametrize(
    ("options", "content", "expected"),
    [
        ("test=list.txt", "eye_101\neye_999\n", "eye_999"),
        ("exclude=list.txt", "\n", "empty"),
        ("exclude=list.txt", "image\n", "empty"),
        ("test=missing.txt", "", "missing.txt"),
    ],
)
def test_an_invalid_list_is_refused(eyes, options, content, expected):
    Path("list.txt").write_text(content)
    with pytest.raises(ZooError, match=expected):
        read_dataset(f"{eyes},{options}")


def test_an_official_test_part_cannot_be_replaced():
    with pytest.raises(ZooError, match="already has a test part"):
        read_dataset("demo,test=eye_001|eye_002")


def test_a_run_keeps_its_lists_after_their_files_are_deleted(zoo, fit, eyes):
    Path("test.txt").write_text("eye_101\neye_104\n")
    Path("exclude.txt").write_text("eye_110\n")
    printed = fit("--data.root", f"{eyes},test=test.txt,exclude=exclude.txt", "--out", "run")
    assert "skipped 1 " in printed.err and "eye_110.png" in printed.err
    split = json.loads(Path("run/split.json").read_text())
    assert len(split["train"]) + len(split["val"]) == 8
    Path("test.txt").unlink()
    Path("exclude.txt").unlink()
    zoo("test", "run")
    assert [row["image"] for row in read_csv("run/test_per_image.csv")] == ["eye_101.png", "eye_104.png"]
    zoo("fit", "--resume", "run", "--trainer.max_epochs=4")


def test_the_shipped_lists_follow_their_stated_rules():
    kind, patients = read_sample_list("papila_test")
    assert (kind, len(patients), {int(patient) % 4 for patient in patients}) == ("patient", 65, {0})
    kind, images = read_sample_list("g1020_test")
    assert (kind, len(images)) == ("image", 284) and min(int(name.partition("_")[2]) for name in images) >= 2400
