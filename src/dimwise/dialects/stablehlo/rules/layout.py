"""Ops that make tensors, or lay out their elements anew."""

from __future__ import annotations

from dimwise.algebra import ONE, equal_products, lift
from dimwise.dialects.stablehlo.rules.common import axis_of, check_axes, hlo_rule, replaced, shape_from_operand
from dimwise.dialects.stablehlo.rules.traits import has_inputs, keeps_elements
from dimwise.dialects.stablehlo.rules.types import quantized_dimension, same_element
from dimwise.ir.attributes import Dense
from dimwise.rules import floats
from dimwise.rules.arithmetic.broadcasts import expands_to
from dimwise.rules.arithmetic.concatenation import concatenate
from dimwise.rules.arithmetic.reshapes import same_count
from dimwise.rules.facts import Facts, Size
from dimwise.rules.integers import constant_contents, element_type, wrap
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import bounds_of
from dimwise.rules.tables import fill, move, small_shape, spread
from dimwise.rules.values import value_range


@hlo_rule("constant")
def constant(op: Op, facts: Facts) -> None:
    value = op.attr("value")
    if isinstance(value, Dense) and value.type.shape is not None:
        if op.result.element is None:  # a quantized constant is written in its storage type
            op.result.element = value.type.element
        facts.equal(op.result, [size or 0 for size in value.type.shape], "the result has the value's shape")
        constant_contents(facts, op.result, value)
        floats.constant(op.result, value)


@hlo_rule("iota dynamic_iota")
def iota(op: Op, facts: Facts) -> None:
    if op.operands:
        shape_from_operand(facts, op.result, op.operand, "output_shape")
    axis = axis_of(op, facts, "iota_dimension", op.result)
    if (declared := element_type(op.result)) and declared.width > 1:
        largest = value_range(declared)[1]
        fill(facts, op.result, lambda index: (lift(index[axis]), ONE) if index[axis] <= largest else None)


@hlo_rule("reshape dynamic_reshape", keeps_elements)
def reshape(op: Op, facts: Facts) -> None:
    operand, result = op.operand, op.result
    if len(op.operands) > 1:
        shape_from_operand(facts, result, op.operands[1], "output_shape")
    before, after = operand.shape, [facts.resolve(size) for size in result]
    same_count(facts, before, after)  # (C2)
    source, target = quantized_dimension(operand), quantized_dimension(result)
    if source is not None and target is not None:  # (C3)
        for old, new in ((before[:source], after[:target]), (before[source + 1 :], after[target + 1 :])):
            facts.require(equal_products(old, new), "a reshape cannot move elements across the quantized dimension")
    result.contents, result.fractions = operand.contents, operand.fractions


@hlo_rule("broadcast", keeps_elements)
def broadcast(op: Op, facts: Facts) -> None:
    sizes = op.ints("broadcast_sizes")
    if op.result.ranked:
        facts.rank(op.operand, op.result.rank - len(sizes), "the result has the new dimensions and the operand's")
    facts.equal(op.result, [*sizes, *op.operand], "the result has the new dimensions and then the operand's")
    move(facts, op.result, op.operand, lambda index: index[len(sizes) :])


@hlo_rule("broadcast_in_dim dynamic_broadcast_in_dim", keeps_elements)
def broadcast_in_dim(op: Op, facts: Facts) -> None:
    operand, result, axes = op.operand, op.result, op.ints("broadcast_dimensions")
    facts.rank(operand, len(axes), "broadcast_dimensions has an entry for each dimension of the operand")  # (C2)
    if len(op.operands) > 1:
        shape_from_operand(facts, result, op.operands[1], "output_dimensions")
        hints = op.ints("known_expanding_dimensions", ()) + op.ints("known_nonexpanding_dimensions", ())
        check_axes(facts, hints, operand.rank, "the list of known dimensions")  # (C8) to (C10)
    check_axes(facts, axes, result.rank, "broadcast_dimensions")  # (C3), (C4)
    for axis, (size, target) in enumerate(zip(operand, result.at(axes), strict=True)):
        if len(op.operands) == 1 and facts.resolve(target).value is None and _is_dynamic(operand, axis):
            # Only a bounded size can be dynamic in the static op, which then passes it on.
            facts.equal(size, target, "a bounded size cannot be expanded")
        else:
            expands_to(facts, size, target)  # (C5)
    spread(facts, result, operand, axes)


def _is_dynamic(value: Value, axis: int) -> bool:
    return value.type is not None and value.type.shape is not None and value.type.shape[axis] is None


@hlo_rule("transpose", keeps_elements)
def transpose(op: Op, facts: Facts) -> None:
    order = op.ints("permutation")
    facts.rank(op.operand, len(order), "permutation has an entry for each dimension")
    check_axes(facts, order, len(order), "permutation")  # (C2)
    facts.equal(op.result, op.operand.at(order), "the result has the operand's sizes, permuted")  # (C3)
    move(facts, op.result, op.operand, lambda index: [index[order.index(axis)] for axis in range(len(order))])


@hlo_rule("reverse", keeps_elements)
def reverse(op: Op, facts: Facts) -> None:
    axes = op.ints("dimensions")
    facts.equal(op.operand, op.result, "the result has the operand's shape")  # (C1)
    check_axes(facts, axes, op.operand.rank, "dimensions")  # (C2), (C3)
    if (shape := small_shape(facts, op.operand)) is not None:
        move(facts, op.result, op.operand, lambda at: [shape[a] - 1 - i if a in axes else i for a, i in enumerate(at)])


@hlo_rule("concatenate", has_inputs)  # (C3)
def concatenate_(op: Op, facts: Facts) -> None:
    same_element(facts, *op.operands)
    keeps_elements(op, facts)
    facts.same_rank(*op.operands, op.result)
    concatenate(facts, op.result, op.operands, axis_of(op, facts, "dimension", op.result))  # (C2), (C4), (C6)


@hlo_rule("get_dimension_size")
def get_dimension_size(op: Op, facts: Facts) -> None:
    facts.single(op.result, "i32")
    size = op.operand[axis_of(op, facts, "dimension", op.operand)]  # (C1)
    declared = element_type(op.result)
    if declared and (held := size if size.value is None else wrap(facts, size, declared)) is not None:
        facts.contents(op.result, [held])


@hlo_rule("set_dimension_size", keeps_elements)
def set_dimension_size(op: Op, facts: Facts) -> None:
    operand, size = op.operands
    facts.rank(size, 0, "the size must be a scalar")
    facts.same_rank(operand, op.result)
    axis, new = axis_of(op, facts, "dimension", operand), facts.scalar(size)
    # The room is the operand's bound, which its present size may be short of.
    room: Size | None = operand[axis]
    if operand.type is not None and (operand.type.shape is None or operand.type.shape[axis] is None):
        room = dict(enumerate(bounds_of(operand.type))).get(axis)
    if room is not None:
        facts.require(new <= room, "the new size must be within the operand's bound")
    else:
        facts.may_need(new <= operand[axis], "without a bound, the operand may have no room to grow")
    if op.result.type is not None and op.result.type.shape is not None and not _is_dynamic(op.result, axis):
        # A static size here stands for the bound: XLA takes any new size up to it, and pads.
        facts.require((new >= 0) & (new <= op.result[axis]), "the new size must be within the result's")
        new = op.result[axis]
    facts.equal(op.result, replaced(operand, axis, new), "the result has the operand's shape but for the new size")
