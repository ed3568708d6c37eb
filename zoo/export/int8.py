"""Running a graph's linear layers in 8-bit integers, which takes a CPU about a third of the time."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

_RUNTIME = "com.microsoft"
_TOP = 63  # Seven bits for the weights: with eight, the sums overflow on a CPU without VNNI.


def quantise_linear_layers(model: onnx.ModelProto, folder: Path) -> int:
    """Returns how many there were. `folder` holds the graph's tensors.

    The graph itself rounds the weights, once, as it is loaded. So it still shares its tensors with torch.
    """
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
    stored |= {n.output[0]: stored[n.input[0]] for n in graph.node if n.op_type == "Cast" and n.input[0] in stored}
    # torch keeps a layer's matrix with a row for each output, and turns it for the product.
    turned = {n.output[0]: n.input[0] for n in graph.node if n.op_type == "Transpose" and n.input[0] in stored}
    nodes, count = [], 0
    for node in graph.node:
        if node.op_type == "MatMul" and (weights := turned.get(node.input[1])):
            copy = onnx.TensorProto.FromString(stored[weights].SerializeToString())  # Reading would embed the tensor.
            largest = np.abs(numpy_helper.to_array(copy, str(folder)).astype(np.float32)).max(axis=1)
            nodes += _in_int8(graph, node, weights, np.maximum(largest, 1e-12) / _TOP)
            count += 1
        else:
            nodes.append(node)
    if count:
        used = {name for node in nodes for name in node.input}
        graph.ClearField("node")
        graph.node.extend(node for node in nodes if node.output[0] in used or node.output[0] not in turned)
        model.opset_import.append(helper.make_opsetid(_RUNTIME, 1))
    return count


def _in_int8(graph: onnx.GraphProto, product: onnx.NodeProto, weights: str, scales: np.ndarray) -> list[onnx.NodeProto]:
    """Each output has its own scale."""
    scale, zero, rounded, turned = (f"{product.output[0]}.{part}" for part in ("scale", "zero", "rounded", "turned"))
    graph.initializer.extend(
        map(numpy_helper.from_array, (scales, np.zeros(len(scales), np.int8)), (scale, zero), strict=True)
    )
    return [
        helper.make_node("QuantizeLinear", [weights, scale, zero], [rounded], axis=0),
        helper.make_node("Transpose", [rounded], [turned]),
        helper.make_node("DynamicQuantizeMatMul", [product.input[0], turned, scale], product.output, domain=_RUNTIME),
    ]
