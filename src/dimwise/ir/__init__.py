"""A compact op graph, read from and written as the generic form of MLIR."""
