"""How the tensor dialect's ops carry counted positions, and look them up."""

from dimwise.algebra import Expr, lift
from dimwise.rules.arithmetic.lookups import Lookup, Overrun, looks_up
from dimwise.rules.arithmetic.positions import Element, NotCounted, concatenated, position_rules, reshaped, sliced
from dimwise.rules.op import Op
from dimwise.rules.ranges import DYNAMIC

position_rules("tensor.cast", "tensor.collapse_shape", "tensor.expand_shape", "tensor.reshape")(reshaped)
position_rules("tensor.concat")(lambda element: concatenated(element, element.op.int("dim")))
position_rules("tensor.splat")(lambda element: element.operand(0, ()))


@position_rules("tensor.extract")
def _extracted(element: Element) -> Expr:
    return element.operand(0, [element.operand(i) for i in range(1, len(element.op.operands))])


@position_rules("tensor.extract_slice")
def _slice(element: Element) -> Expr:
    op = element.op
    if op.result.rank != op.operand.rank:
        raise NotCounted
    dynamic = iter(range(1, len(op.operands)))
    starts, _, steps = (
        [element.operand(next(dynamic), ()) if entry == DYNAMIC else lift(entry) for entry in op.ints(name)]
        for name in ("static_offsets", "static_sizes", "static_strides")
    )
    return sliced(element, starts, steps)


@looks_up("tensor.extract", overrun=Overrun.UNCHECKED)
def _extract(op: Op) -> list[Lookup]:
    return [Lookup(1 + axis, size) for axis, size in enumerate(op.operand)]
