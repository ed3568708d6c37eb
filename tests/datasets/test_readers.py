"""Each public data set's layout, on drawn files; and on real ones where there are some."""

import json
import os
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from PIL import Image
from scipy.io import savemat

import zoo as package
from tests.support import circle, paint, read_dataset, save
from zoo import FundusDataModule, ZooError
from zoo.core.registry import DATASETS
from zoo.data.roots import Root
from zoo.datasets.drawn import draw_eye
from zoo.scoring.scores import vertical_cdr

DISC, CUP = circle(60), circle(30, x=108)
PICTURE = np.full((200, 200, 3), 120, np.uint8)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    book.save(path)


def ring(radius, x=100):
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    return np.c_[x + radius * np.cos(angles), 100 + radius * np.sin(angles)]


def labelme(path, **shapes):
    drawn = [{"label": label, "points": np.asarray(points).tolist()} for label, points in shapes.items()]
    write(path, json.dumps({"shapes": drawn, "imagePath": "other name.jpg"}))


def assert_masks(sample, agreement=1, cup=CUP, slack=0):
    masks = sample.read_masks(agreement)
    assert (masks.disc != DISC).sum() <= slack and (masks.cup != cup).sum() <= slack


def facts(samples, *names):
    return [tuple(getattr(sample, name) for name in names) for sample in samples]


def write_refuge():
    for image, mask in {
        "REFUGE-Training400/Training400/Glaucoma/g0001": "Annotation-Training400/" * 2
        + "Disc_Cup_Masks/Glaucoma/g0001",
        "REFUGE-Training400/Training400/Non-Glaucoma/n0001": "Annotation-Training400/Disc_Cup_Masks/Non-Glaucoma/n0001",
        "REFUGE-Validation400/REFUGE-Validation400/V0001": "REFUGE-Validation400-GT/Disc_Cup_Masks/V0001",
        "REFUGE1-Test-400/Test400/T0001": "REFUGE-Test-GT/Disc_Cup_Masks/G/T0001",
    }.items():
        save(f"d/{image}.jpg", PICTURE + len(image))
        save(f"d/{mask}.bmp", paint(DISC, CUP))
    save("d/Annotation-Training400/Disc_Cup_Fovea_Illustration/g0001.jpg", PICTURE)


def test_refuge():
    write_refuge()
    dataset = read_dataset("d")
    assert (dataset.name, len(dataset.val), "Orlando" in dataset.terms) == ("REFUGE", 1, True)
    assert facts([*dataset.train, *dataset.test], "diagnosis") == [("glaucoma",), ("normal",), ("glaucoma",)]
    assert_masks(dataset.test[0])
    assert read_dataset("refuge:d").test[0].image == dataset.test[0].image


def test_an_official_validation_part_is_fold_0_and_a_part_without_its_masks_is_told_so():
    write_refuge()
    folds = [FundusDataModule("d", folds=3, fold=fold).samples("val") for fold in range(3)]
    assert [cached.sample.image.name for cached in folds[0]] == ["V0001.jpg"]
    assert sorted(cached.sample.image.stem for fold in folds[1:] for cached in fold) == ["g0001", "n0001"]
    with pytest.raises(ZooError, match=r"have no references, such as T0001\.jpg"):
        FundusDataModule(test_root="d/REFUGE1-Test-400").samples("test")


def test_rim_one_dl():
    names = {"r3_G-1-L_left_half": "glaucoma", "r1_Im001": "normal"}
    for partition, parts in (("by_hospital", ("training", "test")), ("randomly", ("test", "training"))):
        for (name, diagnosis), part in zip(names.items(), parts, strict=True):
            save(f"d/RIM-ONE_DL_images/partitioned_{partition}/{part}_set/{diagnosis}/{name}.png", PICTURE)
            for structure, mask in (("Disc", DISC), ("Cup", CUP)):
                save(f"d/RIM-ONE_DL_reference_segmentations/{diagnosis}/{name}-1-{structure}-T.png", mask)
    dataset = read_dataset("d")
    assert facts([*dataset.train, *dataset.test], "eye", "diagnosis") == [("left", "glaucoma"), (None, "normal")]
    assert_masks(dataset.train[0])
    assert read_dataset("d,partition=random").train[0].image.stem == "r1_Im001"
    for root, message in (
        ("d,partition=ward", "one of hospital, random"),
        ("d,partiton=random", "Did you mean 'partition'"),
    ):
        with pytest.raises(ZooError, match=message):
            read_dataset(root)


