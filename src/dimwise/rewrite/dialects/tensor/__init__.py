"""Refiners for the tensor dialect."""

from dimwise.rewrite.dialects.tensor import building, reshapes, slices

__all__ = ["building", "reshapes", "slices"]
