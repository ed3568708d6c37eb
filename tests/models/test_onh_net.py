import numpy as np
import torch

from tests.support import SMALL, circle
from zoo.datasets.drawn import draw_eye
from zoo.models.factory import build
from zoo.models.onh_net.augmentation import DomainAugmentation, _degrade


def test_the_levels_nest_without_style_maps_whatever_the_weights():
    model = build("onh_net", SMALL["onh_net"] | {"style_maps": 0}).eval()
    for head in (model.network.cnn.head, model.network.transformer.head):
        torch.nn.init.normal_(head.weight, std=30)
    logits = model(torch.rand(2, 3, 64, 64)).unflatten(1, (2, 4))
    assert (logits.diff(dim=2) < -1).all()


def test_unlabelled_outputs_stay_out_of_the_loss(monkeypatch):
    model = build("onh_net", SMALL["onh_net"]).eval()
    monkeypatch.setattr(model, "log_losses", lambda **losses: None)
    disc_only = torch.tensor([[0.0, 0, 1, 0, 0, 0, 0, 0]])
    batch = {"image": torch.rand(1, 3, 64, 64), "target": torch.zeros(1, 8, 64, 64), "labelled": disc_only}
    before, changed = model.training_step(batch, 0), []
    for channel in range(8):
        target = batch["target"].index_fill(1, torch.tensor(channel), 1)
        changed.append(float(model.training_step(batch | {"target": target}, 0) != before))
    assert changed == disc_only[0].tolist()


def test_the_cup_warp_changes_cups_and_moves_the_picture_with_its_masks():
    torch.manual_seed(0)
    masks = torch.tensor(np.array([[circle(radius, 96, 96, 192) for radius in (40, 20, 20)]] * 32)).float()
    ratios = []
    for warp in (0.0, 0.6):
        augmentation = DomainAugmentation(1.6, warp, 0)
        images, targets = augmentation.move(masks, masks, augmentation.motion(masks), 128)
        assert torch.equal(images, targets)
        ratios.append((targets[:, 1].sum((1, 2)) / targets[:, 0].sum((1, 2))).sqrt())
    assert ratios[0].std() < 0.01
    assert ratios[1].min() < 0.4 and ratios[1].max() > 0.58


def test_a_degraded_picture_is_still_the_same_picture():
    picture = torch.tensor(draw_eye(0, 128)[0]).permute(2, 0, 1) / 255
    torch.manual_seed(0)
    assert all(0 < (_degrade(picture) - picture).abs().mean() < 0.03 for _ in range(5))


def test_a_symmetric_model_gives_a_mirrored_picture_the_mirrored_outline():
    images = torch.rand(4, 3, 64, 64)
    for symmetric in (True, False):
        model = build("onh_net", SMALL["onh_net"] | {"symmetric": symmetric}).eval()
        assert torch.equal(model.probabilities(images.flip(3)).flip(3), model.probabilities(images)) == symmetric
