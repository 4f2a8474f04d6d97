"""The ops that torch-mlir leaves beside linalg."""

from __future__ import annotations

from dimwise.transforms.rewriter import OpRewriter, refiner


@refiner("tm_tensor.*")
def all_or_nothing(rewriter: OpRewriter) -> None:
    """Their verifiers compare sizes as written, so that a `?` must meet a `?`."""
    types = (*rewriter.types, *(slot.type for slot in rewriter.operands))
    # An update must fit in the destination even if there are no updates.
    empty = rewriter.name == "tm_tensor.scatter" and 0 in (rewriter.operands[-1].type.shape or ())
    if empty or any(declared.dynamic for declared in types):
        rewriter.keep_declared()
