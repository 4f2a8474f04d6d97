"""Operations on signless integers, which `arith`, `index` and `math` spell in their own ways.

Each takes the facts, the width of the operands in bits, and one element of each operand. Elements are held with
a sign, except those of `i1`, so an operation first reads the bits in the way that it needs.
"""

from __future__ import annotations

import operator
from collections.abc import Callable

from dimwise.algebra import (
    ONE,
    ZERO,
    Cond,
    Expr,
    SymbolKind,
    choice,
    floordiv_nonzero,
    lift,
    maximum,
    minimum,
    truncdiv,
)
from dimwise.rules.facts import Facts
from dimwise.rules.integers import COMPARISONS, as_signed, as_unsigned, computes, element_type, truth
from dimwise.rules.op import Op
from dimwise.rules.registry import ShapeRule

Operation = Callable[..., Expr | Cond | None]
Division = Callable[[Expr, Expr], Expr]

_LARGEST_SIZE_SHIFT = 20  # a longer shift builds a bit pattern, which may well overflow


def evaluates(operation: Operation) -> ShapeRule:
    """A rule that gives the first result its contents."""

    def contents(op: Op, facts: Facts) -> None:
        declared = element_type(op.operands[-1])
        if declared is not None and declared.width:
            computes(lambda _, *elements: operation(facts, declared.width, *elements))(op, facts)

    return contents


def require_of_sizes(facts: Facts, condition: Cond, reason: str) -> None:
    """States the condition unless it is about run-time data, where it would rule out no input."""
    if all(symbol.kind != SymbolKind.DATA for symbol in condition.symbols):
        facts.require(condition, reason)


def from_unsigned(value: Expr, width: int) -> Expr:
    """The inverse of `as_unsigned`."""
    return value if width == 1 else choice(value >= 1 << (width - 1), value - (1 << width), value)


def plain(function: Callable[..., Expr]) -> Operation:
    """For functions that give the same bits however their operands are read."""
    return lambda facts, width, *operands: function(*operands)


def signed(function: Callable[..., Expr | Cond]) -> Operation:
    return lambda facts, width, *operands: function(*(as_signed(operand, width) for operand in operands))


def _unsigned(function: Division, dwarfed: Division) -> Callable[[Facts, int, Expr, Expr], Expr]:
    """The function must take non-negative numbers to one that is no larger.

    `dwarfed` is its value where only the second operand has its top bit set, which needs no power of two.
    """

    def operation(facts: Facts, width: int, a: Expr, b: Expr) -> Expr:
        usual = (a >= 0) & (b >= 0)
        if facts.surely(usual):
            return function(a, b)
        if facts.surely(a >= 0):
            return choice(b >= 0, function(a, b), dwarfed(a, b))
        wrapped = function(as_unsigned(facts, a, width), as_unsigned(facts, b, width))
        return choice(usual, function(a, b), from_unsigned(wrapped, width))

    return operation


def _dividing(operation: Operation) -> Operation:
    def divide(facts: Facts, width: int, a: Expr, b: Expr) -> Expr | Cond | None:
        require_of_sizes(facts, b != 0, "a divisor cannot be zero")
        return None if b is ZERO else operation(facts, width, a, b)

    return divide


def _round_up(a: Expr, b: Expr) -> Expr:
    return -floordiv_nonzero(-a, b)


def _remainder(divide: Division) -> Division:
    return lambda a, b: a - divide(a, b) * b


def _shifting(shift: Callable[[Facts, int, Expr, int], Expr | None]) -> Operation:
    def operation(facts: Facts, width: int, a: Expr, amount: Expr) -> Expr | None:
        bits = amount.value
        return shift(facts, width, a, bits) if bits is not None and 0 <= bits < min(width, 128) else None

    return operation


def _shift_left(facts: Facts, width: int, a: Expr, bits: int) -> Expr | None:
    if a.value is not None:
        return from_unsigned(lift((a.value << bits) % (1 << width)), width)
    return a * (1 << bits) if bits <= _LARGEST_SIZE_SHIFT or width < 32 else None


def _shift_in_zeros(facts: Facts, width: int, a: Expr, bits: int) -> Expr:
    return a if bits == 0 else choice(a >= 0, a // (1 << bits), (a + (1 << width)) // (1 << bits))


def _bitwise(
    on_bits: Callable[[int, int], int],
    on_truths: Callable[[Cond, Cond], Cond],
    with_mask: Callable[[Expr, int], Expr | None],
) -> Operation:
    def operation(facts: Facts, width: int, a: Expr, b: Expr) -> Expr | Cond | None:
        if a.value is not None and b.value is not None:
            return lift(on_bits(a.value, b.value))
        if width == 1 or facts.surely((a >= 0) & (a <= 1) & (b >= 0) & (b <= 1)):
            return on_truths(truth(a), truth(b))
        if a.value is not None:
            return with_mask(b, a.value)
        return None if b.value is None else with_mask(a, b.value)

    return operation


def _and_mask(value: Expr, mask: int) -> Expr | None:
    if mask >= 0:
        return value % (mask + 1) if mask & (mask + 1) == 0 else None
    return value - value % -mask if -mask & (-mask - 1) == 0 else None


def compare(predicate: str) -> Operation:
    """By a name such as `eq`, `slt` or `uge`."""
    test = COMPARISONS[predicate[-2:]]
    if not predicate.startswith("u"):
        return signed(test)

    def operation(facts: Facts, width: int, a: Expr, b: Expr) -> Cond:
        # Read without a sign, the negative numbers keep their order and come after all others.
        alike = ((a >= 0) & (b >= 0)) | ((a < 0) & (b < 0))
        return test(a, b) if facts.surely(alike) else (alike & test(a, b)) | (~alike & test(b, a))

    return operation


def cast(keeps_sign: bool) -> ShapeRule:
    """To any width: the low bits are kept, or the value is extended with its sign or with zeros."""

    def contents(op: Op, facts: Facts) -> None:
        target = element_type(op.result)

        def operation(facts: Facts, width: int, value: Expr) -> Expr:
            if target is None or target.width <= width:
                return value
            return as_signed(value, width) if keeps_sign else as_unsigned(facts, value, width)

        evaluates(operation)(op, facts)

    return contents


add, subtract, multiply = plain(operator.add), plain(operator.sub), plain(operator.mul)
divide_signed = _dividing(signed(truncdiv))
divide_down = _dividing(signed(floordiv_nonzero))
divide_up = _dividing(signed(_round_up))
remainder_signed = _dividing(signed(_remainder(truncdiv)))
divide_unsigned = _dividing(_unsigned(floordiv_nonzero, lambda a, b: ZERO))
divide_up_unsigned = _dividing(_unsigned(_round_up, lambda a, b: minimum(a, 1)))
remainder_unsigned = _dividing(_unsigned(_remainder(floordiv_nonzero), lambda a, b: a))
greater_signed, lesser_signed = signed(maximum), signed(minimum)
greater_unsigned, lesser_unsigned = _unsigned(maximum, lambda a, b: b), _unsigned(minimum, lambda a, b: a)
shift_left = _shifting(_shift_left)
shift_right_signed = _shifting(lambda facts, width, a, bits: a // (1 << bits))
shift_right_unsigned = _shifting(_shift_in_zeros)
bits_and = _bitwise(operator.and_, operator.and_, _and_mask)
bits_or = _bitwise(operator.or_, operator.or_, lambda value, mask: {0: value, -1: -ONE}.get(mask))
bits_xor = _bitwise(
    operator.xor, lambda a, b: (a & ~b) | (~a & b), lambda value, mask: {0: value, -1: -value - 1}.get(mask)
)
