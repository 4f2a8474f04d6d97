"""Refiners for the memref dialect."""

from dimwise.dialects.memref.refine import buffers, views

__all__ = ["buffers", "views"]
