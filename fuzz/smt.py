"""Formulas in dimwise's published syntax, as z3 terms with Python's meaning."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import z3

_EFFORT = 300_000  # z3's own count of work, so that a verdict does not depend on the clock
_BACKSTOP_MS = 2000


def _floor(a: Any, b: Any) -> Any:
    return z3.If(b > 0, a / b, z3.If(b < 0, -a / -b, 0))


_OPERATORS: dict[object, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: _floor,
    ast.Mod: lambda a, b: a - b * _floor(a, b),
    ast.USub: operator.neg,
    ast.Not: z3.Not,
    ast.And: z3.And,
    ast.Or: z3.Or,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    "min": lambda a, b: z3.If(a < b, a, b),
    "max": lambda a, b: z3.If(a > b, a, b),
}


def _term(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=value):
            return z3.BoolVal(value) if isinstance(value, bool) else z3.IntVal(value)
        case ast.Name(id=name):
            return z3.Int(name)
        case ast.UnaryOp(op=op, operand=operand):
            return _OPERATORS[type(op)](_term(operand))
        case ast.BinOp(left=left, op=op, right=right):
            return _OPERATORS[type(op)](_term(left), _term(right))
        case ast.BoolOp(op=op, values=values):
            return _OPERATORS[type(op)](*map(_term, values))
        case ast.Compare(left=left, ops=ops, comparators=rest):
            sides = [_term(side) for side in (left, *rest)]
            return z3.And(*(_OPERATORS[type(op)](sides[i], sides[i + 1]) for i, op in enumerate(ops)))
        case ast.IfExp(test=test, body=then, orelse=otherwise):
            return z3.If(_term(test), _term(then), _term(otherwise))
        case ast.Call(func=ast.Name(id=name), args=operands):
            return reduce(_OPERATORS[name], map(_term, operands))
    raise ValueError(f"{ast.unparse(node)} is outside the published syntax")


def satisfiable(conditions: Iterable[str]) -> bool | None:
    """Whether some integers make them all true. None if z3 gives up."""
    solver = z3.SimpleSolver()
    solver.set(rlimit=_EFFORT, timeout=_BACKSTOP_MS)
    solver.add(*(_term(ast.parse(condition, mode="eval").body) for condition in conditions))
    verdict = solver.check()
    return None if verdict == z3.unknown else bool(verdict == z3.sat)
