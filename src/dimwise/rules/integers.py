"""Arithmetic on the contents of integer values, with the IR's widths. Shared by the dialects that compute sizes."""

from __future__ import annotations

import operator
from collections.abc import Callable

from dimwise.algebra import Cond, Expr, Symbol, SymbolKind, indicator
from dimwise.algebra.atoms import Max, Min
from dimwise.ir.attributes import Dense
from dimwise.ir.types import Type, parse_type
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import ShapeRule
from dimwise.rules.values import MAX_CONTENTS, names_its_elements, value_range

# Takes the facts and one element of each operand. None where the value is not known.
Compute = Callable[..., Expr | Cond | None]

_LARGEST_SIZE_FACTOR = 1 << 20  # a larger factor on a run-time integer is a hash, not size arithmetic
_LONGEST_KNOWN_LOOP = 1 << 29
_LONGEST_SUM = 16  # atoms
FROM_DATA = "it is computed from run-time data"


def element_type(value: Value) -> Type | None:
    return None if value.element is None else parse_type(value.element)


def depends_on_data(formula: Expr | Cond) -> bool:
    """Whether it has a symbol that the arguments' sizes do not determine."""
    return any(symbol.kind == SymbolKind.DATA for symbol in formula.symbols)


def why_unknown(op: Op) -> str:
    """For an integer result that its rule did not compute, which need not be for want of data: `n ^ m`, say."""
    known = [operand.known for operand in op.operands if operand.known and operand.known.contents is not None]
    if not known or len(known) < len(op.operands) or any(depends_on_data(x) for value in known for x in value.leaves()):
        return FROM_DATA
    return f"there is no formula for what {op.name} computes"


def wrap(facts: Facts, value: Expr, declared: Type) -> Expr | None:
    """What an integer of this type holds when given `value`, or None if that is not worth knowing.

    Sizes are taken not to overflow 32 bits or more. Run-time data is given no such credit, except as `index`.
    """
    low, high = value_range(declared)
    value = facts.context.store.simplify(value)
    span = high - low + 1
    if value.value is not None or declared.width < 32:
        wrapped = (value - low) % span + low
        if value.value is not None and wrapped is not value and declared.width >= 32:
            facts.context.wrapped(value.value, declared.width)
        return value if facts.surely((value >= low) & (value <= high)) else wrapped
    if may_overflow(value, declared) and not facts.surely((value >= low) & (value <= high)):
        return None
    wrapped_already = any(coefficient % span == 0 for _, coefficient in value.terms)  # as when read without a sign
    if wrapped_already or _is_near_an_end(facts, value, low, high) or _outgrows_in_a_loop(facts, value, low, high):
        return (value - low) % span + low
    facts.context.assume_no_overflow(value, (low, high))
    return value % (high + 1) if declared.unsigned and not facts.surely(value >= 0) else value


def _is_near_an_end(facts: Facts, value: Expr, low: int, high: int) -> bool:
    """Whether its constant part is so large that it may lie beyond the type's range, as `n + 0xFFFFFFFF` does."""
    if abs(value.offset) < (high - low) // 4:
        return False
    return not facts.surely(value <= high if value.offset > 0 else value >= low)


def _outgrows_in_a_loop(facts: Facts, value: Expr, low: int, high: int) -> bool:
    """Whether a loop of known length takes it beyond the type's range. It is no constant even at constant sizes."""
    if not depends_on_data(value):
        return False
    bounds = facts.context.store.bounds
    ends = [end for symbol in value.symbols for end in bounds(symbol.expr)]
    # A bound that only an integer type sets says nothing of the values that occur.
    if any(end is None or abs(end) > _LONGEST_KNOWN_LOOP for end in ends):
        return False
    return any(end is not None and not low <= end <= high for end in bounds(value))


