"""The shape dialect."""

from dimwise.dialects.shape.rules import extents, witnesses

__all__ = ["extents", "witnesses"]
