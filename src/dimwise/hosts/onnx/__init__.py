"""The host for `.onnx` files. It reads a model into ops like onnx-mlir's, and edits the model to refine it."""
