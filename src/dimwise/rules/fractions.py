"""Sizes that pass through f64, as in torch-mlir's `ceil(f64(n) / f64(step))`.

A float is followed only while it is a whole number, or one quotient of two. Below 2**53, which no size reaches,
whole numbers are exact, and a rounded quotient lies between the same integers as the true one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.algebra import ONE, Expr, SymbolKind, floordiv_nonzero, truncdiv
from dimwise.rules.facts import Facts
from dimwise.rules.integers import element_type, wrap
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import ShapeRule
from dimwise.rules.values import value_range

_LIMIT = 1 << 52


def _small(value: Expr) -> bool:
    numbers = [value.offset, *(coefficient << 20 for _, coefficient in value.terms)]
    return all(abs(n) < _LIMIT for n in numbers) and not any(
        s.kind == SymbolKind.DATA and s.low < 0 for s in value.symbols
    )


def _set_whole(result: Value, values: Sequence[Expr]) -> None:
    if result.element == "f64" and all(map(_small, values)):
        result.fractions = tuple(values), (ONE,) * len(values)


def _whole(value: Value) -> tuple[Expr, ...] | None:
    return value.fractions[0] if value.fractions and all(d is ONE for d in value.fractions[1]) else None


def convert(op: Op, facts: Facts) -> None:
    """From a signed integer to f64, from f64 to f64, or from f64 to an integer, rounding towards zero."""
    source, declared = op.operand, element_type(op.result)
    if source.contents is not None:
        _set_whole(op.result, source.contents)
    elif source.fractions and op.result.element == "f64":
        op.result.fractions = source.fractions
    elif source.fractions and declared is not None and declared.width > 1:
        low, high = value_range(declared)
        whole = [truncdiv(n, d) for n, d in zip(*source.fractions, strict=True)]
        # Out of range, the conversion has no defined value: it does not wrap.
        sizes = declared.width >= 32 and not declared.unsigned
        if all(facts.surely((n >= low) & (n <= high)) or (sizes and n.value is None) for n in whole):
            elements = [wrap(facts, n, declared) for n in whole]
            if all(element is not None for element in elements):
                facts.contents(op.result, whole)


def on_whole_numbers(function: Callable[..., Expr]) -> ShapeRule:
    """For addition, subtraction, multiplication, negation, minimum and maximum."""

    def contents(op: Op, facts: Facts) -> None:
        columns = [column for column in map(_whole, op.operands) if column is not None]
        if len(columns) == len(op.operands) and len(set(map(len, columns))) == 1:
            _set_whole(op.result, [function(*row) for row in zip(*columns, strict=True)])

    return contents


def divide(op: Op, facts: Facts) -> None:
    above, below = map(_whole, op.operands)
    if op.result.element == "f64" and above is not None and below is not None and len(above) == len(below):  # noqa: SIM102
        if all(map(_small, above)) and all(facts.decide(divisor != 0) for divisor in below):
            op.result.fractions = above, below


def floor(op: Op, facts: Facts) -> None:
    if op.operand.fractions:
        _set_whole(op.result, [floordiv_nonzero(n, d) for n, d in zip(*op.operand.fractions, strict=True)])


def ceil(op: Op, facts: Facts) -> None:
    if op.operand.fractions:
        _set_whole(op.result, [-floordiv_nonzero(-n, d) for n, d in zip(*op.operand.fractions, strict=True)])
