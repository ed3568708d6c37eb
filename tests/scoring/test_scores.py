import json
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage, stats

from tests.support import circle, paint, read_csv, read_dataset, save
from zoo.imaging.masks import Masks
from zoo.imaging.metadata import Metadata
from zoo.prediction.measurements import COLUMNS, measure
from zoo.references.folder import MaskFolder
from zoo.scoring.graders import judge_panel
from zoo.scoring.scores import KEYS, ImageScores, score
from zoo.scoring.summary import summarise

HALF_A_PIXEL = 0.71  # on the diagonal
NONE = circle(-1)
EYE = Masks(circle(60), circle(30))


def test_concentric_circles():
    scores = score(Masks(circle(80), circle(20)), EYE)
    assert scores["disc_f1"] == pytest.approx(2 * 60**2 / (60**2 + 80**2), abs=0.003)
    assert scores["cup_oe"] == pytest.approx(1 - (20 / 30) ** 2, abs=0.003)
    assert (scores["disc_ble"], scores["cup_ble"]) == pytest.approx((20, 10), abs=HALF_A_PIXEL)
    assert scores["vertical_cdr_error"] == pytest.approx(61 / 121 - 41 / 161)


def test_shifted_circles():
    radius, shift = 60, 12
    scores = score(Masks(circle(radius, x=100 + shift), EYE.cup), EYE)
    lens = 2 * radius**2 * np.arccos(shift / (2 * radius)) - shift / 2 * np.sqrt(4 * radius**2 - shift**2)
    angles = np.radians(np.arange(0, 360, 15))
    reach = shift * np.cos(angles) + np.sqrt(radius**2 - (shift * np.sin(angles)) ** 2)
    assert scores["disc_f1"] == pytest.approx(lens / (np.pi * radius**2), abs=0.003)
    assert scores["disc_ble"] == pytest.approx(np.abs(reach - radius).mean(), abs=HALF_A_PIXEL)


def test_cup_rays_start_at_the_centre_of_the_reference_disc():
    # Only the three rays within 20 degrees of the right meet this cup.
    scores = score(Masks(EYE.disc, NONE), Masks(EYE.disc, circle(14, x=140)))
    assert scores["cup_ble"] == pytest.approx((54 + 2 * 48) / 24, abs=0.1)


def test_an_empty_prediction_fails_and_two_empty_cups_agree():
    scores = score(Masks(NONE, NONE), EYE)
    assert [scores.pop("disc_ble"), scores.pop("cup_ble")] == pytest.approx([60, 30], abs=HALF_A_PIXEL)
    distances = [scores.pop(f"{name}_{kind}") for name in ("disc", "cup") for kind in ("assd", "hd95")]
    assert distances == pytest.approx([60, 60, 30, 30], abs=HALF_A_PIXEL)
    assert scores == {"disc_f1": 0, "cup_f1": 0, "disc_oe": 1, "cup_oe": 1, "vertical_cdr_error": 61 / 121}
    without_cup = Masks(EYE.disc, NONE)
    assert [score(without_cup, without_cup)[key] for key in KEYS] == [1, 1] + [0] * 10


def test_a_reference_without_a_disc_is_never_a_perfect_score():
    assert score(Masks(NONE, NONE), Masks(NONE, NONE)) == {}
    false_positive = score(Masks(EYE.disc, NONE), Masks(NONE, NONE))
    assert false_positive["disc_f1"] == 0 and not {"cup_f1", "vertical_cdr_error"} & false_positive.keys()


def test_what_one_side_lacks_has_no_score():
    assert set(score(EYE, Masks(EYE.disc))) == {key for key in KEYS if key.startswith("disc")}
    assert set(score(Masks(None, EYE.cup), EYE)) == {key for key in KEYS if key.startswith("cup")}


def test_the_metric_keeps_every_row_of_a_long_set():
    from zoo.training.metrics import OutlineScores

    metric, reference = OutlineScores(), Masks(circle(80), circle(40))
    for index in range(70):
        metric.update(Masks(circle(80), circle(5 + index)), reference, index)
    cdrs = [row["vertical_cdr"] for row in metric.rows()]
    assert cdrs == pytest.approx([(11 + 2 * index) / 161 for index in range(70)])


def test_the_interval_is_that_of_the_mean():
    values = np.random.default_rng(0).normal(0.9, 0.05, 100)
    spread = summarise([ImageScores(cup_f1=value) for value in values]).spread["cup_f1"]
    assert np.diff(spread.interval)[0] == pytest.approx(2 * 1.96 * spread.std / 10, rel=0.1)


