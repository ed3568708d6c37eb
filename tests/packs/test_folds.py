from pathlib import Path

import numpy as np
import pytest

import zoo as package
from zoo.core.provenance import Provenance
from zoo.datasets.generated import write_eyes
from zoo.export.calibration import HeldOut, calibrate
from zoo.prediction.uncertainty import cdr_range
from zoo.scoring.scores import ImageScores


def folds(noise, seed, typical=0.05, images=200):
    """Graders differ the more, the harder a picture is."""
    random = np.random.default_rng(seed)

    def row(cdr, hardness):
        opinions = " ".join(map(str, random.normal(cdr, noise * hardness, 4)))
        return ImageScores(vertical_cdr=cdr, vertical_cdr_bias=0.0, expert_cdrs=opinions, unsureness=typical * hardness)

    def rows():
        return list(map(row, random.uniform(0.3, 0.7, images), random.uniform(0.5, 1.5, images), strict=True))

    return [HeldOut(f"{seed}.{fold}", rows(), typical) for fold in range(5)]


@pytest.mark.parametrize("noise", [0.01, 0.08])
def test_the_margin_is_set_to_hold_four_opinions_in_five(noise):
    calibration = calibrate(0.05, folds(noise, seed=0))
    assert calibration.margin == pytest.approx(1.2816 * noise, abs=0.06 * noise)
    assert np.mean([own.held for own in calibration.coverage.values()]) == pytest.approx(0.8, abs=0.02)


def test_coverage_is_measured_on_folds_that_did_not_set_the_margin():
    calm, wild = folds(0.01, seed=0)[0], folds(0.1, seed=1)[0]
    assert calibrate(0.05, [calm, wild]).coverage[wild.name].held < 0.2


def test_surer_weights_are_flagged_sooner_whatever_their_folds_were():
    for typical in (0.05, 0.2):
        assert calibrate(0.02, folds(0.05, 0, typical)).unsure_above == pytest.approx(0.02 * 1.4, rel=0.02)


def test_there_is_no_range_without_references_or_after_more_training():
    assert calibrate(0.05, [HeldOut("", [ImageScores(vertical_cdr=0.5, unsureness=0.05)], 0.05)] * 5).margin is None
    assert Provenance(levels=[3]).after(Provenance(levels=[1, 2, 3, 4], cdr_margin=0.01)).cdr_margin is None


def test_a_range_holds_its_cdr_and_stays_a_ratio():
    assert cdr_range(0.5, (0.49, 0.52), -0.05) == (0.5, 0.5)
    assert cdr_range(0.95, (0.02, 0.99), 0.05) == (0, 1)


def test_folds_must_be_distinct_folds_of_one_setting(zoo, trained_run, eyes, with_plugin):
    for out, flag in (("a", "--data.fold=0"), ("b", "--data.fold=1")):
        zoo(
            "fit",
            "--model=tiny_net",
            "--data.root",
            eyes,
            flag,
            "--trainer.max_epochs=1",
            "--wandb.mode=disabled",
            "--out",
            out,
        )
    for runs in (["a"], ["a", "a"], [trained_run, "b"]):
        assert "each with another --data.fold" in zoo("pack", trained_run, "--folds", *runs, status=2).err
    zoo("pack", trained_run, "--folds", "a", "b", "--out", "pack")
    assert "Out of fold: " in Path("pack/zoo_weights_tiny_net/README.md").read_text()
    result = package.load("pack").predict(eyes / "images/eye_100.png")
    assert result.vertical_cdr_range[0] < result.vertical_cdr < result.vertical_cdr_range[1]


@pytest.mark.parametrize(
    ("flag", "message"), [("--model.width=8", "has model.width 8"), ("--data.root", "other photographs")]
)
def test_folds_with_other_settings_or_data_do_not_speak_for_the_weights(zoo, fit, trained_run, flag, message):
    flags = [flag, write_eyes(Path("others"), range(120, 126), 400)] if flag == "--data.root" else [flag]
    for fold in "01":
        fit(*flags, "--data.fold", fold, "--trainer.max_epochs=1", "--out", fold)
    assert message in zoo("pack", trained_run, "--folds", "0", "1", status=2).err


def test_folds_speak_for_weights_with_unlabelled_photographs_only_if_they_had_some_too(zoo, fit, trained_run, eyes):
    # Each fold holds back the copies of its own validation images.
    flags = ["--data.unlabelled", eyes / "images", write_eyes(Path("more"), [220, 221], 400), "--trainer.max_epochs=1"]
    for fold in "01":
        fit(*flags, "--data.fold", fold, "--out", fold)
    zoo("pack", "0", "--folds", "0", "1", "--out", "pack")
    assert package.load("pack").pack.manifest.calibration.margin
    zoo("pack", "pack", "--folds", "0", "1", "--out", "again")
    fit(*flags[:2], write_eyes(Path("other"), range(230, 238), 400), flags[-1], "--out", "elsewhere")
    assert "other photographs" in zoo("pack", "elsewhere", "--folds", "0", "1", status=2).err
    assert "same settings" in zoo("pack", trained_run, "--folds", "0", "1", status=2).err
