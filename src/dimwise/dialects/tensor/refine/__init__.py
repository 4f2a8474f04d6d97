"""Refiners for the tensor dialect."""

from dimwise.dialects.tensor.refine import building, reshapes, slices

__all__ = ["building", "reshapes", "slices"]
