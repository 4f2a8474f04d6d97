"""torch-mlir's dialect: PyTorch's ops, as they are exported."""
