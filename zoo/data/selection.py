"""Which photographs are trained, validated and tested on."""

import sys
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, name_some
from zoo.core.progress import in_parallel
from zoo.core.provenance import Provenance
from zoo.data.cached_sample import CachedSample
from zoo.data.roots import COMMON_OPTIONS
from zoo.data.sample_lists import LIST_OPTIONS
from zoo.data.settings import DataSettings, Split, as_list
from zoo.data.sources import Source, check_one_level, read_sources
from zoo.data.splits import Member, assign_folds, join
from zoo.datasets.dataset import Sample
from zoo.datasets.folders import pair
from zoo.imaging.fingerprint import FingerprintIndex
from zoo.imaging.metadata_table import read_metadata
from zoo.prediction.locator import DiscLocator
from zoo.references.declaration import DECLARATION
from zoo.references.folder import MaskFolder

_KEEP_OFFICIAL_TEST = set(COMMON_OPTIONS) - set(LIST_OPTIONS)  # options that leave a test part as it was published


class Selection:
    """
    Attributes:
        saved_val: The hashes of a run's validation images. A run that goes on keeps the split that it began with.
        fitted_images: The hashes of the images that a grader profile was fitted to. Their patients are not scored.
    """

    def __init__(self, settings: DataSettings) -> None:
        settings.check()
        self.settings = settings
        self.saved_val: Collection[str] | None = None
        self.fitted_images: Collection[str] = ()

    @cached_property
    def locator(self) -> DiscLocator:
        return DiscLocator()

    def _read_sources(self, roots: Sequence[str], **options: Any) -> list[Source]:
        """Read `roots`, and report the images that each source leaves out."""
        sources = read_sources(roots, self.settings.agreement, metadata=self.settings.metadata, **options)
        for source in sources:
            if skipped := source.dataset.skipped:
                names = name_some((f"{image.name} ({reason})" for image, reason in skipped.items()), 10)
                print(f"{source.name}: skipped {len(skipped)} of its images: {names}.", file=sys.stderr)
        return sources

    @cached_property
    def training_sources(self) -> list[Source]:
        sources = self._read_sources(self.settings.roots, repeats=self.settings.repeats)
        check_one_level(sources)
        return sources

    @cached_property
    def test_sources(self) -> list[Source]:
        """A data set that is named for testing and has no test part is all test."""
        named = as_list(self.settings.test_root)
        sources = []
        for source in self._read_sources(named or self.settings.roots):
            if test := source.dataset.test or (source.samples if named else []):
                graders = next((sample.panel for sample in source.samples if sample.panel), None)
                test = [replace(sample, graders=graders) for sample in test]
                has_own_way = self.settings.test_masks or source.root.options.keys() - _KEEP_OFFICIAL_TEST
                is_official = bool(source.dataset.name and source.dataset.test and not has_own_way)
                dataset = replace(source.dataset, train=(), val=(), test=test)
                sources.append(replace(source, dataset=dataset, is_official_test=is_official))
        if not sources:
            raise ZooError("The training data has no test part. Name a folder to test on: zoo test RUN --data.root DIR")
        return self._with_test_masks(sources) if self.settings.test_masks else sources

    @cached_property
    def unlabelled_sources(self) -> list[Source]:
        return self._read_sources(as_list(self.settings.unlabelled), other_folders="photographs")

    @cached_property
    def unlabelled(self) -> list[CachedSample]:
        """Their training parts' photographs that show a disc, less those tied to a validation photograph."""
        offered = [
            CachedSample(Sample(sample.image, patient=sample.patient), source, self.locator)
            for source in self.unlabelled_sources
            for sample in (*source.dataset.train, *source.dataset.val)
        ]
        if not self.unlabelled_sources:
            return []
        offered, validated = self._with_table(offered), self.samples("val")
        ties = {tie for own in _ties(validated, validated) for tie in own}
        kept = [c for c, own in zip(offered, _ties(offered, validated), strict=True) if ties.isdisjoint(own)]
        kept = [cached for cached in kept if cached.inspection.span]
        for source in set(self.unlabelled_sources) - {cached.source for cached in kept}:
            raise ZooError(f"{source.name} has no training photograph with an optic disc, but for validation images.")
        return kept

    def sources(self, split: Split) -> list[Source]:
        if split == "predict":
            return list(dict.fromkeys(cached.source for cached in self._predicted))
        return self.test_sources if split == "test" else self.training_sources

    @cached_property
    def _predicted(self) -> list[CachedSample]:
        """They need no references."""
        named = as_list(self.settings.test_root) or self.settings.roots
        return [
            CachedSample(Sample(sample.image), source, self.locator)
            for source in self._read_sources(named, other_folders="photographs")
            for sample in source.dataset.test or source.samples
        ]

    def samples(self, split: Split) -> list[CachedSample]:
        if split == "predict":
            return self._predicted
        return self._test_samples if split == "test" else self._split[split]

    @cached_property
    def pool(self) -> list[CachedSample]:
        """The photographs that are split into a training and a validation part."""
        pool = []
        for source in self.training_sources:
            train, val = source.dataset.train, source.dataset.val
            _require_references(source, [*train, *val], "training")
            pool += [CachedSample(sample, source, self.locator) for sample in train]
            # A validation part that has come without its training part is split like any other.
            pool += [CachedSample(sample, source, self.locator, official_val=bool(train)) for sample in val]
        return self._with_table(pool)

    @cached_property
    def _split(self) -> dict[str, list[CachedSample]]:
        settings, pool = self.settings, self.pool
        _group(pool)
        if not settings.validate:
            return {"train": pool, "val": []}
        if self.saved_val is None:
            self._require_all_patients_or_none()
            sizes = in_parallel(CachedSample.cup_size, pool, "Reading masks")
            number = self.training_sources.index
            members = [
                Member(number(c.source), c.group, size, c.official_val) for c, size in zip(pool, sizes, strict=True)
            ]
            is_val = [fold == settings.fold for fold in assign_folds(members, settings.folds, settings.split_seed)]
        else:
            is_val = [cached.image_hash in self.saved_val for cached in pool]
        split: dict[str, list[CachedSample]] = {"train": [], "val": []}
        for cached, validated in zip(pool, is_val, strict=True):
            split["val" if validated else "train"].append(cached)
        if self.saved_val is None and not all(split.values()):
            raise ZooError(
                f"{name_some(settings.roots)} has too few photographs or patients for fold {settings.fold} of "
                f"{settings.folds}. Add more, or train on all of them with --data.validate false."
            )
        return split | {"val": self._drop_fitted_patients(split["val"], pool)}

    def _drop_fitted_patients(self, samples: list[CachedSample], pool: list[CachedSample]) -> list[CachedSample]:
        groups = {cached.group for cached in pool if cached.image_hash in self.fitted_images}
        kept = [cached for cached in samples if cached.group not in groups]
        if dropped_count := len(samples) - len(kept):
            message = f"{dropped_count} images are not scored, because the profile was fitted to their patients."
            if not kept:
                raise ZooError(message)
            print(message, file=sys.stderr)
        return kept

    @cached_property
    def _test_samples(self) -> list[CachedSample]:
        samples = [CachedSample(s, source, self.locator) for source in self.test_sources for s in source.dataset.test]
        samples = self._with_table(samples, for_test=True)
        for source in self.test_sources:
            check_one_level([source])
            own = [cached for cached in samples if cached.source is source]
            # Diagnoses alone give the glaucoma AUC.
            only_diagnosed = all(c.metadata.diagnosis and not c.sample.read_masks for c in own)
            if not only_diagnosed or any(cached.sample.graders for cached in own):
                _require_references(source, source.dataset.test, "test")
        _group(samples)
        return self._drop_fitted_patients(samples, samples)

    def _with_table(self, samples: list[CachedSample], *, for_test: bool = False) -> list[CachedSample]:
        if self.settings.metadata is None:
            return samples
        sources = self.test_sources if for_test else [*self.training_sources, *self.unlabelled_sources]
        images = [sample.image for source in sources for sample in source.samples]
        images += [image for source in sources for image in source.dataset.skipped]
        table = read_metadata(Path(self.settings.metadata), images, may_list_none=for_test)
        if table.unmatched and not for_test:  # A test inherits its run's table, which lists the training images too.
            print(table.note, file=sys.stderr)
        return [replace(cached, listed=table.facts.get(cached.sample.image, cached.listed)) for cached in samples]

    def _require_all_patients_or_none(self) -> None:
        """A row that is missing or misspelt would let a patient onto both sides. Public sets need no rows."""
        if (table := self.settings.metadata) is None:
            return
        if not any(cached.patient or cached.listed.diagnosis for cached in self.pool):
            raise ZooError(f"{table} names no patients. Call the column that identifies them 'patient'.")
        for source in self.training_sources:
            own = [cached for cached in self.pool if cached.source is source]
            unknown = [cached.sample.image.name for cached in own if not cached.metadata.patient]
            if 0 < len(unknown) < len(own):
                raise ZooError(f"{table} gives no patient for {name_some(unknown)}, but does for others.")

    def _with_test_masks(self, sources: list[Source]) -> list[Source]:
        masks, stated = MaskFolder(Path(str(self.settings.test_masks))), self.settings.test_agreement
        if masks.voters == 1 and len({masks.agreement, stated} - {None}) > 1:
            raise ZooError(f"{masks.folder} declares agreement {masks.agreement}, not {stated}.")
        level, panel = stated or masks.agreement, next((s.dataset.test[0].graders for s in sources), None)
        if panel and not level:
            raise ZooError(
                f"Say how many of the {panel} graders agree on the masks in {masks.folder}: pass "
                f"--data.test_agreement N, or write 'agreement: N' in its {DECLARATION}."
            )
        images = {sample.image: Path(sample.image.name) for source in sources for sample in source.dataset.test}
        paired = {sample.image: sample for sample in pair(images, masks)}
        changed = []
        for source in sources:
            test = [
                replace(
                    sample,
                    read_masks=paired[sample.image].read_masks,
                    mask_files=paired[sample.image].mask_files,
                    levels=masks.levels or ((level,) if level else ()),
                    graders=masks.graders or panel,
                    read_opinions=None,
                )
                for sample in source.dataset.test
            ]
            dataset = replace(source.dataset, test=test, agreement=level, check=masks.declared.check)
            changed.append(replace(source, dataset=dataset))
        return changed


