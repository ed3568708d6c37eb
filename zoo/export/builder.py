"""Building a pack from a run, and a wheel from a pack."""

import contextlib
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import safetensors.torch
import torch
from flit_core import buildapi

from zoo.core.errors import ZooError
from zoo.core.registry import PACKS
from zoo.core.version import __version__
from zoo.export.calibration import HeldOut, calibrate
from zoo.export.card import describe_starting_weights, model_card
from zoo.export.folds import cross_validate
from zoo.export.graph import check, quantise, write_sharing_graph
from zoo.files.folders import is_unused
from zoo.files.hashing import file_hash
from zoo.files.writing import naming, write_text
from zoo.models.factory import Trained, first_names, read_trained
from zoo.packs.manifest import MANIFEST_FORMAT, Calibration, CrossValidation, Manifest
from zoo.packs.pack import CARD, GRAPH, MANIFEST, TENSORS
from zoo.prediction.runtime import OnnxNetwork
from zoo.runs.folder import Run

_PROJECT = """\
[build-system]
requires = ["flit-core>=3.11,<5"]
build-backend = "flit_core.buildapi"

[project]
name = "fundus-zoo-weights-{dashed}"
version = "{version}"
description = "{summary}"
readme = "{package}/{card}"
# The card lists what the weights have learnt from, and under which terms.
license = "LicenseRef-Training-Data-Terms"
license-files = ["{package}/{card}"]

[project.entry-points."{group}"]
{name} = "{package}"

[tool.flit.module]
name = "{package}"
"""


def build_project(
    weights: str, name: str | None, version: str, out: Path | None, notes: str, folds: Sequence[Run], int8: bool
) -> tuple[Path, Path]:
    """Write a folder that pip installs, with a wheel in its dist/. Returns both."""
    trained = read_trained(weights)
    name = name or str(trained.description.model)
    if not re.fullmatch(r"[a-z]([a-z0-9_]*[a-z0-9])?", name):
        raise ZooError(f"'{name}' cannot name a pack. Give --name in lower-case letters, digits and underscores.")
    if not re.fullmatch(r"\d+(\.\d+)*", version):
        raise ZooError(f"'{version}' is no version. Write it as 1.0.")
    out = out or Path("weights") / name
    if not is_unused(out):
        raise ZooError(f"{out} is in use, and is never overwritten. Choose another --name or --out.")
    validation, held_out = cross_validate(folds, trained) if folds else (None, [])
    package = f"zoo_weights_{name}"
    demo = ", trained on demo eyes only" if trained.description.provenance.demo else ""
    summary = f"{trained.description.model} weights for fundus-zoo{demo}"
    with staging(out) as folder:
        write_pack(trained, folder / package, name, notes, validation, held_out, int8)
        write_text(folder / package / "__init__.py", f'"""{summary}."""\n')
        fields = {"name": name, "dashed": name.replace("_", "-"), "version": version, "summary": summary}
        write_text(folder / "pyproject.toml", _PROJECT.format(package=package, card=CARD, group=PACKS.group, **fields))
        (folder / "dist").mkdir()
        with contextlib.chdir(folder):
            wheel = buildapi.build_wheel("dist")
    return out, out / "dist" / wheel


def write_pack(
    trained: Trained,
    folder: Path,
    name: str,
    notes: str = "",
    cross_validation: CrossValidation | None = None,
    held_out: Sequence[HeldOut] = (),
    int8: bool = False,
) -> None:
    folder.mkdir(exist_ok=True)
    model = trained.build()
    state = model.network.state_dict()
    tensors = {key: _halved(state[key]) for key in set(first_names(model.network).values())}
    (folder / TENSORS).write_bytes(safetensors.torch.save(tensors))
    write_sharing_graph(model, folder / TENSORS, folder / GRAPH)
    Trained(trained.description, tensors, folder / TENSORS).load_into(model)
    check(model, model.predict_maps, OnnxNetwork(folder / GRAPH))
    if int8:
        quantise(model, folder / GRAPH)
    calibration, typical = trained.calibration(), trained.typical_unsureness()
    if typical and (held_out or not calibration):
        calibration = calibrate(typical, held_out, by_data_set=bool(cross_validation and cross_validation.by_data_set))
    manifest = Manifest(
        name=name,
        written_by=__version__,
        model=model.name,
        # A file that the encoder started from is not needed again, and its path is nobody else's business.
        arguments={key: None if key.endswith("_file") else value for key, value in model.hparams.items()},
        contract=model.contract,
        provenance=model.provenance,
        profiles=trained.description.profiles,
        starting_weights=list(map(describe_starting_weights, model.starting_weights())),
        training=trained.budget(),
        scores={label: scores.shared() for label, scores in trained.scores().items()},
        cross_validation=cross_validation,
        calibration=calibration or Calibration(),
        int8=int8,
        sha256={file: file_hash(folder / file) for file in (TENSORS, GRAPH)},
    )
    MANIFEST_FORMAT.write(folder / MANIFEST, manifest)
    write_text(folder / CARD, model_card(manifest, notes))


@contextlib.contextmanager
def staging(destination: Path) -> Iterator[Path]:
    """A folder whose content moves to the destination once it is complete."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with naming(destination), tempfile.TemporaryDirectory(prefix=".", dir=destination.parent) as temporary:
        folder = Path(temporary).absolute() / "staged"
        folder.mkdir()
        yield folder
        if not destination.exists():
            folder.rename(destination)
        elif is_unused(destination):
            for path in folder.iterdir():
                path.rename(destination / path.name)


def _halved(tensor: torch.Tensor) -> torch.Tensor:
    fits = tensor.is_floating_point() and bool(tensor.half().isfinite().all())
    return (tensor.half() if fits else tensor).contiguous()
