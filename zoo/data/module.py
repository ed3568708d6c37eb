"""The one DataModule that every model trains and is scored through."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import filelock
import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from zoo.augment import Augmentation, StandardAugmentation, hide_surroundings
from zoo.core.agreement import common_level, same_panel
from zoo.core.contract import Contract
from zoo.core.errors import ZooError, name_some
from zoo.core.profiles import OWN_PROFILE, Profile, ProfileSet
from zoo.core.progress import in_parallel
from zoo.core.provenance import MODEL_LABELLED, Provenance
from zoo.data.cache import read_entry
from zoo.data.cached_sample import CachedSample
from zoo.data.crops import CropRule, create_training_entries, crop_rule, read_crops, scoring_entry
from zoo.data.loaders import Shown, one_at_a_time, plain_loader, training_loader
from zoo.data.selection import Selection
from zoo.data.settings import DataSettings, Split
from zoo.data.sources import Source
from zoo.data.unlabelled import TEACHER_STARTS, append_unlabelled
from zoo.datasets.generated import DEMO
from zoo.files.folders import cache_folder
from zoo.files.hashing import key_of
from zoo.prediction.pipeline import Case
from zoo.scoring.scores import ImageScores

_EYES = {"left": -1, "right": 1}


class FundusDataModule(LightningDataModule):
    """Photographs and references, cut as the model asks. It takes the arguments of `zoo.DataSettings`.

    Attributes:
        model: Whose crops and augmentation its loaders give while there is no Trainer. By default, the standard ones.
        distillation_size: Set by distillation: the size of training crops, whose targets a teacher then replaces.
        profile: The grader profile to score with. None selects each data set's own.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__()
        self.settings = DataSettings(*arguments, **options)
        self.selection = Selection(self.settings)
        self._entries: dict[Split, list[Path]] = {}
        self.model: Any = SimpleNamespace(contract=Contract(), augmentation=StandardAugmentation(), batch_size=4)
        self.teacher: Any = None  # The model that outlines unlabelled photographs. `AverageWeights` sets it.
        self.distillation_size: int | None = None
        self.profile: Profile | None = Profile()
        self._unlabelled: list[Path] = []
        self._training_entries: list[tuple[CachedSample, str, Path]] = []  # each with its profile name
        self._profile_fractions: dict[str, list[float]] = {}
        self._tight_share, self._first_epoch = 0.0, 0
        self._prepared_for: tuple[Contract, Augmentation] | None = None

    def samples(self, split: Split) -> list[CachedSample]:
        return self.selection.samples(split)

    def shown_per_epoch(self) -> int:
        return sum(cached.source.repeats for cached, _, _ in self._training_entries)

    def get_profile(self, source: Source, profiles: ProfileSet) -> Profile:
        """Return the profile that `source` is scored with."""
        if not self.profile and source.get_profile_name() not in profiles.weights:
            raise ZooError(f"--profile {OWN_PROFILE}: these weights have not learned a profile for {source.name}.")
        return self.profile or profiles.get_profile(source.get_profile_name())

    def crop_rule(self, contract: Contract) -> CropRule:
        return crop_rule(self.settings.crops, contract)

    def provenance(self, contract: Contract) -> Provenance:
        """What a model learns from the training images."""
        sources, samples = self.selection.training_sources, self.samples("train")
        agreement, graders = common_level((source.agreement, source.graders) for source in sources)
        if contract.levels:
            # Masks of no declared level teach the output that was asked for, and prediction must then read that one.
            level = next((s.output_level(contract) for s in sources if s.agreement), sources[0].output_level(contract))
            is_stated = level != contract.main_level or any(source.agreement for source in sources)
            agreement, graders = level if is_stated else None, contract.graders
        spans = [span for cached in samples if (span := cached.inspection.span)]
        samples = [*samples, *self.selection.unlabelled]
        taught = {source.shared_name + MODEL_LABELLED: source for source in self.selection.unlabelled_sources}
        named = {source.shared_name: source for source in sources} | taught
        return Provenance(
            agreement=agreement,
            graders=graders,
            demo={source.dataset.name for source in named.values()} == {DEMO},
            sources={name: source.dataset.terms for name, source in named.items()},
            image_hashes=[cached.image_hash for cached in samples],
            fingerprints=[found for cached in samples if (found := cached.inspection.fingerprint)],
            levels=sorted({level for source in sources for level in source.taught_levels(contract) if level}),
            span=max(1.0, round(statistics.median(spans), 2)) if self.settings.crops == "given" and spans else None,
        )

    def require_like_levels(self, contract: Contract, provenance: Provenance, split: Split, weights: object) -> None:
        """Like is scored with like. A panel of another size has no like level, and its official one stands."""
        for source in self.selection.sources(split):
            if provenance.levels and (source.agreement or source.asked_agreement):
                provenance.require_level(source.output_level(contract) or 0, weights)
            elif provenance.agreement and same_panel(source.graders, provenance.graders):
                provenance.require_level(source.agreement or source.asked_agreement or provenance.agreement, weights)

    def prepare(self, contract: Contract, augmentation: Augmentation, splits: Sequence[Split]) -> None:
        """Read, check and cache everything that these splits need."""
        if self._prepared_for != (contract, augmentation):
            self._entries, self._prepared_for = {}, (contract, augmentation)
        # Ranks that start together wait for the first, and then find its work done.
        with filelock.FileLock(cache_folder() / f"{key_of(self.settings.root, self.settings.test_root)}.lock"):
            for split in splits:
                for source in self.selection.sources(split):
                    if (level := source.output_level(contract)) not in (contract.levels or (None,)):
                        raise ZooError(f"This model predicts agreement {name_some(contract.levels, 12)}, not {level}.")
                if split not in self._entries:
                    is_train = split == "train"
                    self._entries[split] = (
                        self._cut(contract, augmentation) if is_train else self._crop(contract, split)
                    )

    def _cut(self, contract: Contract, augmentation: Augmentation) -> list[Path]:
        contract = replace(contract, size=self.distillation_size or contract.size)
        size, given, pool = augmentation.cached_size(contract.size), self.settings.crops == "given", self.selection.pool
        reach = size / (contract.size * augmentation.detail)
        cut = partial(create_training_entries, contract=contract, size=size, reach=reach, given=given)
        # The whole pool, before it is split: a photograph is then decoded once for its crop and for its inspection.
        of_pool = dict(zip(pool, in_parallel(cut, pool, "Cropping images"), strict=True))
        unlabelled = in_parallel(cut, self.selection.unlabelled, "Cropping unlabelled images")
        self._unlabelled = [entry for by_profile in unlabelled for entry in by_profile.values()]
        self._training_entries = [(c, *item) for c in self.samples("train") for item in of_pool[c].items()]
        samples, names, entries = zip(*self._training_entries, strict=True)
        facts = [read_entry(entry, "labelled", "tight") for entry in entries]
        is_labelled = np.reshape([fact["labelled"] for fact in facts], (len(facts), len(contract.structures), -1))
        self._profile_fractions = _compute_profile_fractions(samples, names, is_labelled.any(2))
        tight = sum(cached.source.repeats for cached, fact in zip(samples, facts, strict=True) if fact["tight"])
        self._tight_share = tight / self.shown_per_epoch()
        for name in np.compress(~is_labelled.any((0, 2)), contract.structures):
            raise ZooError(
                f"No mask in {name_some(self.settings.roots)} labels a {name}, so the model's {name} would be "
                "arbitrary. Add a source that does."
            )
        return list(entries)

    def _crop(self, contract: Contract, split: Split) -> list[Path]:
        rule, title = self.crop_rule(contract), f"Cropping {split} images"
        rule = crop_rule("locator", contract) if split == "predict" and rule == "reference" else rule
        return list(in_parallel(lambda cached: scoring_entry(cached, contract, rule), self.samples(split), title))

    @property
    def _model(self) -> Any:
        return self.trainer.lightning_module if self.trainer else self.model

    def setup(self, stage: str | None = "fit") -> None:
        model = self._model
        splits: dict[str, list[Split]] = {"validate": ["val"], "test": ["test"], "predict": ["predict"]}
        self.prepare(model.contract, model.augmentation, splits.get(stage or "fit", ["train", "val"]))
        if stage == "fit" and self.trainer:
            model.provenance = self.provenance(model.contract).after(model.provenance)
            if model.profiles and not self.distillation_size:
                model.profiles.set_rows(self._profile_fractions)
        elif stage == "test" and self.trainer:
            self.require_like_levels(model.contract, model.provenance, "test", model.name)

    def train_dataloader(self) -> DataLoader[Any]:
        """A Trainer has its batches augmented on the device. Without one, they come augmented already."""
        self.prepare(self._model.contract, self._model.augmentation, ["train"])
        number = self.selection.training_sources.index
        names = list(self._profile_fractions)
        one_hot = dict(zip(names, np.eye(len(names), dtype=np.float32), strict=True))
        shown: list[Shown] = []
        for cached, name, entry in self._training_entries:
            fields = {"source": number(cached.source), "eye": _EYES.get(cached.metadata.eye or "", 0)}
            profile = {"profile": one_hot[name]} if self._model.contract.style_maps else {}
            shown += [(entry, fields | profile)] * cached.source.repeats
        batch_size = self.settings.batch_size or self._model.batch_size
        if not self.trainer:
            return plain_loader(shown, batch_size, self._augmented)
        return training_loader(shown, self.trainer, batch_size, self.settings.num_workers, self._first_epoch)

    def state_dict(self) -> dict[str, Any]:
        return {"next_epoch": self.trainer.current_epoch + 1 if self.trainer else 0}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._first_epoch = state_dict["next_epoch"]

    def val_dataloader(self) -> Any:
        return self._cases("val") if self.settings.validate else []

    def test_dataloader(self) -> DataLoader[Any]:
        return self._cases("test")

    def predict_dataloader(self) -> DataLoader[Any]:
        return self._cases("predict")

    def _cases(self, split: Split) -> DataLoader[Any]:
        self.prepare(self._model.contract, self._model.augmentation, [split])
        samples, entries, contract = self.samples(split), self._entries[split], self._model.contract
        profiles = self._model.get_profile_set() if contract.style_maps else ProfileSet()

        def case(index: int) -> Case:
            cached, (crops, shape) = samples[index], read_crops(entries[index])
            row = ImageScores(
                index=index,
                image=cached.sample.image.name,
                image_hash=cached.image_hash,
                reference_hash=cached.content_hash,
                data=cached.source.name,
                group=cached.group,
                diagnosis=cached.metadata.diagnosis,
            )
            profile = self.get_profile(cached.source, profiles)
            row.profile, level = profile.name, cached.source.output_level(contract)
            return Case(row, crops, shape, cached.reference().resized(shape), level, profile)

        return one_at_a_time(case, len(samples))

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch if isinstance(batch, Case) else super().transfer_batch_to_device(batch, device, dataloader_idx)

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if isinstance(batch, Case):
            return batch
        return self._augmented(self._with_unlabelled(batch) if self._unlabelled else batch)

    def _augmented(self, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        contract, augmentation = self._model.contract, self._model.augmentation
        images, tight = batch.pop("image"), batch.pop("tight")
        # Black padding would tell which source a crop is from, and so how large its cup tends to be.
        if share := max(augmentation.padding, self._tight_share if self._tight_share < 1 else 0):
            images = hide_surroundings(images, ~tight, share, 1 / (contract.span * augmentation.reach))
        batch |= {"image": images.float().div_(255), "target": batch["target"].float().div_(255)}
        return augmentation.apply(batch, self.distillation_size or contract.size)

    def _with_unlabelled(self, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """They come on top of a batch, so that an epoch has the same steps with them and without."""
        assert self.trainer
        count = math.ceil(len(batch["image"]) / 3)
        if self.distillation_size:
            return append_unlabelled(batch, self._unlabelled, count)
        if not self.teacher:
            raise ZooError("Unlabelled photographs need a teacher. Give the Trainer the callback zoo.AverageWeights().")
        if self.trainer.global_step < TEACHER_STARTS * self.trainer.estimated_stepping_batches:
            return batch
        with self.trainer.precision_plugin.forward_context():
            return append_unlabelled(batch, self._unlabelled, count, self.teacher)


def _compute_profile_fractions(
    samples: Sequence[CachedSample], names: Sequence[str], is_labelled: np.ndarray
) -> dict[str, list[float]]:
    """Weigh the profiles so that each data set counts once toward the default, for each structure that it labels."""
    labels = {name: is_labelled[np.equal(names, name)].any(0) for name in dict.fromkeys(names)}
    data_sets = {name: cached.source.get_profile_name() for cached, name in zip(samples, names, strict=True)}
    profile_counts = Counter(data_sets.values())
    weights = np.array([labels[name] / profile_counts[data_sets[name]] for name in labels])
    return dict(zip(labels, (weights / weights.sum(0).clip(min=1e-9)).tolist(), strict=True))
