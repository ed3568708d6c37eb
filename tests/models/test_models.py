from pathlib import Path

import cv2
import numpy as np
import pytest
import timm
import torch
from lightning import Trainer
from safetensors.torch import save_file

import zoo
from tests.support import SMALL, circle
from zoo.export.graph import export
from zoo.models.factory import build
from zoo.models.gl_net.augmentation import PaperAugmentation
from zoo.models.gl_net.module import _reference_classes
from zoo.models.m_net import Polar
from zoo.models.patch_cnn.network import PatchNetwork, equalise, rgb_to_lab
from zoo.testing import check_model

QUIET = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)


def parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize("name", zoo.list_models())
def test_contract(name):
    check_model(name, **SMALL.get(name, {}))


@pytest.mark.parametrize("architecture", ["unet++", "deeplabv3plus", "fpn", "segformer"])
def test_other_smp_architectures(architecture):
    model = zoo.create_model("unet_baseline", architecture=architecture, encoder="resnet18", **SMALL["unet_baseline"])
    assert model.probabilities(torch.rand(2, 3, 64, 64)).shape == (2, 2, 64, 64)


@pytest.mark.parametrize(
    ("architecture", "encoder"),
    [
        ("unet", "vit_tiny_patch16_224"),
        ("deeplabv3plus", "eva02_tiny_patch14_224"),
        ("fpn", "swin_tiny_patch4_window7_224"),
    ],
)
def test_a_transformer_takes_its_starting_weights_at_another_size(architecture, encoder):
    start = timm.create_model(encoder).state_dict()
    save_file(start, "start.safetensors")
    model = zoo.create_model(
        "unet_baseline", architecture=architecture, encoder=encoder, encoder_file="start.safetensors", size=96
    )
    assert model.probabilities(torch.rand(2, 3, 96, 96)).shape == (2, 2, 96, 96)
    _, slow = model.parameter_groups()
    last = next(tensor for tensor in reversed(slow["params"]) if tensor.ndim == 2)
    assert any(torch.equal(last, tensor) for tensor in start.values()) and slow["lr"] < model.lr / 10


def test_a_plain_transformer_keeps_the_contract():
    check_model("unet_baseline", encoder="test_vit", **SMALL["unet_baseline"])


def test_m_nets_polar_transform_makes_a_band_of_a_circle_and_undoes_it():
    polar, disc = Polar(200), torch.tensor(circle(60, 99.5, 99.5))[None, None].float()
    band = polar(disc)
    assert band[..., :117, :].min() > 0.99 and band[..., 123:, :].max() < 0.01
    off_centre = torch.tensor(circle(30, 120, 80))[None, None].float()
    assert ((polar.undo(polar(off_centre)) > 0.5) != off_centre).sum() < 0.01 * off_centre.sum()


@pytest.mark.parametrize("name", ["m_net", "stack_u_net"])
def test_the_rivals_export(name):
    assert export(build(name, SMALL[name]), Path("model.onnx")) < 1e-3


def test_gl_net_has_the_papers_parameter_counts():
    model = zoo.create_model("gl_net", size=512, transfer_learning=False)
    assert parameters(model.network) == pytest.approx(24.55e6, rel=0.01)
    assert parameters(model) == pytest.approx(30.85e6, rel=0.01)


@pytest.mark.parametrize("gan", [True, False])
def test_gl_net_steps_and_schedule(eyes, gan):
    model = zoo.create_model("gl_net", gan=gan, decay_epochs=1, **SMALL["gl_net"])
    trainer = Trainer(max_steps=6, limit_val_batches=0, accelerator="cpu", **QUIET)
    trainer.fit(model, datamodule=zoo.FundusDataModule(eyes, crops="reference"))
    steps = [int(next(iter(optimizer.state.values()))["step"]) for optimizer in trainer.optimizers]
    assert steps == ([6, 3] if gan else [6])
    assert [(o.param_groups[0]["lr"], o.param_groups[0]["betas"]) for o in trainer.optimizers][-1] == (
        1e-6,
        (0.5, 0.999),
    )


