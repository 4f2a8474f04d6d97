"""The linalg dialect, on tensors and on memrefs."""

from dimwise.dialects.linalg.rules import packing, structured, winograd  # noqa: F401