def test_papila():
    home = "d/PapilaDB-PAPILA-17f8fa"
    for side, diagnosis in (("OD", 1), ("OS", 2)):
        save(f"{home}/FundusImages/RET002{side}.jpg", PICTURE)
        save(f"{home}/ExpertsSegmentations/ImagesWithContours/Opht_cont_RET002{side}.jpg", PICTURE)
        for expert, radius in ((1, 30), (2, 35)):
            for name, points in (("disc", ring(60)), ("cup", ring(radius, 108))):
                text = "\n".join(f"  {x:e}\t{y:e}" for x, y in points)
                write(f"{home}/ExpertsSegmentations/Contours/RET002{side}_{name}_exp{expert}.txt", text)
        rows = [[None, "Age", "Gender", "Diagnosis"], [None, None, None, None], ["ID"], ["#002", 47, 0, diagnosis]]
        workbook(f"{home}/ClinicalData/patient_data_{side.lower()}.xlsx", rows)
    samples = read_dataset("d").train
    assert facts(samples, "patient", "eye", "diagnosis", "graders") == [
        ("002", "right", "glaucoma", 2),
        ("002", "left", "suspect", 2),
    ]
    assert_masks(samples[0], 2, slack=250)
    assert_masks(samples[0], 1, circle(35, x=108), slack=250)


@pytest.mark.parametrize("kaggle", [False, True])
def test_origa(kaggle):
    for name in ("001", "002"):
        save(f"ORIGA/Images/{name}.jpg", PICTURE)
        if kaggle:
            save(f"ORIGA/Masks/{name}.png", paint(DISC, CUP, 0, 1, 2))
            save(f"ORIGA/Images_Square/{name}.jpg", PICTURE)
        else:
            Path("ORIGA/manual marking").mkdir(exist_ok=True)
            savemat(f"ORIGA/manual marking/{name}.mat", {"mask": paint(DISC, CUP, 0, 1, 2)})
    write("ORIGA/OrigaList.csv", "Eye,Filename,ExpCDR,Set,Glaucoma\nOD,001.jpg,0.7,A,0\nOS,002.jpg,0.6,B,1\n")
    dataset = read_dataset("ORIGA")
    assert facts([*dataset.train, *dataset.test], "eye", "diagnosis") == [("right", "normal"), ("left", "glaucoma")]
    assert_masks(dataset.test[0])


def test_g1020():
    for name in ("image_0", "image_10"):
        save(f"d/Images/{name}.jpg", PICTURE)
    labelme("d/Images/image_0.json", disc=ring(60), cup=ring(30, 108), discLoc=[[0, 0], [199, 199]])
    labelme("d/Images/image_10.json", disc=ring(60))
    write("d/G1020.csv", "imageID,binaryLabels\nimage_0.jpg,1\nimage_10.jpg,0\n")
    with_cup, without = read_dataset("d").train
    assert_masks(with_cup, slack=250)
    assert (with_cup.diagnosis, without.diagnosis, without.read_masks(1).cup) == ("glaucoma", "normal", None)


def test_g1020_skips_and_names_its_annotation_without_a_disc():
    for name in ("image_0", "image_2605"):
        save(f"d/Images/{name}.jpg", PICTURE)
    labelme("d/Images/image_0.json", disc=ring(60))
    labelme("d/Images/image_2605.json", cup=ring(30))
    dataset = read_dataset("g1020:d")
    assert [sample.image.stem for sample in dataset.train] == ["image_0"]
    assert [image.stem for image in dataset.skipped] == ["image_2605"]


def test_contours_outside_a_resized_photograph_are_refused():
    save("d/FundusImages/RET002OD.jpg", PICTURE[::8, ::8])
    for name, radius in (("disc", 60), ("cup", 30)):
        text = "\n".join(f"{x} {y}" for x, y in ring(radius))
        write(f"d/ExpertsSegmentations/Contours/RET002OD_{name}_exp1.txt", text)
    with pytest.raises(ZooError, match=r"RET002OD_disc_exp1\.txt.*25x25"):
        read_dataset("d,grader=1").train[0].read_masks(1)


