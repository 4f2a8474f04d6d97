"""Refine, simplify and reify, from a finished analysis."""
