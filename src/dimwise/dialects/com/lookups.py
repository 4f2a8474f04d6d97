"""See `dimwise.dialects.onnx.lookups`."""

import dimwise.dialects.onnx.lookups  # noqa: F401
