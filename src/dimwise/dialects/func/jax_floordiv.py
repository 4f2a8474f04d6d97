"""Recognises the functions in which JAX spells `//` and `%` as a truncating division and a correction.

Followed op by op, each of them turns a size into a formula with many cases, and a stack of strided layers nests those.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from dimwise.algebra import Expr, ceildiv, floordiv_nonzero, lift
from dimwise.algebra.atoms import FloorDiv
from dimwise.ir.attributes import Dense, SymbolRef
from dimwise.ir.functions import Function
from dimwise.ir.graph import Operation
from dimwise.rules.facts import Facts
from dimwise.rules.integers import wrap
from dimwise.rules.op import Op

TYPES = ("tensor<i32>", "tensor<i64>")
_MAX_OPS = 16

Resolve = Callable[[SymbolRef, Function], Function | None]
_Term = Any  # a constant, `("argument", position)`, or a tuple of an op's name and its operands' terms


class _Division(NamedTuple):
    numerator: _Term
    denominator: _Term
    is_remainder: bool
    needs_positive: bool  # `simplify` drops the test of a divisor's sign where it knows the sign


_recognised: WeakKeyDictionary[Function, _Division | None] = WeakKeyDictionary()


def division_contents(op: Op, facts: Facts, callee: Function, resolve: Resolve) -> None:
    """Gives the one result of a call its plain formula, if the callee is such a function."""
    if callee not in _recognised:
        arguments = [("argument", i) for i in range(len(callee.type.inputs))]
        _recognised[callee] = _as_division(_returned(callee, arguments, resolve))
    division, declared = _recognised[callee], op.result.type
    if division is None or declared is None:
        return
    above, below = ((lift(term),) if isinstance(term, int) else op.operands[term[1]].contents for term in division[:2])
    if above and below and facts.surely(below[0] >= 1 if division.needs_positive else below[0] != 0):
        quotient = _floor(facts, above[0], below[0])
        value = wrap(facts, above[0] - below[0] * quotient if division.is_remainder else quotient, declared)
        if value is not None:
            facts.contents(op.result, [value])


def _floor(facts: Facts, n: Expr, d: Expr) -> Expr:
    """JAX writes a ceiling as `-(-n // d)`. It gets the form that other rules give it, so that the two cancel."""
    quotient = floordiv_nonzero(n, d)
    if d.symbols and isinstance(quotient.atom, FloorDiv) and all(c < 0 for _, c in n.terms) and facts.surely(d >= 1):
        return -ceildiv(-n, d) if n.terms else quotient
    return quotient


def _returned(function: Function, arguments: Sequence[_Term], resolve: Resolve | None) -> _Term:
    """The one value that it returns, or None. The functions that it calls must not call others."""
    if len(function.body) != 1 or not 0 < len(function.body[0].ops) <= _MAX_OPS:
        return None
    *ops, last = function.body[0].ops
    terms = dict(zip(function.body[0].arguments, arguments, strict=False))
    for op in ops:
        if len(op.results) != 1 or op.key.result_types[0].text not in (*TYPES, "tensor<i1>"):
            return None
        operands = [terms.get(name) for name in op.operands]
        if op.name == "func.call":
            callee = resolve(op.key.get("callee"), function) if resolve else None
            terms[op.results[0]] = callee and _returned(callee, operands, None)
        else:
            terms[op.results[0]] = _term_of(op, operands)
    return terms.get(last.operands[0]) if last.name == "func.return" and len(last.operands) == 1 else None


def _term_of(op: Operation, operands: Sequence[_Term]) -> _Term:
    dialect, _, name = op.name.partition(".")
    if dialect != "stablehlo":
        return None
    if name == "constant":
        value = op.key.get("value")
        return int(value.values[0]) if isinstance(value, Dense) and value.values else None
    if name == "compare":
        name = op.key.get("comparison_direction")
        if name not in ("EQ", "NE") and op.key.get("compare_type", "SIGNED") != "SIGNED":
            return None
    return _apply(name, *operands)


def _apply(name: str, *operands: _Term) -> _Term:
    """Folds what is done with a constant divisor, as refinement does."""
    match name, operands:
        case "sign", (int(a),):
            return (a > 0) - (a < 0)
        case "EQ", (int(a), int(b)):
            return int(a == b)
        case "LT", (int(a), int(b)):
            return int(a < b)
        case "select", (int(test), then, otherwise):
            return then if test else otherwise
    return name, *operands


def _as_division(term: _Term) -> _Division | None:
    match term:
        case "select", _, _, ("divide" | "remainder" as name, n, ("select", _, _, d) | d):
            is_remainder = name == "remainder"
            for positive in (False, True) if _is_input(n) and _is_input(d) else ():
                if term == (_remainder if is_remainder else _quotient)(n, d, positive):
                    return _Division(n, d, is_remainder, positive)
    return None


def _is_input(term: _Term) -> bool:
    return isinstance(term, int) or (term is not None and term[0] == "argument")


def _quotient(n: _Term, d: _Term, positive: bool) -> _Term:
    truncated, signs_differ = ("divide", n, d), ("NE", _apply("sign", n), 1 if positive else _apply("sign", d))
    return "select", ("and", signs_differ, ("NE", ("remainder", n, d), 0)), ("subtract", truncated, 1), truncated


def _remainder(n: _Term, d: _Term, positive: bool) -> _Term:
    d = d if positive else _apply("select", _apply("EQ", d, 0), 1, d)
    truncated = "remainder", n, d
    negative = "LT", truncated, 0
    signs_differ = negative if positive else ("NE", negative, _apply("LT", d, 0))
    return "select", ("and", signs_differ, ("NE", truncated, 0)), ("add", truncated, d), truncated
