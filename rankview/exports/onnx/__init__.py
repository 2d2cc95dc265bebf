"""The whole model as one ONNX graph, which scores one list in a call."""
