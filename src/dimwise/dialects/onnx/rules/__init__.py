"""A rule for each op of https://onnx.ai/onnx/operators, and for onnxruntime's fusions.

A rule refuses only what both the specification and onnxruntime refuse, or else says what it presumes. Where they give
different sizes, it gives onnxruntime's or none. The docs list these cases.
"""

from dimwise.dialects.onnx.rules import (  # noqa: F401
    attention,
    control,
    creation,
    elementwise,
    indexing,
    joining,
    layout,
    linear,
    microsoft,
    normalization,
    reductions,
    resizing,
    sequences,
    signals,
    windows,
)
