"""Refiners for the memref dialect."""

from dimwise.rewrite.dialects.memref import buffers, views

__all__ = ["buffers", "views"]
