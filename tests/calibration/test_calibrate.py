"""`zoo calibrate`, with the shipped pack on demo eyes whose reference cups are smaller than the default profile's."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import zoo as package
from tests.support import ROOT, imported_by, read_csv, save
from zoo.calibration.validation import compute_margin, fit_out_of_fold
from zoo.cli import main
from zoo.datasets.drawn import draw_eye
from zoo.imaging.metadata import Metadata
from zoo.prediction.measurements import COLUMNS, measure
from zoo.references.polygons import outlines_of
from zoo.results.decisions import Decision, Decisions
from zoo.results.folder import ResultsFolder
from zoo.scoring.scores import vertical_cdr

WEIGHTS = ROOT / "weights/onh_net"
EYE_COUNT = 16  # two for each patient
REFERENCE_INDICES = range(0, 12, 2)  # one eye each of the first six patients


def read_masks(path):
    values = np.asarray(Image.open(path))
    return package.Masks(values < 255, values == 0)


@pytest.fixture(scope="module")
def template(shared):
    def build(directory):
        for index in range(EYE_COUNT):
            save(directory / f"images/eye{index:02}.png", draw_eye(400 + index, 640)[0])
        table = "".join(f"eye{index:02},P{index // 2}\n" for index in range(EYE_COUNT))
        (directory / "table.csv").write_text(f"image,patient\n{table}")
        flags = ["--weights", WEIGHTS, "--metadata", directory / "table.csv", "--out", directory / "study"]
        assert main(list(map(str, ["predict", directory / "images", *flags]))) == 0
        for index, path in enumerate(sorted((directory / "study/masks").glob("*.png"))):
            masks = read_masks(path)
            distances = cv2.distanceTransform(masks.cup.view(np.uint8), cv2.DIST_L2, 5)
            reference = package.Masks(masks.disc, distances > 0.2 * distances.max())
            for name in ["all_masks"] + ["masks"] * (index in REFERENCE_INDICES):
                save(directory / name / path.name, reference.to_grey())
        cdrs = [f"{path.stem},{vertical_cdr(read_masks(path)):.2f}\n" for path in (directory / "masks").iterdir()]
        (directory / "cdrs.csv").write_text("image,VCDR\n" + "".join(cdrs))

    return shared("calibration", build)


@pytest.fixture
def study(template):
    return Path(shutil.copytree(template / "study", "study"))


def read_rows(results="study"):
    return {Path(row["image"]).stem: row for row in read_csv(f"{results}/measurements.csv")}


def read_outputs(results="study"):
    paths = [*Path(results).glob("*.csv"), *Path(results).glob("*masks/*.png")]
    return {path.relative_to(results): path.read_bytes() for path in paths}


def compute_error(template, stems):
    rows = read_rows()
    cdrs = [(rows[stem]["vertical_cdr"], read_masks(template / f"all_masks/{stem}.png")) for stem in stems]
    return np.mean([abs(float(predicted) - vertical_cdr(masks)) for predicted, masks in cdrs])


def add_review(stem, verdict, masks):
    entry = ResultsFolder(Path("study")).entries[stem]
    outlines = outlines_of(masks) if masks else None
    Decisions(Path("study")).add(Decision(entry=entry.id, grader="Ana", verdict=verdict, outlines=outlines))


@pytest.mark.parametrize("reference", ["masks", "cdrs.csv"])
def test_calibration_lowers_the_error_on_other_patients_and_can_be_undone(zoo, template, study, reference):
    other_stems, outputs = [f"eye{index}" for index in range(12, EYE_COUNT)], read_outputs()
    error_before = compute_error(template, other_stems)
    profile = json.loads(zoo("calibrate", study, template / reference, "--json").out)
    assert profile["fit"]["cdr_error"][1] < profile["fit"]["cdr_error"][0] / 2
    assert compute_error(template, other_stems) < error_before / 2
    for row in read_rows().values():
        measures = measure(read_masks(study / row["mask"]), Metadata())
        assert float(row["vertical_cdr"]) == pytest.approx(measures["vertical_cdr"], abs=1e-6)
        assert float(row["vertical_cdr_high"]) - measures["vertical_cdr"] == pytest.approx(profile["margin"], abs=1e-5)
        assert row["profile"] == profile["name"]
    assert read_outputs()[Path("patients.csv")] != outputs[Path("patients.csv")]
    zoo("calibrate", study, "--undo")
    assert read_outputs() == outputs and not (study / "profile.json").exists()
    zoo("calibrate", study, "--undo", status=2)


def test_the_profile_file_reproduces_the_results_and_holds_no_patient_data(zoo, template, study):
    zoo("calibrate", study, template / "masks")
    text = (study / "profile.json").read_text()
    hashes = [entry.image_hash for entry in ResultsFolder(study).entries.values()]
    assert len(text) < 1500 and not any(private in text for private in ["eye0", "P1", *hashes])
    zoo("predict", template / "images", "--weights", WEIGHTS, "--profile", study / "profile.json", "--out=next")
    for stem, row in read_rows("next").items():
        assert [row[key] for key in (*COLUMNS, "profile")] == [read_rows()[stem][key] for key in (*COLUMNS, "profile")]
    result = package.load(WEIGHTS, profile=study / "profile.json").predict(template / "images/eye00.png")
    assert np.array_equal(result.cup, read_masks(study / "masks/eye00.png").cup)


def test_a_profile_is_never_scored_on_the_patients_it_was_fitted_to(zoo, template, study):
    zoo("calibrate", study, template / "masks")
    zoo("predict", template / "images", "--weights", WEIGHTS, "--profile", study / "profile.json", "--out=next")
    for results in (study, "next"):
        summary = json.loads(zoo("agree", results, template / "all_masks", "--json").out)
        assert (summary["vertical_cdr"]["n"], summary["used_for_calibration"]) == (4, 12)
    methods = (study / "agreement/methods.md").read_text()
    assert all(text in methods for text in (summary["profiles"][0], "6 patients", "cross-validation", "12 photographs"))
    assert "fitted" in zoo("agree", study, template / "cdrs.csv", status=2).err
    shutil.copytree(template / "images", "clinic/images")
    shutil.copytree(template / "all_masks", "clinic/masks")
    scores = json.loads(zoo("test", WEIGHTS, "--data.root=clinic", "--profile", study / "profile.json", "--json").out)
    assert scores["images"] == 4


def test_a_reviewers_outlines_calibrate_only_unreviewed_eyes(zoo, template, study):
    for path in (template / "masks").iterdir():
        add_review(path.stem, "corrected", read_masks(path))
    add_review("eye15", "accepted", read_masks(study / "masks/eye15.png"))
    zoo("review", study, "--update")
    before = read_rows()
    zoo("calibrate", study, "ana")
    changed = {stem for stem, row in read_rows().items() if row != before[stem]}
    assert changed == {stem for stem, row in before.items() if not row["review"]} and len(changed) == 9
    add_review("eye15", None, None)
    zoo("review", study, "--update")
    assert read_rows()["eye15"]["profile"] == read_rows()["eye14"]["profile"] != "default"


def test_the_default_is_kept_without_a_gain(zoo, study):
    shutil.copytree(study / "model_masks", "same")
    before = read_rows()
    assert json.loads(zoo("calibrate", study, "same", "--json").out)["weights"] is None
    for stem, row in read_rows().items():
        assert (row["profile"], row["vertical_cdr"]) == ("default", before[stem]["vertical_cdr"])
        assert float(row["vertical_cdr_high"]) < float(before[stem]["vertical_cdr_high"])


def test_later_photographs_get_the_active_profile_and_the_recorded_weights(zoo, template, study):
    zoo("calibrate", study, template / "cdrs.csv")
    zoo("predict", save("new.png", draw_eye(450)[0]), "--out", study)
    assert len({(row["profile"], row["weights_id"]) for row in read_rows().values()}) == 1
    zoo("predict", "new.png", "--profile", "ORIGA", "--out", study)
    assert {row["profile"] for row in read_rows().values()} == {"origa"}


def test_an_interrupted_calibration_is_completed_by_the_next_command(zoo, template, study, monkeypatch):
    zoo("calibrate", shutil.copytree(study, "complete"), template / "cdrs.csv")
    add, calls = ResultsFolder.add, []

    def interrupt(*arguments):
        if len(calls) == 5:
            raise KeyboardInterrupt
        calls.append(add(*arguments))

    with monkeypatch.context() as patch:
        patch.setattr(ResultsFolder, "add", interrupt)
        zoo("calibrate", study, template / "cdrs.csv", status=130)
    zoo("review", study, "--update")
    assert read_outputs() == read_outputs("complete")


def test_calibration_needs_neither_torch_nor_the_photographs_nor_the_weights(zoo, template):
    shutil.copytree(template / "images", "images")
    zoo("predict", "images", "--weights", shutil.copytree(WEIGHTS, "pack"), "--out=study")
    shutil.rmtree("images")
    shutil.rmtree("pack")
    assert not imported_by("calibrate", "study", template / "masks") & {"torch", "scipy", "lightning"}
    assert read_rows()["eye15"]["profile"].startswith("fitted-6-")


def test_unusable_references_are_refused_and_change_nothing(zoo, template, study):
    outputs = read_outputs()
    Path("four.csv").write_text("".join((template / "cdrs.csv").read_text().splitlines(keepends=True)[:5]))
    assert "at least 5" in zoo("calibrate", study, "four.csv", status=2).err
    for path in (template / "masks").iterdir():
        save(f"shifted/{path.name}", np.roll(np.asarray(Image.open(path)), 70, axis=0))
    assert "disc is not where" in zoo("calibrate", study, "shifted", status=2).err
    assert "nobody" in zoo("calibrate", study, "nobody", status=2).err
    assert read_outputs() == outputs


def test_profiles_of_other_weights_and_damaged_files_are_refused(zoo, template, study, pack):
    zoo("calibrate", study, template / "cdrs.csv")
    with pytest.raises(package.ZooError, match="other weights"):
        package.load(pack, profile=study / "profile.json")
    profile = json.loads((study / "profile.json").read_text())
    for content in (json.dumps(profile | {"weights": [[1.0]]}), json.dumps(profile | {"margin": -1}), "{", "[]"):
        Path("damaged.json").write_text(content)
        with pytest.raises(package.ZooError, match="damaged"):
            package.load(WEIGHTS, profile="damaged.json")
    zoo("predict", template / "images/eye00.png", "--weights", pack, "--out=plain")
    assert "no style maps" in zoo("calibrate", "plain", template / "masks", status=2).err


def test_out_of_fold_weights_exclude_the_whole_patient():
    patients = [f"P{index // 3}" for index in range(45)]
    fitter = type("Recorder", (), {"fit_weights": lambda self, indices: indices})()
    for patient, indices in zip(patients, fit_out_of_fold(fitter, patients), strict=True):
        assert patient not in {patients[index] for index in indices} and len(indices) >= 39


@pytest.mark.parametrize("count", [5, 20])
def test_the_margin_reaches_its_coverage_within_the_stated_interval(count):
    errors = np.random.default_rng(1).random((2000, count))  # A margin of m then covers the fraction m.
    _, (low, high) = compute_margin(errors[0], count)
    coverages = np.array([compute_margin(sample, count)[0] for sample in errors[:200]])
    assert 0.78 < coverages.mean() < 0.86 and 0.9 < np.mean((low <= coverages) & (coverages <= high)) < 1