def test_riga_plus():
    for source, part in (("BinRushed", "train"), ("MESSIDOR_Base1", "test")):
        save(f"d/RIGAPlus/RIGA/{source}/Labeled/image1.tif", PICTURE)
        for grader in range(1, 7):
            mask = paint(DISC, circle(22 + 2 * grader, x=108), 0, 255, 128)
            save(f"d/RIGAPlus/RIGA-mask/{source}/Labeled/image1-{grader}.tif", mask)
        row = f"RIGA/{source}/Labeled/image1.tif,RIGA-mask/{source}/Labeled/image1.tif"
        write(f"d/RIGAPlus/{source}_{part}.csv", f"image,mask\n{row}\n")
    sources = FundusDataModule("d").selection.training_sources
    assert [(s.name, s.agreement, s.graders) for s in sources] == [
        ("RIGA+ BinRushed", 4, 6),
        ("RIGA+ MESSIDOR_Base1", 4, 6),
    ]
    assert_masks(read_dataset(sources[1].root).test[0], 4, circle(28, x=108))
    assert_masks(read_dataset("d,only=binrushed,grader=4").train[0])


def test_chaksu():
    for part, camera in (("Train", "Bosch"), ("Test", "Remidio")):
        save(f"d/{part}/1.0_Original_Fundus_Images/{camera}/Image101.JPG", PICTURE)
        for expert in range(1, 6):
            folder = f"d/{part}/3.0_Doctors_Annotations_Binary_OD_OC/Expert {expert}/{camera}"
            save(f"{folder}/Disc/Image101.tif", DISC)
            save(f"{folder}/Cup/Image101.{'png' if expert == 2 else 'tif'}", circle(24 + 2 * expert, x=108))
            save(f"{folder}/Cup/stray.tif", CUP)
        table = f"d/{part}/6.0_Glaucoma_Decision/Glaucoma_Decision_Comparison_{camera}_majority.csv"
        write(table, "Images,Expert.1,Majority Decision\nImage101.jpg-Image101-1.jpg,NORMAL,GLAUCOMA  SUSPECT\n")
    dataset = read_dataset("d")
    assert facts([*dataset.train, *dataset.test], "graders", "diagnosis") == [(5, "glaucoma")] * 2
    assert_masks(dataset.test[0], 3)
    assert (read_dataset("d,camera=bosch").name, read_dataset("d,camera=bosch").test) == ("Chaksu Bosch", [])
    Path("d/Test/3.0_Doctors_Annotations_Binary_OD_OC/Expert 5/Remidio/Cup/Image101.tif").unlink()
    with pytest.raises(ZooError, match="lacks some of its references"):
        read_dataset("d")


def test_dofe_whole_or_in_part():
    for domain, part, name in ((1, "train", "gdrishtiGS_002"), (2, "test", "S-1-L")):
        save(f"Fundus/Domain{domain}/{part}/ROIs/image/{name}.png", PICTURE)
        save(f"Fundus/Domain{domain}/{part}/ROIs/mask/{name}.png", Image.fromarray(paint(DISC, CUP)).convert("RGB"))
    first, second = Root.parse("Fundus").read()
    assert (first.name, first.train[0].diagnosis, second.test[0].diagnosis) == ("DoFE Domain1", "glaucoma", "suspect")
    assert_masks(read_dataset("Fundus/Domain2/test/ROIs").test[0])


def test_idrid():
    save("d/A. Segmentation/1. Original Images/b. Testing Set/IDRiD_55.jpg", PICTURE)
    mask = "d/A. Segmentation/2. All Segmentation Groundtruths/b. Testing Set/5. Optic Disc/IDRiD_55_OD.tif"
    save(mask, paint(DISC, CUP, (0, 0, 0), (255, 0, 0), (255, 0, 0)))
    for task in ("C. Localization", "B. Disease Grading"):
        save(f"d/{task}/1. Original Images/a. Training Set/IDRiD_001.jpg", PICTURE)
    for name, x in (("a. IDRiD_OD", 150), ("IDRiD_Fovea", 60)):
        table = f"d/C. Localization/2. Groundtruths/x/{name}_Center_Training Set_Markups.csv"
        write(table, f"Image No,X- Coordinate,Y - Coordinate,,\nIDRiD_001,{x},90,,\n,,,,\n")
    masks = read_dataset("d").test[0].read_masks(1)
    assert (masks.disc == DISC).all() and masks.cup is None
    assert facts(read_dataset("d,task=localization").train, "eye", "disc_centre") == [("right", (150, 90))]


