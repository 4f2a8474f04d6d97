"""Ops that work element by element, and reductions."""

from __future__ import annotations

from dimwise.dialects.tosa.rules.common import has_scales, keeps_element, named, tosa_rule
from dimwise.ir.attributes import Dense
from dimwise.rules import signless
from dimwise.rules.arithmetic.broadcasts import broadcast_values
from dimwise.rules.facts import Facts
from dimwise.rules.integers import constant_contents
from dimwise.rules.op import Op
from dimwise.rules.registry import ShapeRule, declare
from dimwise.rules.results import result_counts
from dimwise.rules.traits import elementwise


@tosa_rule("cast table")
@tosa_rule("abs bitwise_not ceil clamp clz cos erf exp floor log negate", keeps_element)
@tosa_rule("reciprocal rsqrt sigmoid sin tanh", keeps_element)
def same_shape(op: Op, facts: Facts) -> None:
    facts.equal(op.result, op.operand, "the result has the shape of the input")


@tosa_rule("identity")
def identity(op: Op, facts: Facts) -> None:
    facts.copy(op.result, op.operand)


@tosa_rule("const")
def constant(op: Op, facts: Facts) -> None:
    if isinstance(value := op.attr("values"), Dense):
        facts.equal(op.result, [size or 0 for size in value.type.shape or ()])
        op.result.element = op.result.element or value.type.element
    constant_contents(facts, op.result, value)


def broadcasting(op: Op, facts: Facts) -> None:
    operands = op.operands[:2] if op.name == "tosa.mul" else op.operands  # Its third is the shift.
    facts.same_rank(*operands, op.result)
    broadcast_values(facts, operands, op.results)
    op.result.element = op.result.element or ("i1" if op.name in _COMPARISONS else operands[-1].element)


def _on_signless(operation: signless.IntegerFunction) -> ShapeRule:
    def contents(op: Op, facts: Facts) -> None:
        if (op.operand.element or "").startswith("i"):
            signless.evaluates(operation)(op, facts)

    return contents


_COMPARISONS = named("equal greater greater_equal")
tosa_rule("arithmetic_right_shift bitwise_and bitwise_or bitwise_xor intdiv mul pow select")(broadcasting)
tosa_rule("logical_left_shift logical_right_shift")(broadcasting)
# No size depends on a tensor's elements, so only what counts a loop or picks a branch is followed.
for _name, _operation in {
    "add": signless.add,
    "sub": signless.subtract,
    "maximum": signless.greater_signed,
    "minimum": signless.lesser_signed,
    "equal": signless.compare("eq"),
    "greater": signless.compare("sgt"),
    "greater_equal": signless.compare("sge"),
    "logical_and": signless.bits_and,
    "logical_or": signless.bits_or,
    "logical_xor": signless.bits_xor,
}.items():
    tosa_rule(_name, _on_signless(_operation))(broadcasting)
tosa_rule("logical_not", keeps_element, _on_signless(lambda facts, width, value: value == 0))(same_shape)
declare(named("apply_scale"), elementwise)


@tosa_rule("rescale")
def rescale(op: Op, facts: Facts) -> None:
    same_shape(op, facts)
    channels = op.operand[-1] if op.attr("per_channel") else 1
    for operand in op.operands[1:3]:
        facts.equal(operand, [channels], "there must be a multiplier and a shift for each channel, or for the whole")


@tosa_rule("cast_from_block_scaled")
def from_blocks(op: Op, facts: Facts) -> None:
    same_shape(op, facts)
    has_scales(op, facts, op.operand, op.operands[1])


@tosa_rule("cast_to_block_scaled")
def to_blocks(op: Op, facts: Facts) -> None:
    same_shape(op, facts)
    has_scales(op, facts, op.operand, op.results[1])


def axis_of(op: Op, facts: Facts) -> int:
    axis = op.int("axis")
    if not 0 <= axis < op.operand.rank:
        facts.fail(f"there is no axis {axis} at rank {op.operand.rank}")
    return axis


@tosa_rule("reverse", keeps_element)
def reverse(op: Op, facts: Facts) -> None:
    same_shape(op, facts)
    if op.operand.ranked:
        axis_of(op, facts)


@tosa_rule("reduce_all reduce_any reduce_max reduce_min reduce_product reduce_sum", keeps_element)
def reduce(op: Op, facts: Facts) -> None:
    facts.same_rank(op.operand, op.result)
    axis = axis_of(op, facts)
    facts.equal(op.result, [*op.operand[:axis], 1, *op.operand[axis + 1 :]], "a reduction leaves a size of 1")


@tosa_rule("argmax argmin")
def arg_reduce(op: Op, facts: Facts) -> None:
    if op.result.ranked:
        facts.rank(op.operand, op.result.rank + 1)
    facts.equal(op.result, op.operand.without(axis_of(op, facts)), "the result lacks just the reduced axis")


result_counts("tosa.cast_to_block_scaled")(2)
