"""IREE's iree_encoding dialect."""
