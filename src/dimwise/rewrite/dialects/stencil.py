"""The stencil dialect. Its bounds are written by `rewrite.bounds`."""

from __future__ import annotations

from dimwise.rewrite.draft import Draft, refiner


@refiner("stencil.*")
def keep_elements(draft: Draft) -> None:
    """A tensor that is an element of a temp, or an argument of a body, must keep the type that these state."""
    draft.keep_declared()
