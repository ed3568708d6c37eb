"""A source: one data set as a run uses it, with its name and its agreement level."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

from zoo.core.agreement import equivalent_level, majority, same_panel
from zoo.core.contract import Contract
from zoo.core.errors import ZooError, name_some
from zoo.core.profiles import normalize_profile_name
from zoo.data.roots import Root
from zoo.datasets.dataset import Dataset, Sample

OWN_DATA = "own data"


@dataclass(eq=False)
class Source:
    """
    Attributes:
        root: What names this data set, and no other, to `--data.root`.
        name: For the console and the run folder. It may be a private folder's name.
        shared_name: For W&B and packs. It is one that the user or a reader gave, or else "own data".
        asked_agreement: `--data.agreement`.
        is_official_test: Whether it stands for a public data set's own test part, with its own references.
    """

    root: Root
    dataset: Dataset
    name: str
    shared_name: str
    repeats: int = 1
    asked_agreement: int | None = None
    is_official_test: bool = False

    @property
    def samples(self) -> list[Sample]:
        return [*self.dataset.train, *self.dataset.val, *self.dataset.test]

    @cached_property
    def levels(self) -> tuple[int, ...]:
        return next((sample.levels for sample in self.samples if sample.levels), ())

    @cached_property
    def graders(self) -> int | None:
        return next((sample.panel for sample in self.samples if sample.panel), None) if self.levels else None

    @property
    def official_agreement(self) -> int | None:
        if len(self.levels) < 2:
            return next(iter(self.levels), None)
        return self.dataset.agreement or majority(max(self.levels))

    @cached_property
    def agreement(self) -> int | None:
        """The level that its references are read at. None if they declare none."""
        if not self.levels:
            return None
        written = self.root.options.get("agreement")
        level = (int(written) if written.isdigit() else -1) if written else self.asked_agreement
        level = level or self.official_agreement
        for sample in self.samples:
            if sample.levels and level not in sample.levels:
                raise ZooError(
                    f"The references of {sample.image.parent} are at agreement {name_some(sample.levels, 12)}, and "
                    f"not at {written or level}. Levels cannot be mixed: give --data.agreement {sample.levels[-1]}, or "
                    "set each source's own, as in DIR,agreement=2."
                )
        return level

    @property
    def is_checked(self) -> bool:
        return self.dataset.check and self.root.options.get("check", "true").lower() not in ("false", "no", "0")

    @property
    def patient_register(self) -> str:
        """Patient 7 of one clinic is not patient 7 of another, unless the user gives both sources one register."""
        return self.root.options.get("patients") or self.dataset.patients or f"source {self.name}"

    def get_profile_name(self, grader: int | None = None) -> str:
        """Return the profile of its reference, or of grader number `grader`. Parts of one data set share theirs."""
        suffix = grader or self.root.options.get("grader", "")
        return normalize_profile_name(f"{self.dataset.name or self.shared_name} {suffix}")

    def output_level(self, contract: Contract) -> int | None:
        """The output of a model with several levels that stands for this source's references."""
        level = self.agreement or self.asked_agreement
        if level and self.graders and not same_panel(self.graders, contract.graders):
            is_official = level == self.official_agreement
            level = None if is_official else equivalent_level(level, self.graders, contract.graders)
        return contract.output_level(level)

    def taught_levels(self, contract: Contract) -> dict[int | None, int | None]:
        """For each level of a model that these references can teach, the level to read them at.

        One opinion teaches one level. A panel of another size teaches each level by its share of the votes. With
        style maps, a smaller panel teaches only one level: it would pull adjacent levels together.
        """
        taught: dict[int | None, int | None] = {}
        if len(self.levels) > 1 and self.graders and (not contract.style_maps or self.graders >= contract.graders):
            taught = {level: equivalent_level(level, contract.graders, self.graders) for level in contract.levels}
        return taught | {self.output_level(contract): self.agreement}


def read_sources(
    roots: Sequence[str],
    agreement: int | None,
    repeats: Sequence[int] | None = None,
    other_folders: str = "folders",
    metadata: str | None = None,
) -> list[Source]:
    sources: list[Source] = []
    unnamed = (OWN_DATA if number == 1 else f"{OWN_DATA} {number}" for number in count(1))
    for text, times in zip(roots, repeats or [1] * len(roots), strict=True):
        root = Root.parse(text)
        datasets = root.read(other_folders, metadata)
        if len(datasets) > 1 and "name" in root.options:
            raise ZooError(f"{root.folder} holds several data sets. To name one, choose it with only=, as well.")
        for dataset in datasets:
            own_root = root.with_options(only=str(dataset.name)) if len(datasets) > 1 else root
            shared = root.options.get("name") or dataset.name
            name = shared or (root.folder.resolve().name if root.folder else "") or OWN_DATA
            sources.append(Source(own_root, dataset, name, shared or next(unnamed), times, agreement))
    return _named_apart(sources)


def check_one_level(sources: Sequence[Source]) -> None:
    """Panels of one size must be read at one level, unless the user has set a source's own."""
    levelled = [source for source in sources if source.agreement and "agreement" not in source.root.options]
    for first, second in ((a, b) for a in levelled for b in levelled if a.agreement != b.agreement):
        if same_panel(first.graders, second.graders):
            raise ZooError(
                f"The references of {first.name} are at agreement {first.agreement}, and those of {second.name} at "
                f"{second.agreement}. Levels cannot be mixed: choose one with --data.agreement."
            )


def _named_apart(sources: list[Source]) -> list[Source]:
    """Namesakes get their folders' names too, and a number where even those are the same."""
    names = Counter(source.name for source in sources)
    used: Counter[str] = Counter()
    shared: Counter[str] = Counter()
    named = []
    for source in sources:
        name, folder = source.name, source.root.folder and source.root.folder.resolve()
        if names[name] > 1 and folder:
            name = f"{folder.parent.name}/{name}" if name == folder.name else f"{name} ({folder.name})"
        used[name] += 1
        shared[source.shared_name] += 1
        own, given = _numbered(name, used[name]), _numbered(source.shared_name, shared[source.shared_name])
        named.append(replace(source, name=own, shared_name=given))
    return named


def _numbered(name: str, number: int) -> str:
    return f"{name} {number}" if number > 1 else name
