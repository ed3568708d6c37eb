"""Running a pack's graph on ONNX Runtime."""

import os
from pathlib import Path

import numpy as np

from zoo.packs.pack import TENSORS

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read once, on import.

import onnxruntime


class OnnxNetwork:
    """A `Network` that several threads may call at once. Each call keeps to its own thread."""

    def __init__(self, graph: Path | bytes) -> None:
        self._graph, options = graph, onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        if isinstance(graph, Path):
            # It is handed the files' content, as it refuses to follow a link into another folder.
            if (path := graph.with_name(TENSORS)).exists():
                tensors = np.memmap(path, np.uint8, "r")  # The session takes a copy.
                options.add_external_initializers_from_files_in_memory([TENSORS], [tensors], [len(tensors)])
            graph = graph.read_bytes()
        self.session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def __reduce__(self) -> tuple[type, tuple[Path | bytes]]:
        """Another process opens the graph for itself."""
        return OnnxNetwork, (self._graph,)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return np.asarray(self.session.run(None, {"image": images})[0])
