"""A model as an ONNX graph, alone or inside a Pipeline."""