def may_overflow(value: Expr, declared: Type) -> bool:
    """Whether it is a hash, or arithmetic on run-time data, which unlike arithmetic on sizes is not taken to fit."""
    factor = max((abs(coefficient) for _, coefficient in value.terms), default=0)
    if factor > _LARGEST_SIZE_FACTOR:
        # With a factor that fills half of the bits, even a loop's index soon wraps.
        if factor >> (declared.width // 2) and any(s.kind == SymbolKind.DATA and s.high > 1 for s in value.symbols):
            return True
        return any(symbol.kind >= SymbolKind.SCALAR and symbol.low < 0 for symbol in value.symbols)
    return declared.element != "index" and not (_held_by_sizes(value, 1) and _held_by_sizes(value, -1))


def _held_by_sizes(value: Expr, side: int) -> bool:
    """Whether it has a limit above (1) or below (-1) that is free of data, as an index clamped to a size has."""
    if not any(s.kind == SymbolKind.DATA and 1 < s.high < 1 << 200 for s in value.symbols):
        return True
    if isinstance(atom := value.atom, Min | Max):
        return (any if isinstance(atom, Min) == (side > 0) else all)(_held_by_sizes(x, side) for x in atom.operands)
    return atom is None and all(
        _held_by_sizes(factor.expr, direction)
        for monomial, coefficient in value.terms
        for factor in monomial
        for direction in ((1, -1) if len(monomial) > 1 else (side if coefficient > 0 else -side,))
    )


def as_unsigned(facts: Facts, value: Expr, width: int) -> Expr:
    """A signless integer's bits, read as a non-negative number."""
    return value if facts.surely(value >= 0) else value + indicator(value < 0) * (1 << width)


def as_signed(value: Expr, width: int) -> Expr:
    """A signless integer's bits, read with a sign. Only `i1` is not held that way already."""
    return -value if width == 1 else value


def truth(value: Expr) -> Cond:
    return value != 0


def unwrapped(facts: Facts, value: Expr, width: int) -> Expr:
    """A formula with the same low bits, in which sums of data are spelt out. So `(start + 3) - start` is 3."""
    for atom, times in value.linear_atoms():
        if isinstance(atom, Symbol) and (found := facts.context.wraps.get(atom)) and found[1] >= width:
            value = value.plus(found[0] - atom.expr, times)
    return value


def _held(facts: Facts, value: Expr, declared: Type, named: bool) -> Expr | None:
    """As `wrap`. A sum that may overflow gets a symbol, from which `unwrapped` can get the sum back."""
    if (held := wrap(facts, value, declared)) is not None:
        return held
    bits = unwrapped(facts, value, declared.width)
    if not may_overflow(bits, declared):
        return wrap(facts, bits, declared)
    if not named or bits.size > _LONGEST_SUM:
        return None
    held = facts.context.fresh(("sum", bits), FROM_DATA, *value_range(declared))
    facts.context.wraps.update(dict.fromkeys(held.symbols, (bits, declared.width)))
    return held


def computes(compute: Compute) -> ShapeRule:
    """A rule that gives an integer result its contents, element by element. One-element operands are repeated."""

    def contents(op: Op, facts: Facts) -> None:
        declared = element_type(op.result)
        columns = [operand.contents for operand in op.operands if operand.contents is not None]
        if declared is None or not declared.width or len(columns) < len(op.operands):
            return
        count = max(map(len, columns), default=1)
        if any(len(column) not in (1, count) for column in columns):
            return
        elements, named = [], names_its_elements(declared, (count,))
        for i in range(count):
            value = compute(facts, *(column[i % len(column)] for column in columns))
            if value is not None:
                value = indicator(value) if isinstance(value, Cond) else _held(facts, value, declared, named)
            elements.append(value)
        missing = sum(element is None for element in elements)
        # One element that is data, such as a start index, must not cost the sizes beside it.
        if not missing or (missing < count and named):
            why, ends = why_unknown(op), value_range(declared)
            filled = [facts.context.fresh(("at", i), why, *ends) if e is None else e for i, e in enumerate(elements)]
            facts.contents(op.result, filled)

    return contents


COMPARISONS: dict[str, Callable[[Expr, Expr], Cond]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}


def constant_contents(facts: Facts, result: Value, attribute: object) -> None:
    """Gives a result the contents of a constant's attribute, if they are integers. See also `floats.constant`."""
    declared = element_type(result)
    if declared is None or not declared.width:
        return
    values = attribute.values if isinstance(attribute, Dense) else [attribute]
    if values is not None and len(values) <= MAX_CONTENTS:
        numbers = [held_as(int(value), declared) for value in values if isinstance(value, int | float)]
        facts.contents(result, numbers if len(numbers) == len(values) else None)


def is_power_of_two(size: Expr) -> Cond:
    """For a positive size. The powers of two are just the divisors of the largest."""
    return (1 << 62) % size == 0


def held_as(number: int, declared: Type) -> int:
    """The number with the same low bits that lies in the type's range."""
    low, high = value_range(declared)
    return (number - low) % (high - low + 1) + low
