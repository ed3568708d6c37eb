"""The rival of training.py: the same networks in a plain fp32 Lightning script that decodes PNGs as it goes.

Usage: plain_training.py MODEL DRISHTI_DIR WORKERS. Prints the images a second of its second epoch.
"""

import sys
import time
from pathlib import Path

import lightning
import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms import v2

import zoo


class Photographs(torch.utils.data.Dataset):
    def __init__(self, root: Path, size: int) -> None:
        self.root, self.size = root, size
        self.images = sorted((root / "Training" / "Images").glob("*.png"))
        self.augment = v2.Compose(
            [v2.RandomAffine(20, (0.05, 0.05), (0.85, 1.15)), v2.RandomHorizontalFlip(), v2.ColorJitter(0.2, 0.2, 0.2)]
        )

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        stem = self.images[index].stem
        maps = self.root / "Training" / "GT" / stem / "SoftMap"
        disc, cup = (np.asarray(Image.open(maps / f"{stem}_{part}segSoftmap.png")) > 160 for part in ("OD", "cup"))
        rows, columns = np.nonzero(disc)
        x, y, half = columns.mean(), rows.mean(), 0.8 * np.ptp(rows)
        box, size = (x - half, y - half, x + half, y + half), (self.size, self.size)
        image = Image.open(self.images[index]).convert("RGB").crop(box).resize(size)
        classes = Image.fromarray(disc.astype(np.uint8) + cup).crop(box).resize(size, Image.Resampling.NEAREST)
        image, classes = self.augment(tv_tensors.Image(image), tv_tensors.Mask(classes))
        return image / 255, classes[0].long()


class Plain(lightning.LightningModule):
    def __init__(self, model: zoo.ZooModel) -> None:
        super().__init__()
        self.network, self.discriminator = model.network, getattr(model, "discriminator", None)
        self.to(memory_format=torch.contiguous_format)
        self.automatic_optimization = False

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(part.parameters(), 1e-4) for part in (self.network, self.discriminator) if part]

    def training_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> None:
        images, classes = batch
        logits = self.network(images)
        if not self.discriminator:
            target = torch.stack([classes > 0, classes > 1], 1).float()
            return self.step(0, F.binary_cross_entropy_with_logits(logits, target))
        real, fake = F.one_hot(classes, 3).permute(0, 3, 1, 2).float(), logits.softmax(1)
        fit = F.cross_entropy(logits, classes) + F.l1_loss(fake, real)
        self.step(0, 100 * fit + F.softplus(-self.discriminator(images, fake)).mean())
        if batch_idx % 2:
            with torch.no_grad():
                fake = self.network(images).softmax(1)
            judged_real, judged_fake = self.discriminator(images, real), self.discriminator(images, fake)
            self.step(1, F.softplus(-judged_real).mean() + F.softplus(judged_fake).mean())
        return None

    def step(self, which: int, loss: Tensor) -> None:
        self.trainer.optimizers[which].zero_grad()
        self.manual_backward(loss)
        self.trainer.optimizers[which].step()

    def on_train_epoch_start(self) -> None:
        self.started = time.perf_counter()

    def on_train_epoch_end(self) -> None:
        self.seconds = time.perf_counter() - self.started


if __name__ == "__main__":
    model = zoo.create_model(sys.argv[1])
    data, plain = Photographs(Path(sys.argv[2]), model.contract.size), Plain(model)
    workers = int(sys.argv[3])
    loader = torch.utils.data.DataLoader(data, model.batch_size, shuffle=True, num_workers=workers)
    off = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    lightning.Trainer(max_epochs=2, devices=1, **off).fit(plain, loader)
    print(len(data) / plain.seconds)