def test_an_unlabelled_cup_teaches_nothing_about_the_cup():
    logits = torch.randn(1, 3, 4, 4, requires_grad=True)
    target = torch.stack([torch.ones(1, 4, 4), torch.zeros(1, 4, 4)], 1)
    batch = {"target": target, "labelled": torch.tensor([[1.0, 0.0]])}
    ours = torch.nn.functional.cross_entropy(logits, _reference_classes(logits, batch))
    disc_alone = -logits.softmax(1)[:, 1:].sum(1).log().mean()
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in (ours, disc_alone)))

    model = zoo.ZooModel(torch.nn.Identity(), zoo.Contract())
    (gradient,) = torch.autograd.grad(model.loss(logits[:, :2], batch), logits)
    assert gradient[:, 0].all()
    assert not gradient[:, 1].any()


def test_the_papers_augmentation_keeps_the_disc_inside_a_crop():
    torch.manual_seed(0)
    frames, crops = (PaperAugmentation(on_crops).motion(torch.zeros(2000)) for on_crops in (False, True))
    assert (frames.zoom.min(), frames.zoom.max()) == pytest.approx((0.8, 2.5), rel=0.06)
    assert (frames.angle > 0).float().mean() == pytest.approx(0.25, abs=0.03)
    assert ((1 / 1.6 + crops.centre.abs().amax(1)) * crops.zoom < 1).all()


def test_an_encoder_comes_from_a_users_file():
    encoder = zoo.create_model("gl_net", **SMALL["gl_net"]).network.encoder
    save_file({key: tensor.contiguous() for key, tensor in encoder.state_dict().items()}, "vgg.safetensors")
    loaded = zoo.create_model("gl_net", size=32, encoder_file="vgg.safetensors").network.encoder
    torch.testing.assert_close(loaded.state_dict(), encoder.state_dict())
    with pytest.raises(zoo.ZooError, match="does not fit this encoder"):
        zoo.create_model("unet_baseline", encoder_file="vgg.safetensors")
    Path("notes.pth").write_text("no tensors")
    with pytest.raises(zoo.ZooError, match=r"notes\.pth is not"):
        zoo.create_model("gl_net", size=32, encoder_file="notes.pth")


def test_a_failed_download_says_what_to_do(monkeypatch):
    def no_network(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr("timm.create_model", no_network)
    with pytest.raises(zoo.ZooError, match=r"--model\.encoder_file"):
        zoo.create_model("gl_net", size=32)


@pytest.mark.parametrize("patch_size", range(11, 62, 2))
@torch.no_grad()
def test_dense_and_sampled_passes_equal_the_network_on_each_patch(patch_size):
    torch.manual_seed(patch_size)
    network = PatchNetwork(patch_size, outputs=2, dropout=0.25).eval()
    image = torch.rand(1, 3, 7, 8)
    patches = network.prepare(image).unfold(2, patch_size, 1).unfold(3, patch_size, 1)[0].flatten(1, 2).transpose(0, 1)
    literal = network.classify(patches).view(7, 8, 2).permute(2, 0, 1)[None]
    torch.testing.assert_close(network(image), literal, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(network.sample(image, 1, 2), literal[..., 1::5, 2::5], atol=1e-4, rtol=1e-4)


def test_the_patch_network_has_the_papers_layers():
    weights = [tuple(p.shape) for p in PatchNetwork(51, 1, 0.25).parameters() if p.ndim > 1]
    assert weights == [(64, 3, 5, 5), (128, 64, 3, 3), (256, 128, 5, 5), (128, 256, 5, 5), (1, 128, 1, 1)]


def test_lab_and_its_equalisation():
    image = torch.rand(1, 3, 16, 16)
    lab = cv2.cvtColor(image[0].permute(1, 2, 0).numpy(), cv2.COLOR_RGB2Lab)
    np.testing.assert_allclose(rgb_to_lab(image)[0].permute(1, 2, 0), lab, atol=0.6)
    with torch.autocast("cpu", torch.bfloat16):
        equalised = equalise(image)
    assert torch.equal(equalised, equalise(image))
    assert (equalised.amin((2, 3)).tolist(), equalised.amax((2, 3)).tolist()) == ([[-1] * 3], [[1] * 3])
