"""Writing trained weights as an ONNX file, a pack and a wheel. `zoo.packs` opens packs."""
