"""Weight averaging, and learning from photographs without outlines."""

import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image

from tests.support import SMALL, read_csv, save
from zoo.data.cache import read_entry
from zoo.data.module import FundusDataModule
from zoo.data.unlabelled import append_unlabelled
from zoo.datasets.generated import write_eyes
from zoo.models.factory import build, read_checkpoint, read_trained
from zoo.training.callbacks.averaging import AverageWeights
from zoo.training.callbacks.history import History

LAST = "--trainer.check_val_every_n_epoch=null"


def test_the_average_is_what_is_scored_and_kept(fit):
    fit("--weight_averaging=0.9", "--out", "run")
    last = read_checkpoint(Path("run/checkpoints/last.ckpt"))
    assert not all(torch.equal(last["state_dict"][key], own) for key, own in last["current_model_state"].items())
    assert "share that each step keeps" in fit("--weight_averaging=99", status=2).err


def test_whole_numbers_are_not_averaged():
    layer = torch.nn.Linear(1, 1)
    layer.register_buffer("positions", torch.arange(200))
    average = torch.optim.swa_utils.AveragedModel(layer, use_buffers=True, **AverageWeights()._kwargs)
    for _ in range(100):
        average.update_parameters(layer)
    assert torch.equal(average.module.positions, layer.positions)


def test_unlabelled_photographs_are_learnt_from_and_recorded(fit, eyes):
    write_eyes(Path("more"), range(220, 224), 400)
    write_eyes(Path("more/test"), [224], 400)
    save("more/images/wall.png", Image.new("RGB", (400, 400), "grey"))
    # Copies of all eleven labelled photographs, of which those of the validation images must stay out.
    shutil.copytree(eyes / "images", "more/copies")
    printed = fit("--data.unlabelled", "more", LAST, "--out", "with").out
    validated = len(read_csv("with/val_per_image.csv"))
    assert f"{4 + 11 - validated} unlabelled" in printed
    fit("--weight_averaging=0.99", LAST, "--out", "without")
    taught, plain = read_trained("with"), read_trained("without")
    assert not all(torch.equal(taught.tensors[key], own) for key, own in plain.tensors.items())
    provenance = taught.description.provenance
    assert len(provenance.image_hashes) == len(plain.description.provenance.image_hashes) + 4
    assert list(provenance.sources) == ["own data", "own data (model-labelled)"]
    assert {row["seen_in_training"] for row in read_csv("with/val_per_image.csv")} == {"False"}


def test_a_run_with_a_budget_in_steps_resumes_to_the_same_weights(zoo, eyes, with_plugin, monkeypatch):
    write_eyes(Path("more"), [220, 221], 400)
    flags = ["--model=tiny_net", "--data.root", eyes, "--data.unlabelled=more", "--trainer.max_steps=7"]
    zoo("fit", *flags, "--wandb.mode=disabled", "--out=whole")
    with monkeypatch.context() as patch:
        begin = History.on_train_epoch_start
        patch.setattr(History, "on_train_epoch_start", lambda *own: 1 / (own[1].current_epoch - 2) and begin(*own))
        with pytest.raises(ZeroDivisionError):
            zoo("fit", *flags, "--wandb.mode=disabled", "--out=broken")
    zoo("fit", "--resume=broken")
    whole, resumed = (read_checkpoint(Path(run, "checkpoints/last.ckpt")) for run in ("whole", "broken"))
    torch.testing.assert_close(whole["state_dict"], resumed["state_dict"], atol=0, rtol=0)
    assert [(row["epoch"], row["step"]) for row in read_csv("broken/history.csv")][-2:] == [("3", "6"), ("4", "7")]


def test_a_folder_without_a_disc_is_refused(fit):
    save("walls/wall.png", Image.new("RGB", (400, 400), "grey"))
    assert "no training photograph with an optic disc" in fit("--data.unlabelled", "walls", status=2).err


@pytest.mark.parametrize("name", SMALL)
def test_the_teachers_outline_lands_on_what_it_saw(name, eyes):
    write_eyes(Path("more"), [220], 400)
    model, data = build(name, SMALL[name]), FundusDataModule(eyes, unlabelled="more", validate=False)
    data.prepare(model.contract, model.augmentation, ["train"])
    # A teacher that marks whatever is red.
    model.probabilities = lambda images: (images[:, :1] > 0.7).float().expand(-1, model.contract.channels, -1, -1)
    batch = torch.utils.data.default_collate([read_entry(data._entries["train"][0]) | {"source": 0, "eye": 0}])
    both = append_unlabelled(batch, data._unlabelled, 1, model)
    assert torch.equal(both["target"], append_unlabelled(batch, data._unlabelled, 1, model)["target"])
    assert both["labelled"][1].sum() == len(model.contract.structures)
    marked, red = both["target"][1, 0] > 127, both["image"][1, 0] > 0.7 * 255
    assert marked.any() and (marked & red).sum() > 0.8 * marked.sum()
