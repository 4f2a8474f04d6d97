"""IREE's hal dialect. A buffer view's type holds no sizes: the static type of its import is what tests them."""

from __future__ import annotations

from dimwise.dialects.hal.rules import named
from dimwise.dialects.util.refine import drop_static_sizes, new_sizes, same_types
from dimwise.ir.types import Type
from dimwise.transforms.rewriter import OpRewriter, refiner

refiner("hal.*")(OpRewriter.keep_declared)
refiner("hal.tensor.barrier")(same_types)
refiner(*named("tensor.alias tensor.transients dispatch.extern"))(drop_static_sizes)


def _refine_view(rewriter: OpRewriter, attribute: str, old: Type, new: Type) -> None:
    """The attribute is the type that the ABI sees. It has a `?` for each of the tensor's, in their order."""
    seen_as, sizes = rewriter.attr(attribute), iter(new_sizes([old], [new]))
    rewriter.set(attribute, seen_as.with_shape([next(sizes) if n is None else n for n in seen_as.shape]).text)
    drop_static_sizes(rewriter)


@refiner("hal.tensor.import")
def import_(rewriter: OpRewriter) -> None:
    _refine_view(rewriter, "target_encoding", rewriter.key.result_types[0], rewriter.types[0])


@refiner("hal.tensor.export")
def export(rewriter: OpRewriter) -> None:
    _refine_view(rewriter, "source_encoding", rewriter.key.operand_types[0], rewriter.operands[0].type)
