"""How StableHLO's ops carry counted positions, and look them up."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence

from dimwise.algebra import ONE, Expr, lift, maximum, minimum
from dimwise.dialects.stablehlo.rules.common import fields, twins
from dimwise.rules.arithmetic import positions
from dimwise.rules.arithmetic.lookups import Lookup, Overrun, looks_up
from dimwise.rules.arithmetic.positions import Element, arithmetic, position_rules
from dimwise.rules.op import Op

for _names, _rule in {
    "add": arithmetic(operator.add),
    "subtract": arithmetic(operator.sub),
    "multiply": arithmetic(operator.mul),
    "minimum": arithmetic(minimum),
    "maximum": arithmetic(maximum),
    "clamp": arithmetic(lambda low, value, high: minimum(maximum(value, low), high), 3),
    "convert": arithmetic(lift, 1),
    "select": positions.selection,
    "broadcast": positions.same,
    "reshape dynamic_reshape": positions.reshaped,
    "iota dynamic_iota": lambda e: e.fitted(e.point[e.op.int("iota_dimension")]),
    "broadcast_in_dim dynamic_broadcast_in_dim": lambda e: e.broadcast(0, e.op.ints("broadcast_dimensions")),
    "transpose": lambda e: positions.transposed(e, e.op.ints("permutation")),
    "concatenate": lambda e: positions.concatenated(e, e.op.int("dimension")),
    "slice": lambda e: positions.sliced(e, e.op.ints("start_indices"), e.op.ints("strides")),
}.items():
    position_rules(*twins(_names))(_rule)


@position_rules(*twins("real_dynamic_slice"))
def _real_dynamic_slice(element: Element) -> Expr:
    starts, steps = ([element.operand(i, [lift(axis)]) for axis in range(len(element.point))] for i in (1, 3))
    return positions.sliced(element, starts, steps)


@position_rules(*twins("compare"))
def _compare(element: Element) -> Expr:
    direction = element.op.key.texts["comparison_direction"].rstrip(">")[-2:]
    return positions.comparison(getattr(operator, direction.lower()))(element)


def _indexed(op: Op, operand: int, axis: int, indexed: Sequence[int], widths: Sequence[Expr]) -> Iterator[Lookup]:
    """`axis` is the dimension of the indices along which the coordinates of one position lie."""
    for column, dimension in enumerate(indexed):
        lies = (axis, column) if axis < op.operands[operand].rank else None
        yield Lookup(operand, op.operand[dimension], widths[dimension], lies)


@looks_up(*twins("gather dynamic_gather"), overrun=Overrun.CLAMPS)
def _gather(op: Op) -> Iterator[Lookup]:
    numbers = fields(op, "dimension_numbers")
    widths = op.operands[2].contents if len(op.operands) > 2 else [*map(lift, op.ints("slice_sizes"))]
    if widths is not None:
        yield from _indexed(op, 1, numbers.get("index_vector_dim", 0), numbers.get("start_index_map", ()), widths)


@looks_up(*twins("scatter"), overrun=Overrun.SKIPS)
def _scatter(op: Op) -> Iterator[Lookup]:
    numbers, count = fields(op, "scatter_dimension_numbers"), len(op.results)
    dropped = [*numbers.get("inserted_window_dims", ()), *numbers.get("input_batching_dims", ())]
    window = iter(op.operands[-1].at(numbers.get("update_window_dims", ())))
    widths = [ONE if axis in dropped else next(window) for axis in range(op.operand.rank)]
    indexed = numbers.get("scatter_dims_to_operand_dims", ())
    return _indexed(op, count, numbers.get("index_vector_dim", 0), indexed, widths)


@looks_up(*twins("torch_index_select"), overrun=Overrun.CLAMPS)
def _index_select(op: Op) -> list[Lookup]:
    return [Lookup(1, op.operand[op.int("dim")])]


@looks_up(*twins("dynamic_slice"), overrun=Overrun.CLAMPS)
def _dynamic_slice(op: Op) -> list[Lookup]:
    return [Lookup(1 + axis, size, op.result[axis]) for axis, size in enumerate(op.operand)]


@looks_up(*twins("dynamic_update_slice"), overrun=Overrun.CLAMPS)
def _dynamic_update_slice(op: Op) -> list[Lookup]:
    return [Lookup(2 + axis, size, op.operands[1][axis]) for axis, size in enumerate(op.operand)]