def test_acrima_gives_an_auc_without_any_outline(zoo, pack, with_plugin):
    for seed in range(300, 308):
        pixels, masks = draw_eye(seed, 400)
        save(f"d/Images/Im{seed}{'_g' if vertical_cdr(masks) > 0.55 else ''}_ACRIMA.jpg", pixels)
    scores = json.loads(zoo("test", pack, "--data.root", "d", "--json", "--out", "out").out)
    assert (scores["data"], scores["cup_f1"], scores["glaucoma_auc"] > 0.8) == (["ACRIMA"], None, True)
    assert "has a glaucoma AUC of" in zoo("compare", "out").out
    assert "have no references" in zoo("fit", "--model=tiny_net", "--data.root", "d", status=2).err


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}/images", "{}/masks"),
        ("{}/image", "{}/mask"),
        ("images/{}_set", "masks/{}_set"),
        ("images/{}_set", "masks"),
        ("{}", None),
    ],
)
def test_a_users_own_parts_are_kept(image, mask):
    for part in ("training", "val", "test"):
        picture = save(f"d/{image.format(part)}/{part}_eye.png", PICTURE)
        if mask:
            save(f"d/{mask.format(part)}/{part}_eye.png", paint(DISC, CUP))
        else:
            labelme(picture.with_suffix(".json"), **{"Optic Disc": ring(60), "cup": ring(30, 108)})
    dataset = read_dataset("d")
    stems = [[sample.image.stem for sample in part] for part in (dataset.train, dataset.val, dataset.test)]
    assert (dataset.name, stems) == (None, [["training_eye"], ["val_eye"], ["test_eye"]])
    assert_masks(dataset.test[0], slack=250)


def test_a_folder_with_several_data_sets_is_not_guessed_at():
    write_refuge()
    save("d/ACRIMA/Im001_ACRIMA.jpg", PICTURE)
    with pytest.raises(ZooError, match="several data sets: acrima, refuge"):
        read_dataset("d")


def test_a_plugins_reader_recognises_its_folder_and_takes_options(monkeypatch):
    monkeypatch.setattr(DATASETS, "_registered", {})

    @package.register_dataset("ward")
    @package.recognised_by(r"ward\.txt")
    def ward(root, floor="1"):
        return package.Dataset(f"floor {floor}", [])

    write("a,b=c/ward.txt", "")
    assert [read_dataset(root).name for root in ("a,b=c", "a,b=c,floor=3")] == ["floor 1", "floor 3"]


def test_the_real_samples(real_data):
    samples = real_data / "layout-samples"
    assert vertical_cdr(read_dataset(samples / "ORIGA").train[0].read_masks(1)) == pytest.approx(0.7097, abs=0.005)
    assert [sample.read_masks(1).cup is None for sample in read_dataset(samples / "G1020").train] == [False, True]
    domains = Root.parse(str(samples / "Fundus")).read()
    assert [0.2 < vertical_cdr(domain.test[0].read_masks(1)) < 0.95 for domain in domains] == [True] * 3
    drishti = read_dataset(real_data / "Drishti-GS1_files")
    diagnoses = [sample.diagnosis for sample in (*drishti.train, *drishti.test)]
    assert (diagnoses.count("glaucoma"), diagnoses.count("normal")) == (70, 31)


@pytest.mark.parametrize(
    ("root", "counts"),
    [
        ("PAPILA", (488, 0, 0)),
        ("PAPILA,test=papila_test", (358, 0, 130)),
        ("ORIGA", (325, 0, 325)),
        ("G1020,test=g1020_test", (736, 0, 283)),
        ("RIM-ONE_DL", (311, 0, 174)),
        ("RIM-ONE_DL,partition=random", (339, 0, 146)),
        ("REFUGE", (0, 400, 400)),
        ("IDRiD", (54, 0, 27)),
        ("IDRiD,task=localization", (413, 0, 103)),
        ("ACRIMA", (705, 0, 0)),
    ],
)
def test_the_real_downloads(root, counts):
    if not (folder := os.environ.get("ZOO_TEST_DOWNLOADS")):
        pytest.skip("needs the larger data sets: set ZOO_TEST_DOWNLOADS, as docs/development.md describes")
    dataset = read_dataset(f"{folder}/{root}")
    assert (len(dataset.train), len(dataset.val), len(dataset.test)) == counts
