"""Affine maps and sets, evaluated on formulas."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import add, floordiv, mod, mul

from dimwise.algebra import Cond, Expr, all_of, lift
from dimwise.ir.affine import AffineExpr, AffineMap, AffineSet

_OPERATORS: dict[str, Callable[[Expr, Expr], Expr]] = {"+": add, "*": mul, "floordiv": floordiv, "mod": mod}


def apply_expr(expr: AffineExpr, dims: Sequence[Expr], symbols: Sequence[Expr] = ()) -> Expr:
    if isinstance(expr, int):
        return lift(expr)
    if len(expr) == 2:
        return (dims if expr[0] == "d" else symbols)[expr[1]]
    left, right = apply_expr(expr[1], dims, symbols), apply_expr(expr[2], dims, symbols)
    return -(-left // right) if expr[0] == "ceildiv" else _OPERATORS[expr[0]](left, right)


def apply_map(affine_map: AffineMap, dims: Sequence[Expr], symbols: Sequence[Expr] = ()) -> list[Expr]:
    return [apply_expr(result, dims, symbols) for result in affine_map.results]


def in_set(affine_set: AffineSet, dims: Sequence[Expr], symbols: Sequence[Expr] = ()) -> Cond:
    """The condition that the point lies in the set."""
    values = [(apply_expr(expr, dims, symbols), is_equality) for expr, is_equality in affine_set.constraints]
    return all_of(value == 0 if is_equality else value >= 0 for value, is_equality in values)
