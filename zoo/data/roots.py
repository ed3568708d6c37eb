"""From a `--data.root` value, which is `[READER:]DIR[,OPTION=VALUE...]` or a reader's name alone, to its data sets."""

import inspect
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from zoo.core.errors import ZooError, name_some, suggest
from zoo.core.registry import DATASETS, OURS
from zoo.data.sample_lists import LIST_OPTIONS, apply_sample_lists, inline_sample_list
from zoo.datasets.dataset import Dataset
from zoo.datasets.download import Download, one_of

# Every reader takes these. docs/data.md describes them.
COMMON_OPTIONS = ("name", "only", "part", "agreement", "patients", "check", *LIST_OPTIONS)


@dataclass(frozen=True)
class Root:
    reader: str | None
    folder: Path | None
    options: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Self:
        if not text.strip():
            raise ZooError("--data.root is empty. Name a folder, or leave the flag out to train on demo eyes.")
        reader, _, rest = text.partition(":")
        named = reader in DATASETS.names() and bool(rest)
        rest = rest if named else text
        options: dict[str, str] = {}
        # A folder's own name may hold a comma and an equals sign.
        while not Path(rest).expanduser().exists() and (option := re.fullmatch(r"(.+),\s*([a-z_]+)=([^,]+)", rest)):
            rest, options = option[1], {option[2]: option[3].strip(), **options}
        if not named and rest.removesuffix(":") in DATASETS.names() and not Path(rest).exists():
            return cls(rest.removesuffix(":"), None, options)
        return cls(reader if named else None, Path(rest).expanduser(), options)

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.reader, self.folder) if part)
        return ",".join([place, *(f"{key}={value}" for key, value in self.options.items())])

    def absolute(self) -> Self:
        """The same source, named so that it is found from any working directory."""
        lists = {key: inline_sample_list(value) for key, value in self.options.items() if key in LIST_OPTIONS}
        return replace(self, folder=self.folder and self.folder.absolute(), options=self.options | lists)

    def with_options(self, **options: str) -> Self:
        return replace(self, options=self.options | options)

    def read(self, other_folders: str = "folders", metadata: str | None = None) -> list[Dataset]:
        """A download that holds several data sets gives each of them, or the one that the option `only` names.

        `other_folders` is the reader for a folder that no reader recognises. `metadata` is the path of the table
        that names the patients in the `test` and `exclude` lists.
        """
        if self.folder and not self.folder.exists():
            raise ZooError(
                f"There is no folder {self.folder}. Name the data with --data.root DIR; docs/data.md says where to "
                "get some."
            )
        name = self.reader or _recognise(Download(self.folder)) or other_folders
        reader = DATASETS.load(name)
        own = list(inspect.signature(reader).parameters)[1:]
        for option in self.options.keys() - {*own, *COMMON_OPTIONS}:
            raise ZooError(f"The reader {name} has no option '{option}'. {suggest(option, [*own, *COMMON_OPTIONS])}")
        found = reader(self.folder, **{key: value for key, value in self.options.items() if key in own})
        datasets = found if isinstance(found, list) else [found]
        if not datasets or not all(isinstance(dataset, Dataset) for dataset in datasets):
            raise ZooError(f"The data set '{name}' returned a {type(found).__name__}, not a zoo.Dataset.")
        datasets = apply_sample_lists(datasets, self.options, metadata)
        only = self.options.get("only", "").lower()
        if not (chosen := [dataset for dataset in datasets if only in (dataset.name or "").lower()]):
            raise ZooError(f"{self.folder} holds {name_some((d.name for d in datasets), 10)}, and no '{only}'.")
        return [_part_of(dataset, self.options.get("part")) for dataset in chosen]


def _part_of(dataset: Dataset, part: str | None) -> Dataset:
    if not part:
        return dataset
    return (
        replace(dataset, test=())
        if one_of("part", part, ("train", "test")) == "train"
        else replace(dataset, train=(), val=())
    )


def _recognise(download: Download) -> str | None:
    # Plugins are imported only where none of our own readers knows the folder.
    for ours in (True, False):
        names = []
        for entry in (entry for entry in DATASETS.entries() if (entry.package == OURS) == ours):
            with suppress(ZooError):  # A broken plugin harms no other reader.
                if (test := getattr(DATASETS.load(entry.name), "recognises", None)) and test(download):
                    names.append(entry.name)
        if len(names) > 1:
            raise ZooError(f"{download.root} holds several data sets: {name_some(names, 10)}. Name each one's folder.")
        if names:
            return names[0]
        if ours and download.has(r"(images?|masks?)/.+") and download.has(r"(masks?|labels?|annotations?)/.+"):
            break
    return None
