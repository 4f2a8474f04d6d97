"""TOSA, from its specification. Where MLIR takes more than that allows, such as -1 for a size, so do the rules."""

from dimwise.dialects.tosa.rules import control, elementwise, layout, linear, shapes, windows

__all__ = ["control", "elementwise", "layout", "linear", "shapes", "windows"]
