"""Inference and reification for one op, before it is built."""