def test_clinical_measures_of_a_known_disc():
    masks = Masks(circle(60), circle(30, x=110, y=80))
    right = measure(masks, Metadata(eye="right", pixel_mm=(0.01, 0.02)))
    assert set(right) == set(COLUMNS) - {"vertical_cdr_low", "vertical_cdr_high"}
    assert (right["vertical_cdr"], right["area_cdr"]) == pytest.approx((61 / 121, 0.25), abs=0.002)
    assert (right["cup_centre_x_px"], right["cup_centre_y_px"]) == pytest.approx((110, 80))
    rims = [right[f"rim_{side}_px"] for side in ("superior", "inferior", "nasal", "temporal")]
    assert rims == pytest.approx([11.7, 51.7, 27.6, 47.6], abs=1)
    assert right["min_rim_to_disc_ratio"] == pytest.approx((30 - np.hypot(10, 20)) / 120, abs=2 * HALF_A_PIXEL / 120)
    assert (right["disc_height_mm"], right["disc_width_mm"]) == pytest.approx((1.21, 2.42))
    even = measure(EYE, Metadata(eye="left", pixel_mm=(0.01, 0.01)))
    assert [even[f"rim_nasal_mean_{unit}"] for unit in ("px", "mm", "share")] == pytest.approx(
        [30, 0.3, 0.25], rel=0.01
    )
    assert right["rim_superior_mean_px"] < right["rim_nasal_mean_px"] < right["rim_temporal_mean_px"]
    assert measure(masks, Metadata(eye="left"))["rim_nasal_px"] == right["rim_temporal_px"]
    assert not [key for key in measure(masks, Metadata()) if "mm" in key or "nasal" in key]


def test_score_command_averages_over_images_and_counts_a_missing_one(zoo):
    for name, radius in (("a.1", 90), ("a.2", 10)):
        save(f"references/{name}.png", paint(circle(radius), circle(radius / 2)))
    save("predicted/A.1.bmp", paint(circle(90), circle(45), 0, 1, 2))
    result = zoo("score", "predicted", "references", "--json", "--csv", "rows.csv")
    summary = json.loads(result.out)
    assert (summary["disc_f1"], summary["cup_oe"], summary["images"], summary["failures"]) == (0.5, 0.5, 2, 1)
    assert "a.2" in result.err
    assert [row["failed"] for row in read_csv("rows.csv")] == ["False", "True"]
    assert [(float(row["vertical_cdr"]) > 0, float(row["reference_cdr"]) > 0) for row in read_csv("rows.csv")] == [
        (True, True),
        (False, True),
    ]
    assert (summary["vertical_cdr_bias"], summary["spread"]["vertical_cdr_bias"]["images"]) == (0, 1)


def test_score_command_refuses_other_sizes_and_levels(zoo, tmp_path):
    save("references/a.png", paint(EYE.disc, EYE.cup))
    save("predicted/a.png", paint(EYE.disc, EYE.cup)[:190])
    assert "a.png is 200x190" in zoo("score", "predicted", "references", status=2).err
    (tmp_path / "references/masks.yaml").write_text("agreement: 4")
    (tmp_path / "predicted/masks.yaml").write_text("agreement: 3")
    assert "declares agreement 3" in zoo("score", "predicted", "references", status=2).err


def test_posal_gets_the_figures_of_an_independent_scorer(zoo, real_data):
    folders = real_data / "posal-predictions", real_data / "drishti-test-unanimous" / "masks"
    summary = json.loads(zoo("score", *folders, "--json").out)
    assert [round(summary[key], 4) for key in ("disc_f1", "cup_f1")] == [0.9653, 0.8582]
    assert [round(summary[key], 1) for key in ("disc_ble", "cup_ble")] == [6.3, 15.2]
    assert round(summary["vertical_cdr_error"], 3) == 0.082


def test_posal_gets_the_surface_distances_of_an_independent_scorer(real_data):
    predictions = MaskFolder(real_data / "posal-predictions", predicted=True)
    samples = read_dataset(real_data / "Drishti-GS1_files").test
    rows = [score(predictions.read_with_faults(s.image.stem.lower())[0], s.read_masks(3)) for s in samples]
    means = {key: np.mean([row[key] for row in rows]) for key in rows[0]}
    assert [round(means[key], 4) for key in ("disc_f1", "cup_f1")] == [0.9663, 0.8380]
    assert [round(means[key], 1) for key in ("cup_assd", "cup_hd95")] == [19.0, 35.5]


