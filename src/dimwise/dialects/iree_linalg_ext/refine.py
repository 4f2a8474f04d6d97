"""IREE's additions to linalg. A result always has the type of its destination."""

from __future__ import annotations

from dimwise.dialects.iree_linalg_ext.rules import named
from dimwise.transforms.rewriter import OpRewriter, refiner


@refiner("iree_linalg_ext.*")
def with_destinations(rewriter: OpRewriter) -> None:
    if any(0 in (slot.type.shape or ()) for slot in rewriter.operands):  # Some verifiers refuse a static 0.
        return rewriter.keep_declared()
    tensors = [index for index, slot in enumerate(rewriter.operands) if slot.type.kind == "tensor"]
    for result, operand in zip(reversed(range(len(rewriter.types))), reversed(tensors), strict=False):
        rewriter.tie(operand, result)


@refiner(*named("sort gather scatter arg_compare"))
def as_written(rewriter: OpRewriter) -> None:
    """Their verifiers compare sizes as written, so that a `?` must meet a `?`."""
    if any(declared.dynamic for declared in (*rewriter.types, *(slot.type for slot in rewriter.operands))):
        rewriter.keep_declared()
