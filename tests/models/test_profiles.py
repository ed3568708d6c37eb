"""Style maps and grader profiles in training, scoring, distillation and export."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from torch import nn

import zoo as package
from tests.support import SMALL, read_csv, save, small_flags
from zoo.cli import main
from zoo.core.profiles import Profile
from zoo.core.registry import MODELS
from zoo.datasets.drawn import draw_eye
from zoo.models.factory import build, read_trained
from zoo.prediction.pipeline import compute_level_maps
from zoo.testing import check_model

QUIET = ["--wandb.mode=disabled", "--trainer.check_val_every_n_epoch=null", "--data.crops=reference"]
IMAGE = draw_eye(200)[0]


class StyleNet(package.ZooModel):
    def __init__(self, style_maps: int = 2, size: int = 64, lr: float = 1e-2):
        layers = []
        for in_channels, stride, dilation in ((3, 2, 1), (16, 1, 2), (16, 1, 4), (16, 1, 1)):
            layers += [nn.Conv2d(in_channels, 16, 3, stride, dilation, dilation), nn.BatchNorm2d(16), nn.ReLU()]
        network = nn.Sequential(*layers, nn.Conv2d(16, 2 * (1 + style_maps), 1))
        super().__init__(network, package.Contract(size=size, style_maps=style_maps), lr=lr)


@pytest.fixture(scope="module", autouse=True)
def register_style_net():
    package.register_model("style_net")(StyleNet)
    yield
    del MODELS._registered["style_net"]


@pytest.fixture(scope="module")
def two_graders(shared, eyes):
    """A run on two sources with the same eyes: `wide` has their cups, and `narrow` eroded ones."""

    def train(directory):
        shutil.copytree(eyes, directory / "narrow")
        for path in (directory / "narrow/masks").iterdir():
            mask = np.array(Image.open(path))
            cup = mask == 0
            distances = cv2.distanceTransform(cup.view(np.uint8), cv2.DIST_L2, 5)
            mask[cup & (distances < 0.35 * distances.max())] = 128
            save(path, mask)
        roots = [f"{eyes},name=wide", f"{directory / 'narrow'},name=narrow"]
        flags = ["--model=style_net", "--data.root", *roots, "--trainer.max_epochs=60", "--weight_averaging=0.9"]
        assert main(["fit", *flags, *QUIET, "--out", str(directory / "run")]) == 0

    return shared("two_graders", train)


def measure_cdrs(weights, **options):
    predictor = package.load(weights, **options)
    return [predictor.predict(IMAGE, profile=name).vertical_cdr for name in ("narrow", "default", "wide")]


def test_a_plugin_with_style_maps_passes_the_model_check():
    check_model("style_net")


def test_each_grader_gets_a_profile_and_the_default_lies_between(two_graders):
    narrow, default, wide = measure_cdrs(two_graders / "run")
    assert narrow + 0.02 < default < wide - 0.02


def test_the_best_checkpoint_stores_the_averaged_profiles(two_graders):
    stored = torch.load(two_graders / "run/checkpoints/best.ckpt", weights_only=True)
    model = read_trained(two_graders / "run").build()
    model.load_state_dict(stored["state_dict"])
    assert np.allclose(model.get_profile_set().weights["wide"], stored["zoo"]["profiles"]["weights"]["wide"], atol=1e-6)


def test_scores_name_their_profile_and_are_compared_apart(zoo, two_graders):
    run = shutil.copytree(two_graders / "run", "run")
    default = json.loads(Path("run/metrics.json").read_text())["val"]
    own = json.loads(zoo("test", run, "--split=val", "--profile=own", "--json").out)
    assert [scored["profile"] for scored in default["sets"]] == ["default", "default"]
    assert [scored["profile"] for scored in own["sets"]] == ["narrow", "wide"]
    assert {row["profile"] for row in read_csv("run/val2_per_image.csv")} == {"narrow", "wide"}
    assert own["vertical_cdr_error"] < default["vertical_cdr_error"]
    assert "narrow" in zoo("test", run, "--split=val", "--profile=narow", status=2).err


def test_an_ensemble_of_copies_gives_one_members_outlines(two_graders):
    copy = shutil.copytree(two_graders / "run", "copy")
    assert measure_cdrs([two_graders / "run", copy]) == pytest.approx(measure_cdrs(copy), abs=0.011)


def test_a_student_inherits_profiles_and_provenance(zoo, two_graders, eyes):
    flags = ["--model=style_net", "--model.style_maps=1", "--model.size=32", "--data.root", f"{eyes},name=other"]
    zoo("fit", *flags, "--teacher", two_graders / "run", "--trainer.max_epochs=90", *QUIET, "--out=student")
    narrow, default, wide = measure_cdrs("student")
    assert narrow + 0.02 < default < wide - 0.02
    assert set(read_trained("student").description.provenance.sources) == {"wide", "narrow", "other"}


@pytest.mark.parametrize("model", ["gl_net", "onh_net", "patch_cnn"])
def test_any_model_can_be_a_student_and_resume(zoo, two_graders, eyes, model):
    flags = [*small_flags(model), "--teacher", two_graders / "run", "--data.root", eyes, "--data.unlabelled", eyes]
    zoo("fit", *flags, "--trainer.max_epochs=1", *QUIET, "--out=student")
    zoo("fit", "--resume=student", "--trainer.max_epochs=2")
    assert json.loads(Path("student/metrics.json").read_text())["epochs"] == 2


def test_a_teacher_with_another_view_is_refused(zoo, two_graders):
    assert "view" in zoo("fit", *small_flags("locator"), "--teacher", two_graders / "run", status=2).err


def test_export_writes_the_default_profiles_probabilities(zoo, two_graders):
    zoo("export", two_graders / "run", "--out=model.onnx")
    images = np.random.default_rng(0).random((3, 3, 64, 64), np.float32)
    (probabilities,) = onnxruntime.InferenceSession("model.onnx").run(None, {"image": images})
    expected = read_trained(two_graders / "run").build().eval().probabilities(torch.from_numpy(images))
    assert probabilities.shape == (3, 2, 64, 64) and np.allclose(probabilities, expected.detach(), atol=1e-3)


def test_numpy_and_torch_apply_a_profile_alike_and_levels_nest():
    model = build("onh_net", SMALL["onh_net"])
    model.profiles.set_rows({"first": [0.5, 0.5], "second": [0.5, 0.5]})
    for parameter in model.profiles.parameters():
        nn.init.normal_(parameter, std=0.05)
    maps, profiles = torch.randn(1, 8, 16, 16), model.get_profile_set()
    expected = model.profiles(maps, torch.tensor([[0.0, 1.0]]))[0].detach().sigmoid().unflatten(0, (2, 4))
    profile = replace(Profile(), weights=profiles.weights["second"])
    actual = compute_level_maps(maps.numpy().reshape(2, 4, 16, 16), model.contract, profiles, profile)
    assert np.allclose(
        [[actual[level][name] for level in (1, 2, 3, 4)] for name in ("disc", "cup")], expected, atol=1e-5
    )
    assert (expected.diff(dim=1) <= 1e-6).all() and (expected.diff(dim=1) < -0.1).any()


def test_each_published_grader_gets_a_profile_and_a_data_set_counts_once(eyes):
    masks, image = draw_eye(100, 512)[1], eyes / "images/eye_100.png"
    panel = package.Sample.graded(image, [lambda: masks, lambda: masks], [image])
    discs = package.Sample(image, lambda agreement: package.Masks(masks.disc), (image,))
    package.register_dataset("panel")(lambda root: [package.Dataset("A", [panel]), package.Dataset("B", [discs])])
    try:
        data = package.FundusDataModule("panel", validate=False)
        data.model = build("onh_net", SMALL["onh_net"])
        batch = next(iter(data.train_dataloader()))
    finally:
        del package.DATASETS._registered["panel"]
    assert batch["profile"].sum(0).tolist() == [1, 1, 1, 1]
    assert list(data._profile_fractions) == ["a", "a-1", "a-2", "b"]
    assert np.allclose(list(data._profile_fractions.values()), [[1 / 6, 1 / 3]] * 3 + [[1 / 2, 0]])
