"""Arithmetic on `!tosa.shape` values."""

from __future__ import annotations

import operator
from collections.abc import Callable

from dimwise.algebra import Expr, broadcastable, ceildiv, lift, maximum, minimum
from dimwise.dialects.tosa.rules.common import named, tosa_rule
from dimwise.dialects.tosa.rules.elementwise import axis_of
from dimwise.rules.facts import Facts
from dimwise.rules.integers import constant_contents
from dimwise.rules.op import Op
from dimwise.rules.registry import ShapeRule, declare, rule
from dimwise.rules.results import result_counts

_WIDEST_SHIFT = 62


@rule("tosa.const_shape")
def constant(op: Op, facts: Facts) -> None:
    constant_contents(facts, op.result, op.attr("values"))


@tosa_rule("dim")
def dim(op: Op, facts: Facts) -> None:
    facts.contents(op.result, [op.operand[axis_of(op, facts)]])


@rule("tosa.concat_shape")
def concat(op: Op, facts: Facts) -> None:
    facts.contents(op.result, [entry for operand in op.operands for entry in facts.elements(operand)])


@rule("tosa.slice_shape")
def slice_(op: Op, facts: Facts) -> None:
    entries = facts.elements(op.operand)
    start, size = (facts.constant(facts.scalar(operand)) for operand in op.operands[1:])
    if start is not None and size is not None:
        facts.require(0 <= start < start + size <= len(entries), "the slice must lie within the shape")
        facts.contents(op.result, entries[start : start + size])


@rule("tosa.assert_equal_shape", pure=False)
def assert_equal(op: Op, facts: Facts) -> None:
    """It is an error in the specification's sense, which no code tests at run time."""
    for a, b in zip(*(facts.elements(operand) for operand in op.operands), strict=True):
        if op.attr("allow_broadcast"):
            facts.require(broadcastable(a, b), "the shapes are asserted to be broadcastable")
        else:
            facts.equal(a, b, "the shapes are asserted to be equal")


def _each(compute: Callable[..., Expr]) -> ShapeRule:
    """`compute` takes the facts and one entry of each operand."""

    def contents(op: Op, facts: Facts) -> None:
        rows = zip(*(facts.elements(operand) for operand in op.operands), strict=True)
        facts.contents(op.result, [compute(facts, *row) for row in rows])

    return contents


def _total(function: Callable[[Expr, Expr], Expr]) -> ShapeRule:
    return _each(lambda facts, a, b: function(a, b))


def _dividing(function: Callable[[Expr, Expr], Expr]) -> ShapeRule:
    def divide(facts: Facts, a: Expr, b: Expr) -> Expr:
        facts.require((a >= 0) & (b >= 1), "a dividend cannot be negative, and a divisor must be positive")
        return function(a, b)

    return _each(divide)


def _of_constant(function: Callable[[int], int], least: int, most: int | None = None) -> ShapeRule:
    """For powers and logarithms, which formulas lack."""

    def compute(facts: Facts, entry: Expr) -> Expr:
        facts.require(entry >= least, f"the operand must be at least {least}")
        if most is not None:
            facts.require(entry <= most, f"the operand must be at most {most}")
        value = facts.constant(entry)
        if value is None or not least <= value <= (most or value):
            return facts.unknown("it is a power or a logarithm of a size that is not constant")
        return lift(function(value))

    return _each(compute)


for _name, _rule in {
    "add": _total(operator.add),
    "sub": _total(operator.sub),
    "mul": _total(operator.mul),
    "max": _total(maximum),
    "min": _total(minimum),
    "div_floor": _dividing(operator.floordiv),
    "div_ceil": _dividing(ceildiv),
    "mod": _dividing(operator.mod),
    "exp2": _of_constant(lambda n: 1 << n, 0, _WIDEST_SHIFT),
    "log2_floor": _of_constant(lambda n: n.bit_length() - 1, 1),
    "log2_ceil": _of_constant(lambda n: (n - 1).bit_length(), 1),
}.items():
    declare(named(f"{_name}_shape"), _rule)


result_counts("tosa.assert_equal_shape")(0)