def test_surface_distances_equal_scipys():
    guess, truth = circle(50, x=40) | circle(20, x=95, y=80), circle(45, x=60, y=110)  # The first runs off the frame.
    edges = [mask & ~ndimage.binary_erosion(mask) for mask in (guess, truth)]
    there, back = (ndimage.distance_transform_edt(~to)[start] for start, to in (edges, edges[::-1]))
    scores = score(Masks(guess), Masks(truth))
    assert scores["disc_assd"] == pytest.approx(np.concatenate([there, back]).mean(), abs=1e-4)
    assert scores["disc_hd95"] == pytest.approx(max(np.percentile(there, 95), np.percentile(back, 95)), abs=1e-4)


def test_the_auc_is_mann_and_whitneys_and_leaves_suspects_out():
    random = np.random.default_rng(0)
    cdrs = {name: random.normal(mean, 0.15, 40).round(1) for name, mean in (("glaucoma", 0.6), ("normal", 0.45))}
    rows = [ImageScores(vertical_cdr=cdr, diagnosis=name) for name, own in cdrs.items() for cdr in own]
    summary = summarise([*rows, ImageScores(vertical_cdr=0.0, diagnosis="suspect")])
    assert summary.glaucoma_auc == pytest.approx(stats.mannwhitneyu(*cdrs.values()).statistic / 40**2)
    assert np.diff(summary.spread["glaucoma_auc"].interval)[0] == pytest.approx(0.21, abs=0.05)
    assert summarise(rows[:40]).glaucoma_auc is None


def test_with_two_alike_eyes_a_patient_one_null_comparison_in_twenty_is_called():
    random, called = np.random.default_rng(0), {True: 0, False: 0}
    for _ in range(200):
        gains = random.normal(size=(40, 1)) + random.normal(0, 0.3, (40, 2))
        for known in called:
            rows = [
                ImageScores(cup_f1=gain, group=f"p{n}" if known else "") for n, own in enumerate(gains) for gain in own
            ]
            low, high = summarise(rows, to_decide=True).spread["cup_f1"].interval
            called[known] += not low <= 0 <= high
    assert called[True] <= 16 < 24 <= called[False]


def test_each_data_set_weighs_the_same_and_the_order_of_rows_changes_nothing():
    rows = [ImageScores(cup_f1=0.9 - n / 1000, data="large", reference_hash=f"a{n}") for n in range(101)]
    rows += [ImageScores(cup_f1=value, data="small", reference_hash=f"b{value}") for value in (0.4, 0.5)]
    summary = summarise(rows)
    assert (summary.cup_f1, summary.by_data["small"].cup_f1) == pytest.approx((0.65, 0.45))
    assert summarise(rows[::-1]) == summary


def test_one_grader_against_the_others():
    radii = (20, 30, 32, 40)
    panel = judge_panel([Masks(circle(60), circle(radius)) for radius in radii], (), are_graders=True)
    # The majority of three concentric circles is the middle one.
    assert panel.scores["cup_ble"] == pytest.approx(np.mean([12, 2, 2, 10]), abs=0.3)
    assert panel.scores["vertical_cdr_error"] == pytest.approx(np.mean([14, 2 / 3, 2, 38 / 3]) * 2 / 121)
    assert (panel.scores["disc_f1"], len(panel.cdrs)) == (1, 4)


def test_another_patients_eye_of_the_same_name_is_not_paired(zoo):
    for folder in ("references/patient_A", "references/patient_C", "predictions/patient_B"):
        save(f"{folder}/OD.png", paint(EYE.disc, EYE.cup))
    assert "No file in predictions" in zoo("score", "predictions", "references", status=2).err
    save("predictions/patient_C/OD.png", paint(EYE.disc, EYE.cup))
    summary = json.loads(zoo("score", "predictions", "references", "--json").out)
    assert (summary["missing_predictions"], summary["missing_references"]) == (["patient_a/od"], ["patient_b/od"])


def test_a_poor_prediction_is_scored_but_a_misread_folder_is_refused(zoo):
    scattered = paint(circle(30, x=60) | circle(30, x=140), circle(10, x=60))
    for name in "abc":
        save(f"references/{name}.png", paint(EYE.disc, EYE.cup))
        save(f"predictions/{name}.png", scattered if name == "a" else paint(EYE.disc, EYE.cup))
    assert "several parts or far from round: a." in zoo("score", "predictions", "references").err
    save("predictions/b.png", scattered)
    assert "a.png: the disc is in 2 separate parts" in zoo("score", "predictions", "references", status=2).err
    save("predictions/b.png", paint(EYE.disc, EYE.cup, 0, 255, 0))
    save("predictions/a.png", paint(EYE.disc, EYE.cup))
    assert "b.png: the disc is a ring" in zoo("score", "predictions", "references", status=2).err
    Path("predictions/masks.yaml").write_text("check: false")
    assert json.loads(zoo("score", "predictions", "references", "--json").out)["disc_f1"] < 1
