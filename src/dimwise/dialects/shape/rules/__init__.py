"""The shape dialect."""

from dimwise.dialects.shape.rules import extents, witnesses  # noqa: F401
