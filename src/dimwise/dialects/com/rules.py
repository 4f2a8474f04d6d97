"""See `dimwise.dialects.onnx.rules`."""

import dimwise.dialects.onnx.rules  # noqa: F401
