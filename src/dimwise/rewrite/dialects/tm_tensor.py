"""The ops that torch-mlir leaves beside linalg."""

from __future__ import annotations

from dimwise.rewrite.draft import Draft, refiner


@refiner("tm_tensor.*")
def all_or_nothing(draft: Draft) -> None:
    """Their verifiers compare sizes as written, so that a `?` must meet a `?`."""
    types = (*draft.types, *(slot.type for slot in draft.operands))
    # An update must fit in the destination even if there are no updates.
    empty = draft.name == "tm_tensor.scatter" and 0 in (draft.operands[-1].type.shape or ())
    if empty or any(declared.dynamic for declared in types):
        draft.keep_declared()
