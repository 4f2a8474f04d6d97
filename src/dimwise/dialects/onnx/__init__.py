"""ONNX's ops, whether they come from a `.onnx` file, from onnx-mlir or from `iree-import-onnx`."""
