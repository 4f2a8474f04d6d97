"""The tensor dialect. Its rules for slices, reshapes and element access also serve memrefs."""

from dimwise.rules.dialects.tensor import access, building, reshapes, slices

__all__ = ["access", "building", "reshapes", "slices"]
