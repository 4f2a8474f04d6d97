"""Registering a rule under both dialects' names, and reading and checking attributes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dimwise.algebra import Expr
from dimwise.dialects.stablehlo.rules.types import one_scale_for_each_slice, quantized
from dimwise.ir.attributes import Struct
from dimwise.rules.facts import Facts, Size
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import ShapeRule, combine, rule

_WITHOUT_TWIN = {"async_done", "async_start", "unary_einsum"}


def twins(names: str) -> list[str]:
    """The full names of the ops that `names` lists, separated by spaces."""
    short = names.split()
    return [f"stablehlo.{name}" for name in short] + [f"mhlo.{name}" for name in short if name not in _WITHOUT_TWIN]


def hlo_rule(names: str, *traits: ShapeRule, pure: bool = True) -> Callable[[ShapeRule], ShapeRule]:
    """`traits` are rules that several ops share. They run first, and are part of the decorated function."""

    def register(function: ShapeRule) -> ShapeRule:
        rule(*twins(names), pure=pure)(combine(_quantized_dimensions, *traits, function))
        return combine(*traits, function)

    return register


def _quantized_dimensions(op: Op, facts: Facts) -> None:
    for value in op.operands + op.results:
        if quantized(value):
            one_scale_for_each_slice(value, facts)


def fields(op: Op, name: str) -> Mapping[str, Any]:
    """The fields of a structured attribute. MLIR leaves out those that are empty or 0."""
    value = op.attr(name)
    if isinstance(value, Struct):
        return value.fields
    if not isinstance(value, dict):
        raise TypeError(f"{name} has no fields")
    return value


def check_axes(facts: Facts, axes: Sequence[int], rank: int, name: str, *, ascending: bool = False) -> None:
    """They are different dimensions of a tensor of this rank."""
    for axis in axes:
        if not 0 <= axis < rank:
            facts.fail(f"{name} names dimension {axis}, but the rank is {rank}")
    if len(set(axes)) < len(axes):
        facts.fail(f"{name} names a dimension twice")
    if ascending and list(axes) != sorted(axes):
        facts.fail(f"{name} must be in ascending order")


def axis_of(op: Op, facts: Facts, name: str, value: Value) -> int:
    """An attribute that names one dimension of `value`."""
    axis = op.int(name)
    check_axes(facts, [axis], value.rank, name)
    return axis


def check_count(facts: Facts, entries: Sequence[object], count: int, name: str) -> None:
    if len(entries) != count:
        facts.fail(f"{name} has {len(entries)} entries and must have {count}")


def vector(facts: Facts, value: Value, name: str, count: int | None = None) -> tuple[Expr, ...]:
    """The elements of an operand that lists an integer for each dimension."""
    facts.rank(value, 1, f"{name} must be a vector")
    return facts.elements(value, count)


def shape_from_operand(facts: Facts, result: Value, shape: Value, name: str) -> tuple[Expr, ...]:
    sizes = vector(facts, shape, name, result.rank if result.ranked else None)
    facts.equal(result, sizes, f"the result must have the shape that {name} gives")
    return sizes


def replaced(shape: Value | Sequence[Size], axis: int, size: Size) -> list[Size]:
    return [size if i == axis else other for i, other in enumerate(shape)]


def halves(facts: Facts, values: Sequence[Value], results: Sequence[Value]) -> tuple[Sequence[Value], Sequence[Value]]:
    """Inputs, and as many initial values or updates. There is a result for each input."""
    count = len(values) // 2
    if not count or len(values) % 2:
        facts.fail("the inputs must come in pairs, and there must be one at least")
    check_count(facts, results, count, "the list of results")
    return values[:count], values[count:]
