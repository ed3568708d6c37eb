import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning import Trainer

import zoo as package
from tests.support import ROOT, save
from zoo.core.registry import MODELS
from zoo.datasets.drawn import draw_eye
from zoo.testing import check_model


@pytest.fixture
def fake_package(tmp_path, monkeypatch):
    def add(name, entry):
        folder = tmp_path / "site" / f"{name}-1.0.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (folder / "entry_points.txt").write_text(f"[fundus_zoo.models]\n{entry}\n")
        monkeypatch.syspath_prepend(folder.parent)

    return add


@pytest.fixture
def register(monkeypatch):
    monkeypatch.setattr(MODELS, "_registered", {})
    return package.register_model


def test_an_installed_plugin_is_listed_documented_and_trained(zoo, with_plugin, trained_run):
    assert {"tiny_net", "side_by_side"} <= set(zoo("list").out.split())
    assert "Channels in each layer" in zoo("fit", "--model", "tiny_net", "--help").out
    assert json.loads((trained_run / "metrics.json").read_text())["val"]["disc_f1"] > 0.9
    check_model("tiny_net")


def test_a_plugins_data_set(zoo, with_plugin):
    for seed in range(5):
        pixels, masks = draw_eye(seed, 400)
        np.savez(save(f"set/{seed}.png", pixels).with_suffix(".npz"), disc=masks.disc, cup=masks.cup)
    flags = ["--data.root", "side_by_side:set", "--trainer.max_epochs=1", "--wandb.mode=disabled"]
    assert "Validation on example data" in zoo("fit", "--model", "tiny_net", *flags).out


def test_a_broken_plugin_fails_only_when_chosen(zoo, fake_package):
    fake_package("broken", "bad_net = no_such_module:Net")
    assert "bad_net" in zoo("list").out
    assert "patch_size" in zoo("fit", "--model", "patch_cnn", "--print_config").out
    assert "from broken failed to load. ModuleNotFoundError" in zoo("fit", "--model", "bad_net", status=2).err
    assert "no_such_module" not in sys.modules


def test_a_name_clash_names_both_packages(zoo, fake_package, register):
    fake_package("rival", "gl_net = rival:Net")
    assert "fundus-zoo and rival both offer" in zoo("fit", "--model", "gl_net", status=2).err
    with pytest.raises(package.ZooError, match=r"fundus-zoo and .* both offer a model 'patch_cnn'"):
        register("patch_cnn")(torch.nn.Identity)


def test_a_decorated_model_trains_with_a_plain_trainer(eyes, register):
    for _ in range(2):  # as when a notebook cell is run again

        @register("one_layer")
        class OneLayer(package.ZooModel):
            def __init__(self, kernel: int = 3):
                super().__init__(torch.nn.Conv2d(3, 2, kernel, padding="same"), package.Contract(size=32))

    assert "one_layer" in package.list_models()
    trainer = Trainer(max_epochs=1, logger=False, callbacks=[package.ScoreCallback()], accelerator="cpu")
    trainer.fit(package.create_model("one_layer", kernel=5), datamodule=package.FundusDataModule(eyes))
    assert 0 <= trainer.callback_metrics["val/cup_f1"] <= 1
    restored = package.create_model("one_layer", pretrained=next(Path().rglob("*.ckpt")))
    assert restored.network.kernel_size == (5, 5)
    assert len(restored.provenance.image_hashes) in (8, 9)


def test_the_contract_catches_a_dead_layer(register):
    @register("dead_layer")
    class DeadLayer(package.ZooModel):
        def __init__(self):
            super().__init__(torch.nn.Conv2d(3, 2, 1), package.Contract(size=32))
            self.unused = torch.nn.Linear(1, 1)

    with pytest.raises(AssertionError, match=r"no gradient.*unused\.weight"):
        check_model("dead_layer")


def test_the_manuals_example_runs(register):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "plugins.md").read_text(), re.DOTALL)
    exec("\n".join(blocks), names := {"__name__": "example"})
    assert names["trainer"].callback_metrics["val/cup_f1"] > 0.5


def test_a_run_is_refused_once_its_plugins_code_gives_other_outlines(zoo, trained_run, with_plugin, monkeypatch):
    monkeypatch.setattr(torch.nn, "ReLU", torch.nn.Tanh)
    for command in (["test", trained_run, "--split=val", "--out=tested"], ["pack", trained_run]):
        assert "The code of tiny_net has changed" in zoo(*command, status=2).err
