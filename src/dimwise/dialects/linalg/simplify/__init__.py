"""What `simplify` knows of `linalg.generic`."""

from dimwise.dialects.linalg.simplify import copies, elements

__all__ = ["copies", "elements"]
