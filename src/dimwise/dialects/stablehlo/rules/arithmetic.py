"""What the elementwise ops compute, for the small tensors in which programs work out their shapes."""

from __future__ import annotations

import operator
from collections.abc import Callable
from math import inf

from dimwise.algebra import (
    Cond,
    Expr,
    SymbolKind,
    ceildiv,
    choice,
    implies,
    indicator,
    lift,
    maximum,
    minimum,
    product,
    truncdiv,
)
from dimwise.algebra.atoms import FloorDiv
from dimwise.algebra.expr import Atom
from dimwise.algebra.transform import map_atoms
from dimwise.ir.types import Type
from dimwise.rules import floats, fractions
from dimwise.rules.facts import DIVIDED_BY_ZERO, Facts
from dimwise.rules.integers import COMPARISONS, Compute, as_unsigned, computes, element_type, on_constants, truth
from dimwise.rules.op import Op
from dimwise.rules.registry import ShapeRule, combine

_LARGEST_POWER = 8
_LARGEST_SHIFT = 20  # shifting a size further is hashing, which overflows on purpose


def is_data(value: Expr) -> bool:
    """Whether it depends on an integer that is read from a tensor, rather than on sizes alone."""
    return any(symbol.kind >= SymbolKind.SCALAR and symbol.low < 0 for symbol in value.symbols)


def _typed(choose: Callable[[Type], Compute]) -> ShapeRule:
    def contents(op: Op, facts: Facts) -> None:
        if (declared := element_type(op.result)) and declared.width:
            computes(choose(declared))(op, facts)

    return contents


def _plain(function: Callable[..., Expr]) -> Compute:
    return lambda facts, *operands: function(*operands)


def _logical(on_booleans: Callable[..., Cond], on_integers: Compute) -> ShapeRule:
    def boolean(facts: Facts, *operands: Expr) -> Cond:
        return on_booleans(*map(truth, operands))

    return _typed(lambda declared: boolean if declared.width == 1 else on_integers)


def _arithmetic(function: Callable[..., Expr], on_booleans: Callable[..., Cond] | None = None) -> ShapeRule:
    integers = _logical(on_booleans, _plain(function)) if on_booleans else computes(_plain(function))
    in_floats = floats.multiply if function is operator.mul else floats.aligned(function)
    return combine(integers, fractions.on_whole_numbers(function), in_floats)


def _add(declared: Type) -> Compute:
    def booleans(facts: Facts, a: Expr, b: Expr) -> Cond | None:
        # The specification makes true + true true. XLA and IREE make it false.
        return truth(a) | truth(b) if facts.surely(~(truth(a) & truth(b))) else None

    return booleans if declared.width == 1 else _plain(operator.add)


def _dividing(function: Callable[[Expr, Expr], Expr]) -> Compute:
    def compute(facts: Facts, n: Expr, d: Expr) -> Expr | None:
        if facts.surely(d != 0):
            return function(n, d)
        if d.value == 0 or any(symbol.kind == SymbolKind.DATA and symbol.low < 0 for symbol in d.symbols):
            return None
        # Division by zero does not stop the program: it gives whatever the implementation likes.
        anything = facts.context.fresh(("division", n, d), DIVIDED_BY_ZERO, -inf, inf)
        return choice(d != 0, function(n, d), anything)

    return compute


def _power(declared: Type) -> Compute:
    def compute(facts: Facts, base: Expr, exponent: Expr) -> Expr | None:
        if exponent.value is None or exponent.value < 0:
            return None
        if base.value is not None:
            return lift(pow(base.value, exponent.value)) if exponent.value <= declared.width <= 64 else None
        return product([base] * exponent.value) if exponent.value <= _LARGEST_POWER else None

    return compute


def _shift(function: Callable[[Facts, Expr, int, Type], Expr | None]) -> ShapeRule:
    def choose(declared: Type) -> Compute:
        def compute(facts: Facts, value: Expr, amount: Expr) -> Expr | None:
            if amount.value is None or not 0 <= amount.value < declared.width:
                return None
            return function(facts, value, amount.value, declared) if amount.value else value

        return compute

    return _typed(choose)


def _left(facts: Facts, value: Expr, amount: int, declared: Type) -> Expr | None:
    return value * (1 << amount) if value.value is not None or amount <= _LARGEST_SHIFT else None


def _right_logical(facts: Facts, value: Expr, amount: int, declared: Type) -> Expr | None:
    return as_unsigned(facts, value, declared.width) // (1 << amount)


def _right_arithmetic(facts: Facts, value: Expr, amount: int, declared: Type) -> Expr | None:
    # The top bit of an unsigned number is copied too.
    if declared.unsigned and not facts.surely(value < 1 << (declared.width - 1)):
        return None
    return value // (1 << amount)


