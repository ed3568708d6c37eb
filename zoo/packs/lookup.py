"""From what a user typed to a pack or a checkpoint."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path

from zoo.core.errors import ZooError, name_some, suggest
from zoo.core.install import format_pip_command
from zoo.core.registry import PACKS
from zoo.packs import hub
from zoo.packs.pack import MANIFEST, Pack
from zoo.runs.folder import Run

DEFAULT_PACK = "onh_net"
_IN_CLONE = Path(__file__).parents[2] / "weights"


Weights = str | Path


def each_of(weights: Weights | Sequence[Weights]) -> list[Weights]:
    """A folder that holds the folds or seeds of one setting stands for them all."""
    named: list[Weights] = []
    for own in [weights] if isinstance(weights, str | Path) else weights:
        runs = [Run(path) for path in sorted(Path(own).expanduser().glob("*")) if Run(path).exists()]
        are_folds = len(runs) > 1 and all(run.setting() == runs[0].setting() for run in runs)
        named += [run.folder for run in runs] if are_folds and not Run(Path(own)).exists() else [own]
    if not named:
        raise ZooError("The list of weights is empty.")
    return list(dict.fromkeys(named))


def find_weights(weights: Weights) -> Pack | Path:
    """The pack, or the checkpoint file, that a name, an address on the Hub or a path stands for."""
    is_on_hub = str(weights).startswith(hub.PREFIX)
    path = hub.download_pack(str(weights)) if is_on_hub else Path(weights).expanduser()
    if (run := Run(path)).exists():
        if not run.best.exists():
            raise ZooError(f"{path} has not finished an epoch yet. Go on with: zoo fit --resume {path}")
        return run.best
    for manifest in (path / MANIFEST, *path.glob(f"zoo_weights_*/{MANIFEST}")):
        if manifest.is_file():
            return Pack(manifest.parent)
    if is_on_hub:
        raise ZooError(f"{weights} holds no pack of fundus-zoo: it has no {MANIFEST}.")
    if str(weights) in PACKS.names():
        return Pack(installed_folder(str(weights)))
    if path.suffix == ".whl":
        raise ZooError(f"Install the wheel first, then give the pack's name: {format_pip_command('install', path)}")
    if path.suffix == ".ckpt" and path.is_file():
        return path
    if inside := [other for other in sorted(path.glob("*")) if Run(other).exists()]:
        raise ZooError(f"{path} holds runs, but is none itself. Name one of them: {name_some(inside)}.")
    if path.exists():
        raise ZooError(f"{path} is no run folder, .ckpt file or weights pack.")
    if len(path.parts) > 1 and (runs := [str(other) for other in path.parent.glob("*") if Run(other).exists()]):
        raise ZooError(f"There is no {path}. {suggest(str(path), runs)}")
    if str(weights) == DEFAULT_PACK or (_IN_CLONE / str(weights) / "pyproject.toml").is_file():
        raise ZooError(f"The pack {weights} is not installed. {_how_to_install(str(weights))}")
    if PACKS.names():
        raise ZooError(f"'{weights}' is no run, no file and no installed pack. {suggest(str(weights), PACKS.names())}")
    raise ZooError(f"'{weights}' is no run and no file, and no weights are installed. {_how_to_install()}")


def list_available_packs() -> list[Weights]:
    """Return the names of the installed packs, and the directories of those in this clone."""
    return [*PACKS.names(), *sorted(_IN_CLONE.glob("*/zoo_weights_*"))]


def default_weights() -> str:
    """Ours, or else the one installed pack. Among several others, only the user can say which to trust."""
    names = PACKS.names()
    if not names:
        raise ZooError(f"No weights are installed. {_how_to_install()}")
    if DEFAULT_PACK in names:
        return DEFAULT_PACK
    if len(names) > 1:
        raise ZooError(f"Several packs are installed. Choose one with --weights: {', '.join(names)}.")
    return names[0]


def _how_to_install(name: str = DEFAULT_PACK) -> str:
    """The command takes a path, because the packs are not on PyPI."""
    if (_IN_CLONE / name / "pyproject.toml").is_file():
        return f"To install {name}:\n    {format_pip_command('install', _IN_CLONE / name)}"
    command = format_pip_command("install", f"./weights/{name}")
    return f"To install {name}, run this in a clone of the fundus-zoo repository:\n    {command}"


def installed_folder(name: str) -> Path:
    """Found without importing the pack, so that using one runs none of its code."""
    entry = PACKS.find(name)
    spec = importlib.util.find_spec(entry.target)
    if not spec or not spec.origin or not Path(spec.origin).with_name(MANIFEST).is_file():
        raise ZooError(f"The files of {entry.package} are missing. Install the pack again.")
    return Path(spec.origin).parent
