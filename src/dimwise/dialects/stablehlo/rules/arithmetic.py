"""What the elementwise ops compute, for the small tensors in which programs work out their shapes."""

from __future__ import annotations

import operator
from collections.abc import Callable
from math import inf

from dimwise.algebra import Cond, Expr, SymbolKind, ceildiv, choice, implies, indicator, maximum, minimum, truncdiv
from dimwise.algebra.atoms import FloorDiv
from dimwise.algebra.transform import replace_atom
from dimwise.rules import floats, signless
from dimwise.rules.facts import DIVIDED_BY_ZERO, Facts
from dimwise.rules.integers import COMPARISONS, Compute, computes, element_type, truth
from dimwise.rules.op import Op
from dimwise.rules.registry import ShapeRule, combine
from dimwise.rules.signless import IntegerFunction, evaluates
from dimwise.rules.values import value_range


def _arithmetic(function: Callable[..., Expr], on_booleans: IntegerFunction | None = None) -> ShapeRule:
    def operation(facts: Facts, width: int, *operands: Expr) -> Expr | Cond | None:
        return on_booleans(facts, width, *operands) if width == 1 and on_booleans else function(*operands)

    return combine(evaluates(operation), floats.multiply if function is operator.mul else floats.aligned(function))


def _add_booleans(facts: Facts, width: int, a: Expr, b: Expr) -> Cond | None:
    # The specification makes true + true true. XLA and IREE make it false.
    return truth(a) | truth(b) if facts.surely(~(truth(a) & truth(b))) else None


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


def _shift_right_arithmetic(op: Op, facts: Facts) -> None:
    # The top bit is copied even if the type is unsigned.
    declared = element_type(op.operand)
    if declared and declared.width:
        top_bit = 1 << (declared.width - 1)
        if not declared.unsigned or all(facts.surely(value < top_bit) for value in op.operand.contents or ()):
            evaluates(signless.shift_right_signed)(op, facts)


def _not(op: Op, facts: Facts) -> None:
    if declared := element_type(op.result):
        all_ones = value_range(declared)[1] if declared.width and declared.unsigned else -1
        computes(lambda facts, value: ~truth(value) if declared.width == 1 else all_ones - value)(op, facts)


def _compare(op: Op, facts: Facts) -> None:
    direction, declared = op.attr("comparison_direction").lower(), element_type(op.operand)
    if declared is None or not declared.width:
        return
    natural = "UNSIGNED" if declared.unsigned else "SIGNED"
    if direction in ("eq", "ne") or op.attr("compare_type", natural) in (natural, "NOTYPE"):
        computes(lambda facts, a, b: COMPARISONS[direction](a, b))(op, facts)


def _convert(op: Op, facts: Facts) -> None:
    computes(lambda facts, value: truth(value) if op.result.element == "i1" else value)(op, facts)
    floats.convert(op, facts)


def _chosen(facts: Facts, test: Cond, then: Expr, otherwise: Expr) -> Expr:
    """JAX floors a negative quotient by correcting the truncated one. That is the ceiling of the positive quotient."""
    proves = facts.context.store.proves
    for quotient in [atom for monomial, _ in otherwise.terms for atom in monomial if isinstance(atom, FloorDiv)]:
        n, d = quotient.operands
        if replace_atom(otherwise, quotient, quotient.expr + 1) is then and facts.surely(d >= 1):
            inexact = n != quotient.expr * d
            if proves(implies(test, inexact)) and proves(implies(inexact, test)):
                return replace_atom(otherwise, quotient, ceildiv(n, d))
    return choice(test, then, otherwise)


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
    "add": _arithmetic(operator.add, _add_booleans),
    "and": evaluates(signless.bits_and),
    "ceil": floats.ceil,
    "clamp": computes(lambda facts, low, value, high: minimum(maximum(value, low), high)),
    "compare": _compare,
    "convert": _convert,
    "count_leading_zeros": evaluates(signless.count_leading_zeros),
    "divide": combine(computes(_dividing(truncdiv)), floats.divide),
    "floor": floats.floor,
    "maximum": _arithmetic(maximum, signless.bits_or),
    "minimum": _arithmetic(minimum, signless.bits_and),
    "multiply": _arithmetic(operator.mul, signless.bits_and),
    "negate": _arithmetic(operator.neg),
    "not": _not,
    "or": evaluates(signless.bits_or),
    "popcnt": evaluates(signless.count_ones),
    "power": evaluates(signless.power),
    "remainder": computes(_dividing(lambda n, d: n - d * truncdiv(n, d))),
    "select": _select,
    "shift_left": evaluates(signless.shift_left),
    "shift_right_arithmetic": _shift_right_arithmetic,
    "shift_right_logical": evaluates(signless.shift_right_unsigned),
    "sign": computes(lambda facts, a: indicator(a > 0) - indicator(a < 0)),
    "subtract": _arithmetic(operator.sub),
    "xor": evaluates(signless.bits_xor),
}
