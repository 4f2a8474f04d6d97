"""IREE's hal dialect."""
