"""The tensor dialect. Its rules for slices, reshapes and element access also serve memrefs."""

from dimwise.dialects.tensor.rules import access, building, reshapes, slices

__all__ = ["access", "building", "reshapes", "slices"]
