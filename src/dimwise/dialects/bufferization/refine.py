"""Refiners for the bufferization dialect."""

from __future__ import annotations

from dimwise.dialects.memref.refine.buffers import same_shape
from dimwise.transforms.mixed_lists import drop_settled_sizes
from dimwise.transforms.rewriter import OpRewriter, refiner

refiner("bufferization.to_tensor", "bufferization.to_buffer", "bufferization.clone")(same_shape)


@refiner("bufferization.alloc_tensor")
def alloc_tensor(rewriter: OpRewriter) -> None:
    _, copies, _ = rewriter.ints("operandSegmentSizes")
    if copies:
        rewriter.tie(0)
    else:
        drop_settled_sizes(rewriter, 0)


@refiner("bufferization.materialize_in_destination")
def materialize_in_destination(rewriter: OpRewriter) -> None:
    if any(declared.shape is None for declared in rewriter.key.operand_types):
        rewriter.keep_declared()  # Both must be ranked, or neither.
    else:
        rewriter.tie(1)
