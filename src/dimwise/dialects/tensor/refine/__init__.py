"""Refiners for the tensor dialect."""

from dimwise.dialects.tensor.refine import building, reshapes, slices  # noqa: F401
