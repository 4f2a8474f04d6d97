"""The shape dialect."""

from dimwise.rules.dialects.shape import extents, witnesses

__all__ = ["extents", "witnesses"]
