"""IREE's iree_tensor_ext dialect."""
