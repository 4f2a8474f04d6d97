"""IREE's flow dialect: ops on whole tensors, and dispatches."""

from dimwise.dialects.flow.rules import dispatches, tensors

__all__ = ["dispatches", "tensors"]
