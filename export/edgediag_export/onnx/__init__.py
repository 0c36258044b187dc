"""From a network to one checked ONNX file."""
