"""What `simplify` knows of `linalg.generic`."""

from dimwise.dialects.linalg.simplify import copies, elements  # noqa: F401
