"""Operations on integers, which `arith`, `index`, `math` and StableHLO spell in their own ways.

Each takes the facts, the width of the operands in bits, and one element of each operand. Signless elements are held
with a sign, except those of `i1`, so an operation first reads the bits in the way that it needs. Those of `uiN` are
held without one. An operation gives any number with the right low bits, and `evaluates` fits it into the type.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable

from dimwise.algebra import ZERO, Cond, Expr, choice, floordiv_nonzero, lift, maximum, minimum, product, total, truncdiv
from dimwise.rules.facts import Facts
from dimwise.rules.integers import COMPARISONS, as_signed, as_unsigned, computes, depends_on_data, element_type, truth
from dimwise.rules.op import Op
from dimwise.rules.registry import ShapeRule

IntegerFunction = Callable[..., Expr | Cond | None]
Division = Callable[[Expr, Expr], Expr]

_LARGEST_SIZE_SHIFT = 20  # a longer shift builds a bit pattern, which may well overflow
_LARGEST_POWER = 8
_MOST_RUNS = 3  # of ones in a mask; one with more is a hash's, and aligns nothing


def evaluates(operation: IntegerFunction) -> ShapeRule:
    """A rule that gives the first result its contents."""

    def contents(op: Op, facts: Facts) -> None:
        declared = element_type(op.operands[-1])
        if declared is not None and declared.width:
            computes(lambda _, *elements: operation(facts, declared.width, *elements))(op, facts)

    return contents


def require_of_sizes(facts: Facts, condition: Cond, reason: str) -> None:
    """States the condition unless it is about run-time data, where it would rule out no input."""
    if not depends_on_data(condition):
        facts.require(condition, reason)
    else:
        facts.may_need(condition, reason)


def from_unsigned(value: Expr, width: int) -> Expr:
    """The inverse of `as_unsigned`."""
    return value if width == 1 else choice(value >= 1 << (width - 1), value - (1 << width), value)


def plain(function: Callable[..., Expr]) -> IntegerFunction:
    """For functions that give the same bits however their operands are read."""
    return lambda facts, width, *operands: function(*operands)


def signed(function: Callable[..., Expr | Cond]) -> IntegerFunction:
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


def _dividing(operation: IntegerFunction) -> IntegerFunction:
    def divide(facts: Facts, width: int, a: Expr, b: Expr) -> Expr | Cond | None:
        require_of_sizes(facts, b != 0, "a divisor cannot be zero")
        return None if b is ZERO else operation(facts, width, a, b)

    return divide


def _round_up(a: Expr, b: Expr) -> Expr:
    return -floordiv_nonzero(-a, b)


def _remainder(divide: Division) -> Division:
    return lambda a, b: a - divide(a, b) * b


def _shifting(shift: Callable[[Facts, int, Expr, int], Expr | None]) -> IntegerFunction:
    def operation(facts: Facts, width: int, a: Expr, amount: Expr) -> Expr | None:
        bits = amount.value
        return shift(facts, width, a, bits) if bits is not None and 0 <= bits < min(width, 128) else None

    return operation


def _shift_left(facts: Facts, width: int, a: Expr, bits: int) -> Expr | None:
    return a * (1 << bits) if a.value is not None or bits <= _LARGEST_SIZE_SHIFT or width < 32 else None


def _shift_in_zeros(facts: Facts, width: int, a: Expr, bits: int) -> Expr:
    return a if bits == 0 else choice(a >= 0, a // (1 << bits), (a + (1 << width)) // (1 << bits))


def _bitwise(on_truths: Callable[[Cond, Cond], Cond], from_and: Callable[[Expr, Expr], Expr]) -> IntegerFunction:
    """`from_and` gives the result from `a + b` and `a & b`."""

    def operation(facts: Facts, width: int, a: Expr, b: Expr) -> Expr | Cond | None:
        if a.value is not None and b.value is not None:
            return from_and(a + b, lift(a.value & b.value))
        if width == 1 or facts.surely((a >= 0) & (a <= 1) & (b >= 0) & (b <= 1)):
            return on_truths(truth(a), truth(b))
        value, mask = (a, b.value) if a.value is None else (b, a.value)
        # An unsigned mask such as 0xFFFFFFF0 selects the same bits as -16.
        both = None if mask is None else _masked(value, mask - (1 << width) if mask >> (width - 1) > 0 else mask)
        return None if both is None else from_and(a + b, both)

    return operation


def _masked(value: Expr, mask: int) -> Expr | None:
    """`value & mask`. A run of ones from bit `i` to just before bit `j` selects `value % 2**j - value % 2**i`."""
    runs = [run.span() for run in re.finditer("1+", f"{max(mask, ~mask):b}"[::-1])]
    if len(runs) > _MOST_RUNS:
        return None
    selected = total(value % (1 << end) - value % (1 << start) for start, end in runs)
    return selected if mask >= 0 else value - selected


def power(facts: Facts, width: int, base: Expr, exponent: Expr) -> Expr | None:
    times, most = exponent.value, _LARGEST_POWER if base.value is None else min(width, 64)
    return product([base] * times) if width > 1 and times is not None and 0 <= times <= most else None


def counting_bits(count: Callable[[int, int], int]) -> IntegerFunction:
    """`count` takes a constant's bits, read without a sign, and the width."""
    return lambda facts, width, a: None if a.value is None else lift(count(a.value % (1 << width), width))


def compare(predicate: str) -> IntegerFunction:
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
bits_and = _bitwise(operator.and_, lambda added, both: both)
bits_or = _bitwise(operator.or_, lambda added, both: added - both)
bits_xor = _bitwise(lambda a, b: (a & ~b) | (~a & b), lambda added, both: added - 2 * both)
count_ones = counting_bits(lambda bits, width: bits.bit_count())
count_leading_zeros = counting_bits(lambda bits, width: width - bits.bit_length())
