"""The linalg dialect, on tensors and on memrefs."""

from dimwise.rules.dialects.linalg import packing, structured, winograd

__all__ = ["packing", "structured", "winograd"]
