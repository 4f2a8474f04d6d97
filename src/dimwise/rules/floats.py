"""Single floats that sizes are scaled in, as in torch-mlir's `floor(f32(height) * 1.5)`.

Constants are computed with the type's own rounding. A formula is exact only while its numerator fits in the
significand, so it is held as `formula if it fits else unknown`. The denominator of an exact value is a power of two.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

from dimwise.algebra import ONE, TRUE, Cond, Expr, Symbol, SymbolKind, all_of, choice, floordiv_nonzero, lift, truncdiv
from dimwise.algebra.atoms import Choice, Compound
from dimwise.algebra.expr import Atom
from dimwise.algebra.transform import map_atoms, map_exprs, rebuild
from dimwise.ir.attributes import Dense
from dimwise.rules.facts import Facts
from dimwise.rules.integers import element_type
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import ShapeRule
from dimwise.rules.values import AbstractValue, element_count, value_range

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


def _read(value: Value) -> _Ratio | None:
    if value.fractions:
        aboves, belows = value.fractions
    elif value.contents and value.element != "i1":
        aboves, belows = value.contents, (ONE,)
    else:
        return None
    if len(aboves) != 1:
        return None
    tests: list[Cond] = []
    above = _without_unknowns(aboves[0], tests)
    holds = all_of(tests)
    is_data = any(symbol.kind == SymbolKind.DATA for symbol in above.symbols | holds.symbols | belows[0].symbols)
    return None if is_data else _Ratio(above, belows[0], holds)


def _without_unknowns(value: Expr, tests: list[Cond]) -> Expr:
    """The value where no earlier float has rounded. The conditions for that are added to `tests`."""

    def exact(atom: Atom) -> Expr:
        if not isinstance(atom, Compound) or all(symbol.kind != SymbolKind.DATA for symbol in atom.symbols):
            return atom.expr
        if isinstance(atom, Choice):
            for test, (arm, other) in ((atom.test, atom.operands), (~atom.test, atom.operands[::-1])):
                if isinstance(other.atom, Symbol) and other.atom.kind == SymbolKind.DATA:
                    tests.append(map_exprs(test, lambda side: map_atoms(side, exact)))
                    return map_atoms(arm, exact)
        return rebuild(atom, lambda operand: map_atoms(operand, exact))

    return map_atoms(value, exact)


def _where(facts: Facts, holds: Cond, value: Expr) -> Expr:
    if facts.surely(holds):
        return value
    return choice(holds, value, facts.unknown("a float rounds sizes that large", -math.inf))


def _write_number(result: Value, number: Fraction | float) -> None:
    # One operation on f32 values, done in f64 and rounded again, gives what f32 itself gives.
    with suppress(OverflowError, ValueError):
        rounded = float(number) if result.element == "f64" else struct.unpack("f", struct.pack("f", number))[0]
        above, below = rounded.as_integer_ratio()
        if max(abs(above), below) <= _LARGEST_SCALE:
            result.fractions = (lift(above),), (lift(below),)


def _write(facts: Facts, result: Value, ratio: _Ratio) -> None:
    above, below, holds = ratio
    limit = 1 << _SIGNIFICAND_BITS[result.element or ""]
    if above.value is not None and below.value and holds is TRUE:
        if abs(above.value) <= 1 << 53 or result.element == "f64":
            _write_number(result, Fraction(above.value, below.value))
    elif ratio.scale <= _LARGEST_SCALE:
        result.fractions = (_where(facts, holds & (above < limit) & (above > -limit), above),), (below,)


def _step(compute: Callable[..., _Ratio | None]) -> ShapeRule:
    """A rule for a scalar op. It leaves alone what `fractions` has settled."""

    def contents(op: Op, facts: Facts) -> None:
        if op.result.element in _SIGNIFICAND_BITS and op.result.fractions is None:
            ratios = [ratio for ratio in map(_read, op.operands) if ratio is not None]
            if len(ratios) == len(op.operands) and (found := compute(facts, *ratios)) is not None:
                _write(facts, op.result, found._replace(holds=all_of(ratio.holds for ratio in ratios)))

    return contents


def exact_number(value: AbstractValue | None) -> float | None:
    """The value of a scalar float, if it is settled to the last bit."""
    if value is None or not value.contents or not value.denominators:
        return None
    ratio = _Ratio(value.contents[0], value.denominators[0])
    return ratio.above.value / ratio.scale if ratio.scale and ratio.above.value is not None else None


def constant(result: Value, number: Any) -> None:
    # torch-mlir writes a Python float in f64. Following each small f32 tensor of a model would only cost time.
    if isinstance(number, Dense) and result.element == "f64" and element_count(number.type.shape or ()) == 1:
        number = number.values[0] if number.values else None
    if isinstance(number, float) and result.element in _SIGNIFICAND_BITS and result.fractions is None:
        _write_number(result, number)


def aligned(function: Callable[..., Expr]) -> ShapeRule:
    """For conversion, addition, subtraction, negation, minimum and maximum."""

    def compute(facts: Facts, *ratios: _Ratio) -> _Ratio | None:
        if not all(ratio.scale for ratio in ratios):
            return None
        scale = max(ratio.scale for ratio in ratios)
        return _Ratio(function(*(ratio.above * (scale // ratio.scale) for ratio in ratios)), lift(scale))

    return _step(compute)


def _product(facts: Facts, a: _Ratio, b: _Ratio) -> _Ratio | None:
    return _Ratio(a.above * b.above, a.below * b.below) if a.scale and b.scale else None


def _quotient(facts: Facts, a: _Ratio, b: _Ratio) -> _Ratio | None:
    if a.scale and b.scale and b.holds is TRUE and facts.decide(b.above != 0):
        return _Ratio(a.above * b.below, a.below * b.above)
    return None


convert, multiply, divide = aligned(lambda value: value), _step(_product), _step(_quotient)
floor = _step(lambda facts, a: _Ratio(floordiv_nonzero(a.above, a.below)))
ceil = _step(lambda facts, a: _Ratio(-floordiv_nonzero(-a.above, a.below)))


def to_integer(op: Op, facts: Facts) -> None:
    """Rounds towards zero. A value out of range gives poison, for which any answer is right."""
    ratio, declared = _read(op.operand), element_type(op.result)
    if ratio is not None and declared is not None and declared.width >= 32:
        whole, (low, high) = truncdiv(ratio.above, ratio.below), value_range(declared)
        if whole.value is None or low <= whole.value <= high:
            facts.contents(op.result, [_where(facts, ratio.holds, whole)])
