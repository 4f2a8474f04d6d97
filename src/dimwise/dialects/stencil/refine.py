"""The stencil dialect. Its bounds are written by `transforms.bounds`."""

from __future__ import annotations

from dimwise.transforms.rewriter import OpRewriter, refiner


@refiner("stencil.*")
def keep_elements(rewriter: OpRewriter) -> None:
    """A tensor that is an element of a temp, or an argument of a body, must keep the type that these state."""
    rewriter.keep_declared()
