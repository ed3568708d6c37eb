"""Write a model as one ONNX file, checked against torch."""

import argparse
from pathlib import Path

from zoo.core.errors import ZooError, name_some
from zoo.packs.lookup import find_weights


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("zoo export", description=__doc__)
    parser.add_argument("weights", metavar="RUN", help="a run folder, or a pack's name or folder")
    parser.add_argument("--out", type=Path, default=Path("model.onnx"), metavar="FILE", help="by default, model.onnx")
    options = parser.parse_args(arguments)
    if options.out.exists():
        raise ZooError(f"{options.out} exists, and is never overwritten. Name a new file with --out.")
    find_weights(options.weights)  # Fails before torch is loaded.
    from zoo.export.graph import export
    from zoo.models.factory import read_trained

    model = read_trained(options.weights).build()
    difference = export(model, options.out)
    size, contract = model.contract.size, model.contract
    print(f"Wrote {options.out}. It differs from torch by at most {difference:.1e} on a demo eye.")
    print(f"Input   image: (batch, 3, {size}, {size}), RGB in 0..1")
    levels = f", each at agreement {name_some(contract.levels, contract.graders)}" if contract.levels else ""
    maps = " and ".join(contract.structures) + levels
    print(f"Output  probabilities: (batch, {contract.channels}, {size}, {size}), {maps}")
