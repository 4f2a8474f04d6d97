"""The ml_program dialect."""

from __future__ import annotations

from dimwise.transforms.rewriter import OpRewriter, refiner


@refiner("ml_program.*")
def keep_the_type_of_the_global(rewriter: OpRewriter) -> None:
    rewriter.keep_declared()