def seen_by(provenance: Provenance, samples: Sequence[CachedSample]) -> list[bool]:
    """For each photograph, whether some weights have learnt from it or from a copy of it."""
    hashes, index = set(provenance.image_hashes), FingerprintIndex(provenance.fingerprints)
    return [cached.image_hash in hashes or bool(index.matches(cached.views())) for cached in samples]


def _ties(samples: Sequence[CachedSample], among: Sequence[CachedSample]) -> list[list[Hashable]]:
    """For each sample: its hash, those of its copies among the others, and its patient."""
    list(in_parallel(lambda cached: cached.inspection, samples, "Checking photographs"))
    printed = [cached for cached in among if cached.inspection.fingerprint]
    index = FingerprintIndex([str(cached.inspection.fingerprint) for cached in printed])
    copies = in_parallel(lambda cached: index.matches(cached.views()), samples, "Looking for copies")
    return [
        [
            cached.image_hash,
            *(printed[match].image_hash for match in matches),
            *([(cached.source.patient_register, cached.patient)] if cached.patient else []),
        ]
        for cached, matches in zip(samples, copies, strict=True)
    ]


def _group(samples: Sequence[CachedSample]) -> None:
    """Give each sample the group that it shares with its copies and with its patient's other photographs."""
    groups = defaultdict(list)
    for cached, group in zip(samples, join(_ties(samples, samples)), strict=True):
        groups[group].append(cached)
    for members in groups.values():
        name = min(cached.image_hash for cached in members)  # It says nothing about the patient.
        for cached in members:
            cached.group = name


def _require_references(source: Source, samples: Sequence, part: str) -> None:
    lacking = [sample.image.name for sample in samples if not sample.read_masks]
    if not samples:
        raise ZooError(f"{source.name} has no {part} images in {source.root.folder}.")
    if lacking:
        hint = " Name some with --data.test_masks DIR." if part == "test" else ""
        raise ZooError(
            f"The {part} images of {source.name} have no references, such as {name_some(lacking)}. Is that part of "
            f"the download in {source.root.folder} too?{hint}"
        )
