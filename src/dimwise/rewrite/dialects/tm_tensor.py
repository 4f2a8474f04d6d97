"""The ops that torch-mlir leaves beside linalg."""

from __future__ import annotations

from dimwise.rewrite.draft import Draft, refiner


@refiner("tm_tensor.*")
def all_or_nothing(draft: Draft) -> None:
    """Their verifiers compare sizes as written, so that a `?` must meet a `?`."""
    if any(declared.dynamic for declared in (*draft.types, *(slot.type for slot in draft.operands))):
        draft.keep_declared()
