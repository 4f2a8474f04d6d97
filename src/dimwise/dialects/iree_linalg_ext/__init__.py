"""IREE's iree_linalg_ext dialect."""
