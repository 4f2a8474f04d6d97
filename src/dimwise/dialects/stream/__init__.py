"""IREE's stream dialect."""
