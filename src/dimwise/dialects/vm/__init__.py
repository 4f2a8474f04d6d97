"""IREE's vm dialect."""
