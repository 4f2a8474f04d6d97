"""The tensor dialect. Its rules for slices, reshapes and element access also serve memrefs."""

from dimwise.dialects.tensor.rules import access, building, reshapes, slices  # noqa: F401
