"""The builtin dialect."""

from __future__ import annotations

from dimwise.transforms.rewriter import OpRewriter, refiner


@refiner("builtin.unrealized_conversion_cast")
def conversion_cast(rewriter: OpRewriter) -> None:
    sources = [slot.type for slot in rewriter.operands]
    if sources and sources == rewriter.types:
        rewriter.replace(rewriter.operands)
    elif len(sources) != 1 or [declared.shape for declared in rewriter.types] != [sources[0].shape]:
        # What it means depends on its types, and a later pass pairs such casts up by them.
        rewriter.keep_declared()
