"""See `dimwise.dialects.onnx.costs`."""

import dimwise.dialects.onnx.costs  # noqa: F401
