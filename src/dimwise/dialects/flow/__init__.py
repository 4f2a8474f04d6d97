"""IREE's flow dialect."""
