"""The test that every registered model must pass. A plugin's own tests need only:

from zoo.testing import check_model

def test_contract():
    check_model("my_model")
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer

from zoo.datasets.drawn import draw_eye
from zoo.models.base import ZooModel
from zoo.models.factory import build, read_trained
from zoo.prediction.pipeline import take_crops


def check_model(name: str, steps: int = 12, **arguments: Any) -> None:
    """Check a model's shapes, that its loss falls, that every parameter gets a gradient, and its checkpoints.

    Args:
        name: The model's name in the registry.
        steps: How many steps on one batch its loss has to fall in.
        arguments: The model's own. Small sizes make the check quick.
    """
    torch.manual_seed(0)
    model = build(name, arguments)
    batch = _demo_batch(model)
    if model.profiles:  # Each image gets its own grader profile.
        model.profiles.set_rows(dict.fromkeys(("first", "second"), [0.5] * len(model.contract.structures)))
        batch["profile"] = torch.eye(2)
    with torch.no_grad():
        maps = model.eval().probabilities(batch["image"])
    assert maps.shape == batch["target"].shape, f"probabilities has shape {maps.shape}, not {batch['target'].shape}"
    assert maps.min() >= 0 and maps.max() <= 1, "probabilities must lie in 0..1"

    watcher = _Watcher(model)
    quiet: dict[str, Any] = dict.fromkeys(
        ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
    )
    trainer = Trainer(accelerator="cpu", max_epochs=1, limit_val_batches=0, callbacks=[watcher], **quiet)
    trainer.fit(model.train(), torch.utils.data.DataLoader([batch] * steps, batch_size=None))  # type: ignore[arg-type]
    assert watcher.losses, "training_step must return its loss"
    assert not watcher.without_gradient, f"these parameters get no gradient: {sorted(watcher.without_gradient)}"
    assert np.mean(watcher.losses[-2:]) < 0.98 * watcher.losses[0], f"the loss does not fall: {watcher.losses}"

    with tempfile.TemporaryDirectory() as folder:
        trainer.save_checkpoint(path := Path(folder) / "model.ckpt", weights_only=True)
        restored = read_trained(path).build()
    before, after = (m.eval().infer(batch["image"].numpy()) for m in (model, restored))
    assert np.allclose(before, after, atol=1e-6), "its checkpoint predicts otherwise: keep all weights in `network`"


def _demo_batch(model: ZooModel) -> dict[str, torch.Tensor]:
    images, targets = [], []
    for pixels, masks in map(draw_eye, range(2)):
        crop = next(take_crops(pixels, model.contract, masks.circle()))
        wanted = [masks.present()[name].astype(np.float32) for name, _ in model.contract.outputs]
        wanted += [np.zeros_like(wanted[0])] * len(model.contract.attributes)
        images.append(crop.pixels.transpose(2, 0, 1).astype(np.float32) / 255)
        targets.append([crop.window.cut(mask, model.contract.size) for mask in wanted])
    image, target = torch.tensor(np.array(images)), torch.tensor(np.array(targets))
    unknown = torch.zeros(len(image), dtype=torch.long)
    return {
        "image": image,
        "target": target,
        "labelled": torch.ones(target.shape[:2]),
        "source": unknown,
        "eye": unknown,
    }


class _Watcher(Callback):
    def __init__(self, model: ZooModel) -> None:
        self.losses: list[float] = []
        self.without_gradient = {
            name for name, parameter in model.named_parameters() if parameter.requires_grad and parameter.numel()
        }

    def on_after_backward(self, trainer: Trainer, pl_module: LightningModule) -> None:
        parameters = dict(pl_module.named_parameters())
        self.without_gradient -= {
            name for name in self.without_gradient if (gradient := parameters[name].grad) is not None and gradient.any()
        }

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if outputs:
            self.losses.append(float(outputs["loss"]))
