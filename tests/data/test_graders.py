"""Data sets with any number of graders."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.support import ROOT, read_csv, save, small_flags
from zoo import Contract, FundusDataModule, ZooError
from zoo.augment import Augmentation
from zoo.data.cache import read_entry
from zoo.datasets.drawn import draw_eye
from zoo.imaging.geometry import Circle


def write_votes(graders, first_seed):
    """Three eyes, whose graders' cups are circles that differ by two pixels each."""
    root = Path(f"panel_of_{graders}")
    for seed in range(first_seed, first_seed + 3):
        pixels, masks = draw_eye(seed, 400)
        disc, (y, x) = Circle.of(masks.disc), np.indices(masks.shape)
        votes = sum(np.hypot(x - disc.x, y - disc.y) < 20 - 2 * grader for grader in range(graders))
        save(root / f"images/{seed}.png", pixels)
        save(root / f"masks/{seed}_disc.png", masks.disc)
        save(root / f"masks/{seed}_cup.png", np.uint8(np.rint(votes * 255 / graders)))
    return str(root)


@pytest.fixture
def roots():
    return [write_votes(graders, 10 * graders) for graders in (1, 2, 4, 6)]


def test_each_panel_teaches_the_levels_that_ask_for_its_share_of_the_votes(roots):
    contract, data = Contract(size=64, levels=(1, 2, 3, 4)), FundusDataModule(roots, validate=False)
    data.prepare(contract, Augmentation(), ["train"])
    assert [source.taught_levels(contract) for source in data.selection.training_sources] == [
        {3: None},
        {1: 1, 2: 1, 3: 2, 4: 2},
        {1: 1, 2: 2, 3: 3, 4: 4},
        {1: 1, 2: 3, 3: 4, 4: 6},
    ]
    of_six = read_entry(data._entries["train"][-1])["target"][4:].sum((1, 2), float)
    assert np.sqrt(of_six / of_six[0]) == pytest.approx(np.array([20, 16, 14, 10]) / 20, abs=0.02)


def test_panels_of_every_size_train_together_and_are_scored_at_their_own_level(zoo, roots):
    budget = ["--trainer.max_epochs=1", "--data.folds=3", "--wandb.mode=disabled"]
    out = zoo("fit", *small_flags("onh_net"), "--data.root", *roots, *budget, "--out=run").out
    assert all(f"panel_of_{n}: agreement {n // 2 + 1} of {n}." in out for n in (2, 4, 6))
    zoo("compare", "run")
    humans = [row for row in read_csv("comparison/leaderboard.csv") if row["kind"] == "human"]
    assert [row["data"] for row in humans] == ["panel_of_2", "panel_of_4", "panel_of_6"]
    assert float(humans[0]["cup_f1"]) == pytest.approx(2 * 18**2 / (18**2 + 20**2), abs=0.01)


def test_a_batch_says_which_source_each_image_is_from(roots):
    from lightning import Callback, Trainer

    import zoo

    class Collect(Callback):
        def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
            seen.extend(batch["source"].tolist())

    seen, model = [], zoo.ZooModel(torch.nn.Conv2d(3, 2, 1), Contract(size=32))
    trainer = Trainer(max_epochs=1, logger=False, enable_checkpointing=False, callbacks=[Collect()], accelerator="cpu")
    trainer.fit(model, datamodule=FundusDataModule(roots[:2], repeats=[3, 1], validate=False))
    assert sorted(seen) == [0] * 9 + [1] * 3


def test_a_level_that_a_panel_lacks_is_refused_and_a_source_may_have_its_own(roots):
    with pytest.raises(ZooError, match=r"panel_of_2.* are at agreement 1, 2, and not at 4"):
        FundusDataModule(roots, agreement=4).samples("train")
    data = FundusDataModule([f"{roots[1]},agreement=1", roots[3]], agreement=4)
    assert [source.agreement for source in data.selection.training_sources] == [1, 4]


def test_a_model_of_one_level_is_scored_on_other_panels_but_not_on_other_levels(zoo, roots):
    pack = ROOT / "weights/patch_cnn"
    scores = json.loads(zoo("test", pack, "--data.root", roots[3], "--json").out)
    assert (scores["agreement"], scores["graders"]) == (4, 6)
    assert "cannot give agreement 4" in zoo("test", pack, "--data.root", roots[2], "--data.agreement=4", status=2).err