def _and(facts: Facts, a: Expr, b: Expr) -> Expr | Cond | None:
    for value, mask in ((a, b.value), (b, a.value)):
        if value.value is None and mask is not None:
            if mask >= 0 and not mask & (mask + 1):
                return value % (mask + 1)
            if mask < 0 and not -mask & (-mask - 1):
                return value - value % -mask
    return on_constants(operator.and_)(facts, a, b)


def _not(declared: Type) -> Compute:
    if declared.width == 1:
        return lambda facts, value: ~truth(value)
    return lambda facts, value: ((1 << declared.width) if declared.unsigned else 0) - 1 - value


def _bits(function: Callable[[int, int], int]) -> ShapeRule:
    return _typed(lambda declared: on_constants(lambda n: function(n % (1 << declared.width), declared.width)))


def _compare(op: Op, facts: Facts) -> None:
    direction, declared = op.attr("comparison_direction").lower(), element_type(op.operand)
    if declared is None or not declared.width:
        return
    natural = "UNSIGNED" if declared.unsigned else "SIGNED"
    if direction in ("eq", "ne") or op.attr("compare_type", natural) in (natural, "NOTYPE"):
        computes(lambda facts, a, b: COMPARISONS[direction](a, b))(op, facts)


def _convert(op: Op, facts: Facts) -> None:
    computes(lambda facts, value: truth(value) if op.result.element == "i1" else value)(op, facts)
    if op.operand.fractions and (declared := element_type(op.result)) and not declared.unsigned:
        floats.to_integer(op, facts)
    if op.result.contents is None:
        fractions.convert(op, facts)
        floats.convert(op, facts)


def _chosen(facts: Facts, test: Cond, then: Expr, otherwise: Expr) -> Expr:
    """JAX floors a negative quotient by correcting the truncated one. That is the ceiling of the positive quotient."""
    proves = facts.context.store.proves
    for quotient in [atom for monomial, _ in otherwise.terms for atom in monomial if isinstance(atom, FloorDiv)]:
        n, d = quotient.operands
        if _with(otherwise, quotient, quotient.expr + 1) is then and facts.surely(d >= 1):
            inexact = n != quotient.expr * d
            if proves(implies(test, inexact)) and proves(implies(inexact, test)):
                return _with(otherwise, quotient, ceildiv(n, d))
    return choice(test, then, otherwise)


def _with(value: Expr, old: Atom, new: Expr) -> Expr:
    return map_atoms(value, lambda atom: new if atom is old else atom.expr)


def _select(op: Op, facts: Facts) -> None:
    decided = {test.value for test in op.operand.contents or ()}
    if decided in ({0}, {1}):
        chosen = op.operands[2 if decided == {0} else 1]
        op.result.contents, op.result.fractions = chosen.contents, chosen.fractions
    elif (declared := element_type(op.result)) and declared.width:
        tests, then, otherwise = (operand.contents for operand in op.operands)
        if tests and then and otherwise and len(then) == len(otherwise):
            rows = enumerate(zip(then, otherwise, strict=True))
            facts.contents(op.result, [_chosen(facts, truth(tests[i % len(tests)]), *row) for i, row in rows])


CONTENTS: dict[str, ShapeRule] = {
    "abs": _arithmetic(lambda a: maximum(a, -a)),
    "add": combine(_typed(_add), fractions.on_whole_numbers(operator.add), floats.aligned(operator.add)),
    "and": _logical(operator.and_, _and),
    "ceil": combine(fractions.ceil, floats.ceil),
    "clamp": computes(_plain(lambda low, value, high: minimum(maximum(value, low), high))),
    "compare": _compare,
    "convert": _convert,
    "count_leading_zeros": _bits(lambda bits, width: width - bits.bit_length()),
    "divide": combine(computes(_dividing(truncdiv)), fractions.divide, floats.divide),
    "floor": combine(fractions.floor, floats.floor),
    "maximum": _arithmetic(maximum, operator.or_),
    "minimum": _arithmetic(minimum, operator.and_),
    "multiply": _arithmetic(operator.mul, operator.and_),
    "negate": _arithmetic(operator.neg),
    "not": _typed(_not),
    "or": _logical(operator.or_, on_constants(operator.or_)),
    "popcnt": _bits(lambda bits, width: bits.bit_count()),
    "power": _typed(_power),
    "remainder": computes(_dividing(lambda n, d: n - d * truncdiv(n, d))),
    "select": _select,
    "shift_left": _shift(_left),
    "shift_right_arithmetic": _shift(_right_arithmetic),
    "shift_right_logical": _shift(_right_logical),
    "sign": computes(_plain(lambda a: indicator(a > 0) - indicator(a < 0))),
    "subtract": _arithmetic(operator.sub),
    "xor": _logical(lambda a, b: (a & ~b) | (~a & b), on_constants(operator.xor)),
}
