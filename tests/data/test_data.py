import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from tests.support import SMALL, circle, paint, read_dataset, save, write_drishti
from zoo import Contract, FundusDataModule, ZooError
from zoo.augment import Augmentation, StandardAugmentation
from zoo.data import cache, cached_sample
from zoo.data.splits import Member, assign_folds
from zoo.models.factory import build

CONTRACT = Contract(size=64)


def prepared(root, contract=CONTRACT, augmentation=None, **options):
    data = FundusDataModule(root, **{"crops": "reference"} | options)
    data.prepare(contract, augmentation or Augmentation(), ["train", "val"])
    return data


def training_batch(data):
    return torch.utils.data.default_collate([cache.read_entry(entry) for entry in data._entries["train"]])


def names(data, split):
    return {cached.sample.image.name for cached in data.samples(split)}


@pytest.mark.parametrize(("layout", "suffix"), [("official", ".png"), ("nested", ".JPG"), ("kaggle", ".tif")])
def test_drishti_layouts_and_agreement_levels(layout, suffix):
    dataset = read_dataset(write_drishti(layout, suffix))
    assert (len(dataset.train), len(dataset.test), dataset.public) == (5, 2, True)
    for level in (1, 2, 3, 4):
        assert (dataset.train[0].read_masks(level).cup == circle(33 - 3 * level)).all()


def test_test_references_from_a_folder_must_have_the_models_level():
    root = write_drishti(test_references=False)
    for number in (5, 6):
        save(f"unanimous/drishtiGS_00{number}.png", paint(circle(50), circle(20)))
    for options, message in [
        ({}, "have no references"),
        ({"test_masks": "unanimous"}, "Say how many of the 4 graders"),
        ({"test_masks": "unanimous", "test_agreement": 4, "agreement": 3}, "Levels cannot be mixed"),
    ]:
        with pytest.raises(ZooError, match=message):
            FundusDataModule(root, **options).samples("test")
    Path("unanimous/masks.yaml").write_text("agreement: 4")
    data = FundusDataModule(root, agreement=4, test_masks="unanimous")
    assert (data.samples("test")[0].reference(4).cup == circle(20)).all()


def test_a_model_with_several_levels_gets_a_target_for_each():
    targets = training_batch(prepared(write_drishti(), Contract(size=64, levels=(1, 2, 3, 4))))["target"]
    areas = targets.sum((2, 3)).view(-1, 2, 4)
    assert (areas.diff() < 0).all()


def test_real_data_reads_as_its_notes_say(real_data):
    drishti, refuge, palm = (
        read_dataset(str(real_data / n)) for n in ("Drishti-GS1_files", "refuge-crops", "palm-discs")
    )
    assert [len(part) for part in (drishti.train, drishti.test, refuge.train, palm.train)] == [50, 51, 321, 381]
    masks = refuge.train[0].read_masks(3)
    assert 0 < masks.cup.sum() < masks.disc.sum() < masks.disc.size / 2
    assert palm.train[0].read_masks(3).cup is None


def test_disc_only_sources_leave_the_cup_unlabelled(eyes, own_eyes):
    for path in (own_eyes / "masks").iterdir():
        save(path, np.asarray(Image.open(path)) < 200)
    with pytest.raises(ZooError, match="labels a cup"):
        prepared(own_eyes)
    labelled = training_batch(prepared([eyes, own_eyes], validate=False))["labelled"]
    assert labelled.sum(0).tolist() == [22, 11]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda root: (root / "masks/eye_103.png").unlink(), "no mask for .*eye_103"),
        (lambda root: (root / "images/eye_103.png").unlink(), "no photograph for the mask .*eye_103"),
        (lambda root: save(root / "masks/eye_103.png", paint(circle(60), circle(30))), "eye_103.png is 200x200"),
        (lambda root: save(root / "masks/eye_103.png", np.zeros((512, 512), np.uint8)), "eye_103.png marks no disc"),
        (lambda root: (root / "images/eye_103.png").write_bytes(b"no picture"), "eye_103.png: it is damaged"),
        (lambda root: shutil.copy(root / "images/eye_103.png", root / "images/eye_103.jpg"), "have the same stem"),
        (lambda root: shutil.rmtree(root / "masks"), "holds no data set"),
        (lambda root: shutil.rmtree(root), "There is no folder"),
    ],
)
def test_bad_data_is_refused_by_name(own_eyes, damage, message):
    damage(own_eyes)
    with pytest.raises(ZooError, match=message):
        prepared(own_eyes)


@pytest.mark.parametrize("root", ["", " ", []])
def test_an_empty_root_never_means_the_demo(root):
    with pytest.raises(ZooError, match="empty"):
        prepared(root)


def test_each_photograph_is_decoded_once_until_its_mask_changes(own_eyes, monkeypatch, tmp_path):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    decoded, read = Counter(), cached_sample.read_photograph
    monkeypatch.setattr(cached_sample, "read_photograph", lambda path: decoded.update([path.name]) or read(path))
    before = training_batch(prepared(own_eyes, validate=False))["target"]
    prepared(own_eyes, validate=False)
    assert list(decoded.values()) == [1] * 11
    mask = own_eyes / "masks/eye_100.png"
    save(mask, np.maximum(Image.open(mask), 128))
    after = training_batch(prepared(own_eyes, validate=False))["target"]
    assert (after != before).flatten(1).any(1).tolist() == [True] + [False] * 10


