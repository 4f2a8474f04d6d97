"""Bytes, live memory and FLOPs as formulas, from a finished analysis."""
