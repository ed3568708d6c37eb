"""The configs and studies that come with the package."""

from pathlib import Path

from zoo.core.errors import ZooError, suggest

# Inside the package when installed from a wheel, and beside it in a clone.
RECIPES = next(p / "recipes" for p in Path(__file__).parents[1:3] if (p / "recipes").is_dir())
STUDIES = RECIPES / "studies"


def recipe_names(folder: Path = RECIPES) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.yaml"))


def find_recipe(name: str, folder: Path = RECIPES) -> Path:
    for path in (Path(name), folder / f"{name}.yaml"):
        if path.is_file():
            return path
    raise ZooError(f"'{name}' is neither a file nor a recipe. {suggest(name, recipe_names(folder))}")
