"""ONNX graphs of a model: from `image`, RGB in 0..1, to `probabilities`, one map for each output.

In a pack, a model with style maps outputs its base and style maps instead.
"""

import json
import logging
import warnings
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from onnx import TensorProto, helper

from zoo.core.errors import ZooError
from zoo.datasets.drawn import draw_eye
from zoo.export.int8 import quantise_linear_layers
from zoo.files.writing import write_bytes
from zoo.models.base import ZooModel
from zoo.models.factory import first_names
from zoo.prediction.pipeline import Crop, take_crops
from zoo.prediction.runtime import OnnxNetwork

_TOLERANCE = 2e-3
_INT8_TOLERANCE = 0.003  # of a crop's pixels, which is a fifth of a pixel all around a disc
_ONNX_TYPES = {"F16": TensorProto.FLOAT16, "F32": TensorProto.FLOAT}
_Predict = Callable[[torch.Tensor], torch.Tensor]


class _ExportedModel(torch.nn.Module):
    def __init__(self, model: ZooModel, predict: _Predict) -> None:
        super().__init__()
        self.network, self.profiles = model.network, model.profiles
        self.predict = predict  # Only the method: a discriminator stays out of the graph.

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.predict(image)


def export(model: ZooModel, path: Path) -> float:
    """Write one self-contained file for any batch size. Returns its largest difference from torch."""
    graph = _trace(model, model.probabilities, batched=True)
    helper.set_model_props(graph, {"contract": json.dumps(asdict(replace(model.contract, style_maps=0)))})
    content = graph.SerializeToString()
    difference = check(model, model.probabilities, OnnxNetwork(content))
    write_bytes(path, content)
    return difference


def write_sharing_graph(model: ZooModel, tensors: Path, path: Path) -> None:
    """Write a graph that holds no weights, but points at their bytes in a safetensors file beside it."""
    with tensors.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_size))
    stored = {f"network.{key}": header[first] for key, first in first_names(model.network).items()}
    traced = _trace(model, model.predict_maps, batched=False)
    graph = traced.graph
    weights = [tensor for tensor in graph.initializer if stored.get(tensor.name, {}).get("dtype") in _ONNX_TYPES]
    # As inputs, the weights are out of the optimizer's reach. It would otherwise fold them into new tensors.
    for tensor in weights:
        graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        graph.initializer.remove(tensor)
    traced = onnxscript.optimizer.optimize(traced)
    graph = traced.graph
    del graph.input[1:]
    for tensor in weights:
        entry = stored[tensor.name]
        start, stop = entry["data_offsets"]
        pointer = graph.initializer.add(
            name=f"{tensor.name}.stored",
            data_type=_ONNX_TYPES[entry["dtype"]],
            dims=entry["shape"],
            data_location=TensorProto.EXTERNAL,
        )
        for key, value in (("location", tensors.name), ("offset", 8 + header_size + start), ("length", stop - start)):
            pointer.external_data.add(key=key, value=str(value))
        graph.node.insert(0, helper.make_node("Cast", [pointer.name], [tensor.name], to=tensor.data_type))
    _strip_notes(traced)
    path.write_bytes(traced.SerializeToString())


def quantise(model: ZooModel, path: Path) -> None:
    """Change a sharing graph to 8 bits, unless that moves its outlines."""
    graph = onnx.load(path, load_external_data=False)
    if not quantise_linear_layers(graph, path.parent):
        raise ZooError(f"{model.name} has no linear layers, so --int8 would not make it faster. Leave it out.")
    exact = OnnxNetwork(path)
    path.write_bytes(graph.SerializeToString())
    quick, crops = OnnxNetwork(path), [_demo_crop(model, seed) for seed in range(4)]
    # The base maps, which are logits, or else all the probabilities.
    channels, threshold = slice(None, None, 1 + model.contract.style_maps), 0 if model.profiles else 0.5
    moved = np.mean([((c.through(exact) > threshold) != (c.through(quick) > threshold))[channels] for c in crops])
    if moved > _INT8_TOLERANCE:
        raise ZooError(f"--int8 changes {moved:.1%} of the pixels that {model.name} decides on. Leave it out.")


def check(model: ZooModel, predict: _Predict, network: OnnxNetwork) -> float:
    """Refuse a graph that does not give torch's answer on a demo eye."""
    crop = _demo_crop(model.eval(), 0)
    expected = crop.through(lambda images: predict(torch.from_numpy(images)).detach().numpy())
    difference = float(np.abs(crop.through(network) - expected).max())
    if not difference < _TOLERANCE:
        raise ZooError(f"The ONNX graph of {model.name} differs from torch by {difference:.2g}, so it was not kept.")
    return difference


def _demo_crop(model: ZooModel, seed: int) -> Crop:
    pixels, masks = draw_eye(seed)
    return next(take_crops(pixels, model.contract, masks.circle()))


def _trace(model: ZooModel, predict: _Predict, *, batched: bool) -> onnx.ModelProto:
    example = torch.rand(2 if batched else 1, 3, model.contract.size, model.contract.size)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _ExportedModel(model.eval(), predict).eval(),
                (example,),
                input_names=["image"],
                output_names=["probabilities"],
                dynamic_shapes=({0: "batch"},) if batched else None,
                optimize=batched,
                verbose=False,
            )
    except Exception as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise ZooError(f"{model.name} cannot be exported to ONNX: {cause}") from error
    assert program
    graph = program.model_proto
    _strip_notes(graph)
    return graph


def _strip_notes(model: onnx.ModelProto) -> None:
    """The exporter notes a stack trace, with this machine's paths, on every node."""
    graph = model.graph
    del graph.value_info[:]
    function_nodes = (node for function in model.functions for node in function.node)
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer, *function_nodes):
        del part.metadata_props[:]
        part.ClearField("doc_string")
