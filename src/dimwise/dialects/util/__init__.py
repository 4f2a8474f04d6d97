"""IREE's util dialect."""
