"""TOSA. Most of its ops need only new types."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.ir.types import Type, shaped_type
from dimwise.transforms.building import Builder, Materializer, Slot, materializers
from dimwise.transforms.keys import literal
from dimwise.transforms.retyping import join
from dimwise.transforms.rewriter import OpRewriter, refiner
from dimwise.transforms.traits import CONSTANT


class _Tosa(Materializer):
    takes_builtin_types = True

    def constant(self, builder: Builder, elements: Sequence[int], declared: Type) -> Slot | None:
        if declared.dialect == "tosa":
            values = literal(elements, shaped_type(declared.shape, "index"))
            return builder.emit("tosa.const_shape", [], [declared], {"values": values})[0]
        if declared.kind != "tensor" or declared.element not in ("i1", "i8", "i16", "i32", "i48") or not elements:
            return None
        return builder.emit("tosa.const", [], [declared], {"values": literal(elements, declared)})[0]


materializers("tosa.*")(_Tosa())
CONSTANT.declare("tosa.const", "tosa.const_shape")


@refiner("tosa.reshape", "tosa.reshape_block_scaled", "tosa.slice")
def spell_out_sizes(rewriter: OpRewriter) -> None:
    """The last operand is the result's shape. The specification has no -1 there, and strict back ends refuse it."""
    shape, given = rewriter.types[0].shape, rewriter.operands[-1]
    if shape is not None and given.constant is not None:
        sizes = [entry if size is None else size for size, entry in zip(shape, given.constant, strict=True)]
        if sizes != given.constant:
            rewriter.operands[-1] = rewriter.constant(sizes, given.type)


@refiner("tosa.cond_if")
def cond_if(rewriter: OpRewriter) -> None:
    condition, *passed = rewriter.operands
    if condition.constant is not None:
        return rewriter.inline(0 if condition.constant[0] else 1)
    for region in rewriter.regions:
        region.arguments, region.yields = [slot.type for slot in passed], rewriter.types


@refiner("tosa.while_loop")
def while_loop(rewriter: OpRewriter) -> None:
    test, body = rewriter.regions
    carried = list(map(join, test.refined, (slot.type for slot in rewriter.operands)))
    for index, declared in enumerate(carried):
        rewriter.retype(index, declared)
    rewriter.types = test.arguments = body.arguments = body.yields = carried
    # The test gives one element, and says so only in a static type.
    test.yields = [t if t.shape is None else t.with_shape([1] * len(t.shape)) for t in test.yields or ()]


@refiner("tosa.variable_read", "tosa.variable_write")
def access(rewriter: OpRewriter) -> None:
    """New types are enough: they need only be compatible with the variable's."""


refiner("tosa.custom")(OpRewriter.keep_declared)
