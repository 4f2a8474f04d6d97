"""How StableHLO's ops carry counted positions, and look them up."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence

from dimwise.algebra import ONE, ZERO, Expr, lift, maximum, minimum
from dimwise.dialects.stablehlo.rules.common import fields, twins
from dimwise.rules.arithmetic import positions
from dimwise.rules.arithmetic.lookups import Lookup, Overrun, clamps, looks_up
from dimwise.rules.arithmetic.positions import Element, NotCounted, arithmetic, position_rules
from dimwise.rules.op import Op

for _names, _rule in {
    "add": arithmetic(operator.add),
    "subtract": arithmetic(operator.sub),
    "multiply": arithmetic(operator.mul),
    "negate": arithmetic(operator.neg, 1),
    "minimum": arithmetic(minimum),
    "maximum": arithmetic(maximum),
    "clamp": arithmetic(lambda low, value, high: minimum(maximum(value, low), high), 3),
    "convert": arithmetic(lift, 1),
    "select": positions.selection,
    "broadcast": positions.same,
    "optimization_barrier": lambda e: e.operand(e.result),
    "reshape dynamic_reshape": positions.reshaped,
    "iota dynamic_iota": lambda e: e.fitted(e.point[e.op.int("iota_dimension")]),
    "broadcast_in_dim dynamic_broadcast_in_dim": lambda e: e.broadcast(0, e.op.ints("broadcast_dimensions")),
    "transpose": lambda e: positions.transposed(e, e.op.ints("permutation")),
    "concatenate": lambda e: positions.concatenated(e, e.op.int("dimension")),
    "slice": lambda e: positions.sliced(e, e.op.ints("start_indices"), e.op.ints("strides")),
}.items():
    position_rules(*twins(_names))(_rule)
position_rules("@Sharding")(positions.same)
clamps(*twins("clamp"))(1)


@position_rules(*twins("reverse"))
def _reverse(element: Element) -> Expr:
    turned, pairs = element.op.ints("dimensions"), enumerate(zip(element.point, element.op.result, strict=True))
    return element.operand(0, [size - 1 - index if axis in turned else index for axis, (index, size) in pairs])


@position_rules(*twins("real_dynamic_slice"))
def _real_dynamic_slice(element: Element) -> Expr:
    starts, steps = ([element.operand(i, [lift(axis)]) for axis in range(len(element.point))] for i in (1, 3))
    return positions.sliced(element, starts, steps)


@position_rules(*twins("gather dynamic_gather"))
def _gathered(element: Element) -> Expr:
    """JAX writes a slice at a symbolic start, `positions[past:]`, as a gather."""
    op, numbers = element.op, fields(element.op, "dimension_numbers")
    offsets, widths = numbers.get("offset_dims", ()), _slice_sizes(op)
    if widths is None or numbers.get("operand_batching_dims"):
        raise NotCounted
    inside = (element.point[axis] for axis in offsets)
    point = [ZERO if axis in numbers.get("collapsed_slice_dims", ()) else next(inside) for axis in range(len(widths))]
    batch = [index for axis, index in enumerate(element.point) if axis not in offsets]
    lies = numbers.get("index_vector_dim", 0)
    for column, axis in enumerate(numbers.get("start_index_map", ())):
        start = element.operand(1, [*batch[:lies], lift(column), *batch[lies:]][: op.operands[1].rank])
        point[axis] += minimum(maximum(start, 0), op.operand[axis] - widths[axis])
    return element.operand(0, point)


def _slice_sizes(gather: Op) -> Sequence[Expr] | None:
    return gather.operands[2].contents if len(gather.operands) > 2 else [*map(lift, gather.ints("slice_sizes"))]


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
    if (widths := _slice_sizes(op)) is not None:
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


@looks_up(*twins("real_dynamic_slice"), overrun=Overrun.CLAMPS)
def _clamped_slice(op: Op) -> list[Lookup]:
    """JAX writes a `dynamic_slice` of symbolic size as this op, with a `clamp` of its own for the start."""
    return [Lookup(1, size, op.result[axis], (0, axis), unclamped=True) for axis, size in enumerate(op.operand)]


@looks_up(*twins("dynamic_update_slice"), overrun=Overrun.CLAMPS)
def _dynamic_update_slice(op: Op) -> list[Lookup]:
    return [Lookup(2 + axis, size, op.operands[1][axis]) for axis, size in enumerate(op.operand)]
