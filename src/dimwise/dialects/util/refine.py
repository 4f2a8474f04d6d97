"""IREE's util dialect."""

from __future__ import annotations

from dimwise.dialects.tensor.refine.sizes import tie
from dimwise.transforms.rewriter import OpRewriter, refiner
from dimwise.transforms.traits import call_and_return

call_and_return("util.func")(("util.call", "util.return"))


@refiner("util.*")
def keep_declared(rewriter: OpRewriter) -> None:
    """A global, a pointer or a list states the type of what it holds."""
    rewriter.keep_declared()


@refiner("util.optimization_barrier", "util.numeric.optional_narrow")
def same_types(rewriter: OpRewriter) -> None:
    for index in range(len(rewriter.types)):
        tie(rewriter, index, index)