def test_folds_cover_everything_once_and_span_cup_sizes():
    members = [Member(0, str(number), number / 50) for number in range(50)]
    folds = np.array(assign_folds(members, 5, seed=0))
    assert (np.sort(folds.reshape(10, 5)) == np.arange(5)).all()
    assert folds.tolist() != assign_folds(members, 5, seed=1)
    assert folds.tolist() == assign_folds([*members, Member(1, "other source", 0.5)], 5, seed=0)[:50]


def test_no_patient_and_no_copy_is_on_both_sides(own_eyes):
    for kind in ("images", "masks"):
        shutil.copy(own_eyes / kind / "eye_100.png", own_eyes / kind / "copy.png")
    patients = {f"eye_{100 + n}.png": f"{'0' * (n % 2)}{n // 2 + 1}" for n in range(11)} | {"copy.png": "99"}
    Path("table.csv").write_text("image,patient\n" + "".join(f"{name},{who}\n" for name, who in patients.items()))
    validated = Counter()
    for fold in range(3):
        data = FundusDataModule(own_eyes, folds=3, fold=fold, metadata="table.csv")
        train, val = names(data, "train"), names(data, "val")
        assert not {int(patients[name]) for name in train} & {int(patients[name]) for name in val}
        assert ("copy.png" in val) == ("eye_100.png" in val)
        validated.update(val)
    assert validated == Counter(list(patients))


def test_a_photograph_missing_from_the_patient_table_is_refused(own_eyes):
    Path("table.csv").write_text("image,patient\neye_100,A\n")
    with pytest.raises(ZooError, match="gives no patient for eye_101"):
        prepared(own_eyes, metadata="table.csv")
    Path("table.csv").write_text("image,MRN,eye\neye_100,A,left\n")
    with pytest.raises(ZooError, match="names no patients"):
        prepared(own_eyes, metadata="table.csv")


def test_one_photograph_cannot_be_split_but_can_be_learnt(own_eyes):
    for path in own_eyes.glob("*/*"):
        if path.stem != "eye_100":
            path.unlink()
    with pytest.raises(ZooError, match="too few photographs"):
        prepared(own_eyes)
    assert names(prepared(own_eyes, validate=False), "train") == {"eye_100.png"}


def test_augmentation_moves_image_and_target_together_and_pads_some():
    for number in range(40):
        save(f"set/images/{number}.png", paint(circle(30), circle(10), (60, 60, number), (250,) * 3, (250,) * 3))
        save(f"set/masks/{number}.png", paint(circle(30), circle(10)))
    data = prepared("set", augmentation=(augmentation := StandardAugmentation()))
    data.trainer = SimpleNamespace(lightning_module=SimpleNamespace(contract=CONTRACT, augmentation=augmentation))
    torch.manual_seed(0)
    batch = data.on_after_batch_transfer(training_batch(data), 0)
    red, disc = batch["image"][:, 0], batch["target"][:, 0]
    assert red[disc > 0.99].min() > red[disc < 0.01].quantile(0.99)
    assert disc.mean((1, 2)).std() > 0.03
    assert 0 < ((red == 0).float().mean((1, 2)) > 0.08).sum() < 20


def test_one_opinion_teaches_one_level(eyes):
    contract = Contract(size=64, levels=(1, 2, 3, 4))
    data = prepared(eyes, contract)
    assert training_batch(data)["labelled"][0].tolist() == [0, 0, 1, 0] * 2
    assert (data.provenance(contract).levels, data.provenance(contract).agreement) == ([3], None)
    assert prepared(eyes, contract, agreement=2).provenance(contract).agreement == 2


def test_a_small_source_can_be_repeated(eyes):
    data = prepared([write_drishti(), eyes], repeats=[3, 1], batch_size=1, validate=False)
    data.model = build("unet_baseline", SMALL["unet_baseline"])
    assert len(data.train_dataloader()) == 3 * 5 + 11
    with pytest.raises(ZooError, match="each of the 1 sources"):
        FundusDataModule(eyes, repeats=[3, 1])


def test_the_experts_own_cdrs_are_read():
    file = Path(write_drishti(), "Training/GT/drishtiGS_000/drishtiGS_000_cdrValues.txt")
    file.write_bytes(b"\xef\xbb\xbf0.5 0.6\t0.7 0.55\r\n")
    assert [sample.expert_cdrs for sample in read_dataset("drishti").train[:2]] == [(0.5, 0.6, 0.7, 0.55), ()]
    file.write_text("50 60")
    with pytest.raises(ZooError, match="cdrValues"):
        read_dataset("drishti")


def test_the_default_data_ignores_a_directory_named_demo():
    Path("demo").mkdir()
    assert [source.name for source in FundusDataModule().selection.training_sources] == ["demo eyes"]
