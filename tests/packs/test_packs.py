import json
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.torch import load_file

import zoo as package
from tests.support import ROOT, SMALL, imported_by, install, run
from zoo.core.registry import MODELS, PACKS
from zoo.export.builder import write_pack
from zoo.export.graph import check, export
from zoo.models.factory import Trained, build
from zoo.prediction.runtime import OnnxNetwork


@pytest.fixture
def no_packs(monkeypatch):
    monkeypatch.setattr(PACKS, "entries", list)


def from_git(pack):
    shutil.copytree(pack, "repository/weights/tiny", ignore=shutil.ignore_patterns("dist"))
    git = ["git", "-C", "repository", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Add a pack"]):
        run([*git, *command])
    return f"git+{Path('repository').absolute().as_uri()}#subdirectory=weights/tiny"


@pytest.mark.parametrize("source", [lambda pack: pack, lambda pack: next(pack.glob("dist/*.whl")), from_git])
def test_pip_installs_a_pack_and_it_predicts_by_name(zoo, pack, eyes, source, monkeypatch, tmp_path):
    install(source(pack), "site")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert "tiny_net weights" in zoo("list").out
    assert "11 ok" in zoo("predict", eyes / "images", "--weights", "tiny", "--out", "out").out
    assert "zoo_weights_tiny" not in sys.modules


def test_an_installed_pack_is_tested_created_and_fine_tuned_by_name(
    zoo, pack, eyes, with_plugin, monkeypatch, tmp_path
):
    install(next(pack.glob("dist/*.whl")), "site")
    monkeypatch.syspath_prepend(tmp_path / "site")
    scores = json.loads(zoo("test", "tiny", "--split", "val", "--data.root", eyes, "--json").out)
    manifest = package.load("tiny").pack.manifest
    assert scores["cup_f1"] == pytest.approx(manifest.scores["val"].cup_f1, abs=0.003)
    assert package.create_model("tiny", pretrained=True).provenance.image_hashes == manifest.provenance.image_hashes
    assert (scores["trained_on"], scores["training"]["epochs"]) == (["own data"], 50)
    flags = ["--data.root", eyes, "--trainer.max_epochs=1", "--model.lr=1e-5", "--wandb.mode=disabled"]
    zoo("fit", "--finetune", "tiny", *flags, "--out", "tuned")
    assert json.loads(Path("tuned/metrics.json").read_text())["val"]["disc_f1"] > 0.9


def test_a_wheel_holds_no_pickle_and_no_path(pack, trained_run):
    with zipfile.ZipFile(next(pack.glob("dist/*.whl"))) as wheel:
        names = {Path(name).name for name in wheel.namelist() if "dist-info" not in name}
        content = b"".join(map(wheel.read, wheel.namelist()))
    assert names == {"__init__.py", "README.md", "manifest.json", "weights.safetensors", "graph.onnx"}
    for private in (str(trained_run.parent), str(ROOT), sys.prefix, "eye_100"):
        assert private.encode() not in content
    assert b"| cup_f1" in content and b"License-Expression: LicenseRef-Training-Data-Terms" in content
    assert b"Validation on own data" in content and b'"eyes"' not in content  # The folder's name stays at home.


def test_a_run_predicts_like_its_pack_and_then_needs_no_torch(pack, trained_run, eyes, with_plugin):
    image = eyes / "images" / "eye_100.png"
    assert package.load(trained_run).predict(image).measures == package.load(pack).predict(image).measures
    assert "torch" not in imported_by("predict", image, "--weights", trained_run, "--out", "out")


@pytest.mark.parametrize("name", SMALL)
def test_every_model_packs_in_half_precision_with_one_copy_of_each_tensor(name):
    model = build(name, SMALL[name])
    write_pack(Trained(model.description(), model.network.state_dict(), Path("none")), Path("pack"), name)
    tensors = load_file("pack/weights.safetensors")
    assert tensors.keys() == model.network.state_dict().keys()
    assert {tensor.dtype for tensor in tensors.values() if tensor.is_floating_point()} == {torch.float16}
    assert Path("pack/graph.onnx").stat().st_size < 200_000


@pytest.mark.parametrize("name", SMALL)
def test_every_model_exports_to_one_file_for_any_batch(name):
    model = build(name, SMALL[name])
    export(model, Path("model.onnx"))
    assert [path.name for path in Path().iterdir()] == ["model.onnx"]
    images = np.random.default_rng(0).random((3, 3, model.contract.size, model.contract.size), np.float32)
    (maps,) = onnxruntime.InferenceSession("model.onnx").run(None, {"image": images})
    np.testing.assert_allclose(maps, model.probabilities(torch.from_numpy(images)).detach(), atol=2e-3)


def test_int8_changes_a_transformers_maps_a_little_and_is_refused_where_it_gains_nothing(
    zoo, trained_run, with_plugin, monkeypatch
):
    torch.manual_seed(0)
    model = build("onh_net", SMALL["onh_net"])
    trained = Trained(model.description(), model.network.state_dict(), Path("none"))
    write_pack(trained, Path("pack"), "quick", int8=True)
    assert b"DynamicQuantizeMatMul" in Path("pack/graph.onnx").read_bytes()
    images = np.random.default_rng(0).random((1, 3, 64, 64), np.float32)
    np.testing.assert_allclose(OnnxNetwork(Path("pack/graph.onnx"))(images), model.eval().infer(images), atol=0.01)
    monkeypatch.setattr("zoo.export.graph._INT8_TOLERANCE", -1)
    with pytest.raises(package.ZooError, match="--int8 changes"):
        write_pack(trained, Path("coarse"), "quick", int8=True)
    assert "no linear layers" in zoo("pack", trained_run, "--int8", "--out", "tiny", status=2).err
    assert not Path("tiny").exists()


def test_export_command_and_its_check_against_torch(zoo, trained_run, with_plugin):
    zoo("export", trained_run, "--out", "tiny.onnx")
    with pytest.raises(package.ZooError, match="differs from torch"):
        check(other := package.create_model("tiny_net"), other.probabilities, OnnxNetwork(Path("tiny.onnx")))


def test_tied_weights_are_stored_once(monkeypatch):
    monkeypatch.setattr(MODELS, "_registered", {})

    @package.register_model("tied")
    class Tied(package.ZooModel):
        def __init__(self):
            layer = torch.nn.Conv2d(3, 3, 1)
            super().__init__(torch.nn.Sequential(layer, layer, torch.nn.Conv2d(3, 2, 1)), package.Contract(size=32))

    model = package.create_model("tied")
    write_pack(Trained(model.description(), model.network.state_dict(), Path("none")), Path("pack"), "tied")
    assert len(load_file("pack/weights.safetensors")) == 4
    restored = package.create_model("tied", pretrained="pack")
    torch.testing.assert_close(restored.state_dict(), model.state_dict(), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("weights.safetensors", lambda data: data[:-10], "fails its checksum"),
        ("graph.onnx", lambda data: data + b"x", "fails its checksum"),
        ("manifest.json", lambda data: data[:50], "is damaged"),
        ("manifest.json", lambda data: data.replace(b'"contract"', b'"other"'), "is damaged"),
        ("manifest.json", lambda data: data.replace(b'"format": 3', b'"format": 4'), "too new"),
    ],
)
def test_a_damaged_or_too_new_pack_gets_a_clear_error(zoo, pack, eyes, file, damage, message):
    (path,) = Path(shutil.copytree(pack, "pack")).glob(f"*/{file}")
    path.write_bytes(damage(path.read_bytes()))
    assert message in zoo("predict", eyes / "images", "--weights", "pack", "--out", "out", status=2).err


def test_a_checkpoint_cannot_run_code():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("sprung"),)

    torch.save({"zoo": Trap()}, "trap.ckpt")
    torch.save({"state_dict": {}}, "foreign.ckpt")
    for name, message in (("trap.ckpt", "more than tensors"), ("foreign.ckpt", "not written by fundus-zoo")):
        with pytest.raises(package.ZooError, match=message):
            package.load(name)
    assert not Path("sprung").exists()


@pytest.mark.parametrize("flags", [[], ["--weights", "onh_net"]])
def test_without_weights_predict_says_how_to_get_some(zoo, eyes, no_packs, flags):
    message = zoo("predict", eyes / "images", *flags, "--out", "out", status=2).err
    assert f"pip install {ROOT / 'weights' / 'onh_net'}" in message
    assert not Path("out").exists()
