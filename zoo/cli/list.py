"""Show the models, data sets, recipes and installed weights."""

import argparse
from collections import Counter
from contextlib import suppress
from pathlib import Path

from zoo.core.errors import ZooError
from zoo.core.install import format_pip_command
from zoo.core.profiles import DEFAULT_PROFILE
from zoo.core.registry import DATASETS, MODELS, OURS, PACKS, Registry
from zoo.packs.lookup import installed_folder
from zoo.packs.manifest import MANIFEST_FORMAT
from zoo.packs.pack import MANIFEST
from zoo.training.recipes import RECIPES, STUDIES, recipe_names


def main(arguments: list[str]) -> None:
    argparse.ArgumentParser("zoo list", description=__doc__).parse_args(arguments)
    sections = {
        "Models (zoo fit --model NAME)": _described(MODELS),
        "Data sets (--data.root DIR, or NAME:DIR)": _described(DATASETS),
        "Recipes (zoo fit --config NAME)": _recipes(RECIPES),
        "Studies (zoo study NAME)": _recipes(STUDIES),
        "Installed weights (zoo predict --weights NAME)": _described(PACKS)
        or [("none", f"in a clone: {format_pip_command('install', './weights/onh_net')}")],
    }
    for name in PACKS.names():
        with suppress(ZooError, OSError):  # A damaged pack is reported when it is used.
            if profiles := MANIFEST_FORMAT.read(installed_folder(name) / MANIFEST).profiles.weights:
                rows = [(name, ", ".join([DEFAULT_PROFILE, *profiles]))]
                sections.setdefault("Grader profiles (--profile NAME)", []).extend(rows)
    width = max(len(name) for rows in sections.values() for name, _ in rows) + 2
    for title, rows in sections.items():
        print(title, *(f"  {name:{width}}{summary}" for name, summary in rows), "", sep="\n")


def _described(registry: Registry) -> list[tuple[str, str]]:
    entries = registry.entries()
    uses = Counter(entry.name for entry in entries)
    rows = []
    for entry in entries:
        origin = "" if entry.package == OURS else f" [{entry.package}]"
        clash = " (unusable: two packages offer this name)" if uses[entry.name] > 1 else ""
        rows.append((entry.name, f"{entry.summary}{origin}{clash}".strip()))
    return rows


def _recipes(folder: Path) -> list[tuple[str, str]]:
    texts = {name: (folder / f"{name}.yaml").read_text(encoding="utf-8") for name in recipe_names(folder)}
    return [(name, text.partition("\n")[0].lstrip("# ")) for name, text in texts.items()]
