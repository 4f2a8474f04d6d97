"""The few floats in which programs work out sizes, as in torch-mlir's `floor(f32(height) * 1.5)`.

An element is held as a fraction of two formulas, and is one of two things:

- Exact, if its denominator is a power of two. Constants are computed with the type's own rounding. A formula is exact
  only while its numerator fits in the significand, so it is held as `formula if it fits else unknown`. A whole number
  in f64 is taken to fit.
- A quotient that the hardware rounded. It lies between the same integers as the true one, so it can be floored or
  converted to an integer, but nothing else can be computed from it.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from dimwise.algebra import ONE, TRUE, Cond, Expr, Symbol, SymbolKind, all_of, choice, floordiv_nonzero, lift, truncdiv
from dimwise.algebra.atoms import Choice, Compound
from dimwise.algebra.expr import Atom
from dimwise.algebra.transform import map_atoms, map_exprs, rebuild
from dimwise.ir.attributes import Dense
from dimwise.rules.facts import Facts
from dimwise.rules.integers import depends_on_data, element_type, wrap
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import ShapeRule
from dimwise.rules.values import MAX_CONTENTS, AbstractValue, value_range

_SIGNIFICAND_BITS = {"f32": 24, "f64": 53}
_LARGEST_SCALE = 1 << 64  # beyond it, a number is no size and no factor on one


class _Ratio(NamedTuple):
    """The value is `above / below` where `holds` does."""

    above: Expr
    below: Expr = ONE
    holds: Cond = TRUE

    @property
    def scale(self) -> int:
        """The denominator of an exact value. 0 for a quotient that was rounded."""
        below = self.below.value or 0
        return below if below > 0 and below.bit_count() == 1 else 0


def _read(value: Value) -> list[_Ratio]:
    """The elements of a float or an integer. Empty if any is not known."""
    aboves, belows = value.fractions or (value.contents or (), [ONE] * len(value.contents or ()))
    ratios = []
    for above, below in zip(aboves, belows, strict=True):
        tests: list[Cond] = []
        ratios.append(ratio := _Ratio(_without_unknowns(above, tests), below, all_of(tests)))
        if any(map(_is_any_number, ratio.above.symbols | ratio.holds.symbols)):
            return []
    return ratios


def _is_any_number(atom: Atom | None) -> bool:
    """Whether it stands for run-time data that is not even a size, such as a float that has rounded."""
    return isinstance(atom, Symbol) and atom.kind == SymbolKind.DATA and atom.low < 0


def _without_unknowns(value: Expr, tests: list[Cond]) -> Expr:
    """The value where no earlier float has rounded. The conditions for that are added to `tests`."""

    def exact(atom: Atom) -> Expr:
        if not isinstance(atom, Compound) or not any(map(_is_any_number, atom.symbols)):
            return atom.expr
        if isinstance(atom, Choice):
            for test, (arm, other) in ((atom.test, atom.operands), (~atom.test, atom.operands[::-1])):
                if _is_any_number(other.atom):
                    tests.append(map_exprs(test, lambda side: map_atoms(side, exact)))
                    return map_atoms(arm, exact)
        return rebuild(atom, lambda operand: map_atoms(operand, exact))

    return map_atoms(value, exact)


def _where(facts: Facts, holds: Cond, value: Expr) -> Expr:
    if facts.surely(holds):
        return value
    return choice(holds, value, facts.unknown("a float rounds sizes that large", -math.inf))


def _nearest(number: float, element: str, divisor: int = 1) -> _Ratio | None:
    # One operation on f32 values, done in f64 and rounded again, gives what f32 itself gives.
    with suppress(OverflowError, ValueError):
        quotient = number / divisor  # Python rounds that of two integers correctly, however large they are.
        rounded = quotient if element == "f64" else struct.unpack("f", struct.pack("f", quotient))[0]
        above, below = rounded.as_integer_ratio()
        if max(abs(above), below) <= _LARGEST_SCALE:
            return _Ratio(lift(above), lift(below))
    return None


def _stored(facts: Facts, element: str, ratio: _Ratio, operands: Sequence[_Ratio]) -> _Ratio | None:
    """What a float of this type holds when an op computes the ratio from these operands."""
    above, below, holds = ratio.above, ratio.below, all_of(operand.holds for operand in operands)
    if above.value is not None and below.value and holds is TRUE:
        rounds_once = abs(above.value) <= 1 << 53 or element == "f64"
        if rounds_once and (nearest := _nearest(above.value, element, below.value)):
            return nearest
    whole = below is ONE or all(operand.below is ONE for operand in operands)
    modest = abs(above.offset) < 1 << 52 and all(abs(coefficient) < 1 << 32 for _, coefficient in above.terms)
    if not (element == "f64" and whole and modest):
        limit = 1 << _SIGNIFICAND_BITS[element]
        holds &= (above < limit) & (above > -limit)
    if ratio.scale > _LARGEST_SCALE or depends_on_data(holds) or ~holds is TRUE:
        return None
    return _Ratio(_where(facts, holds, above), below)


def _write(result: Value, elements: Sequence[_Ratio | None]) -> None:
    ratios = [ratio for ratio in elements if ratio is not None]
    if ratios and len(ratios) == len(elements):
        result.fractions = tuple(ratio.above for ratio in ratios), tuple(ratio.below for ratio in ratios)


def _elementwise(compute: Callable[..., _Ratio | None]) -> ShapeRule:
    """A rule that gives a float result its elements. One-element operands are repeated."""

    def contents(op: Op, facts: Facts) -> None:
        if op.result.element not in _SIGNIFICAND_BITS or not all(v.fractions or v.contents for v in op.operands):
            return
        columns = list(map(_read, op.operands))
        count = max(map(len, columns))
        if all(columns) and all(len(column) in (1, count) for column in columns):
            rows = [[column[i % len(column)] for column in columns] for i in range(count)]
            found, element = [compute(facts, *row) for row in rows], op.result.element
            _write(op.result, [r and _stored(facts, element, r, row) for r, row in zip(found, rows, strict=True)])

    return contents


def constant(result: Value, attribute: object, *, scales: bool = False) -> None:
    """Gives a float result the elements of a constant's attribute.

    Following every small tensor of a model would only cost time. So a tensor counts only if it is in f64 and holds one
    number or whole numbers, unless `scales` says that the dialect keeps the factors of a resize in such tensors.
    """
    is_tensor = isinstance(attribute, Dense)
    if result.element not in _SIGNIFICAND_BITS or (is_tensor and not scales and result.element != "f64"):
        return
    numbers = (attribute.values or ()) if isinstance(attribute, Dense) else [attribute]
    if len(numbers) <= MAX_CONTENTS:
        floats = [number for number in numbers if isinstance(number, float)]
        if len(floats) == len(numbers) and (scales or len(floats) == 1 or all(map(float.is_integer, floats))):
            _write(result, [_nearest(number, result.element) for number in floats])


def exact_number(value: AbstractValue | None, position: int = 0) -> float | None:
    """The value of a scalar float, or of one element, if it is settled to the last bit."""
    if value is None or not value.contents or not value.denominators:
        return None
    ratio = _Ratio(value.contents[position], value.denominators[position])
    return ratio.above.value / ratio.scale if ratio.scale and ratio.above.value is not None else None


def aligned(function: Callable[..., Expr]) -> ShapeRule:
    """For a function that commutes with scaling, such as addition, negation or the maximum."""

    def compute(facts: Facts, *ratios: _Ratio) -> _Ratio | None:
        if not all(ratio.scale for ratio in ratios):
            return None
        scale = max(ratio.scale for ratio in ratios)
        return _Ratio(function(*(ratio.above * (scale // ratio.scale) for ratio in ratios)), lift(scale))

    return _elementwise(compute)


def _product(facts: Facts, a: _Ratio, b: _Ratio) -> _Ratio | None:
    return _Ratio(a.above * b.above, a.below * b.below) if a.scale and b.scale else None


def _quotient(facts: Facts, a: _Ratio, b: _Ratio) -> _Ratio | None:
    if a.scale and b.scale and b.holds is TRUE and facts.decide(b.above != 0):
        return _Ratio(a.above * b.below, a.below * b.above)
    return None


multiply, divide = _elementwise(_product), _elementwise(_quotient)
floor = _elementwise(lambda facts, a: _Ratio(floordiv_nonzero(a.above, a.below)))
ceil = _elementwise(lambda facts, a: _Ratio(-floordiv_nonzero(-a.above, a.below)))


def convert(op: Op, facts: Facts) -> None:
    """From an integer or a float to a float, or from a float to an integer, rounding towards zero."""
    declared = element_type(op.result)
    if op.operand.element == op.result.element:
        op.result.fractions = op.operand.fractions
    elif declared is None or not declared.width:
        aligned(lambda value: value)(op, facts)
    elif declared.width > 1 and op.operand.fractions and (ratios := _read(op.operand)):
        low, high = value_range(declared)
        wholes = [truncdiv(ratio.above, ratio.below) for ratio in ratios]
        # Out of range the conversion has no defined value. As everywhere, sizes are taken to fit in 32 bits.
        wide = declared.width >= 32 and not declared.unsigned
        fits = all(facts.surely((n >= low) & (n <= high)) or (wide and n.value is None) for n in wholes)
        if fits and all(wrap(facts, n, declared) is not None for n in wholes):
            facts.contents(op.result, [_where(facts, r.holds, n) for r, n in zip(ratios, wholes, strict=True)])
