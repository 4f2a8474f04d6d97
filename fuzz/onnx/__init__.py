"""The family `onnx`: random graphs, which onnxruntime runs."""
