"""Refiners for the bufferization dialect."""

from __future__ import annotations

from dimwise.rewrite.dialects.memref.buffers import same_shape
from dimwise.rewrite.dialects.tensor.sizes import drop_settled_sizes, tie
from dimwise.rewrite.draft import Draft, refiner

refiner("bufferization.to_tensor", "bufferization.to_buffer", "bufferization.clone")(same_shape)


@refiner("bufferization.alloc_tensor")
def alloc_tensor(draft: Draft) -> None:
    _, copies, _ = draft.ints("operandSegmentSizes")
    if copies:
        tie(draft, 0)
    else:
        drop_settled_sizes(draft, 0)


@refiner("bufferization.materialize_in_destination")
def materialize_in_destination(draft: Draft) -> None:
    if any(declared.shape is None for declared in draft.form.operand_types):
        draft.keep_declared()  # Both must be ranked, or neither.
    else:
        tie(draft, 1)
