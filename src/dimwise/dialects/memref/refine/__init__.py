"""Refiners for the memref dialect."""

from dimwise.dialects.memref.refine import buffers, views  # noqa: F401
