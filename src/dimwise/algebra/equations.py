"""Solving one equation."""

from __future__ import annotations

from math import lcm
from typing import NamedTuple

from dimwise.algebra.atoms import FloorDiv
from dimwise.algebra.cond import FALSE, TRUE, Cond
from dimwise.algebra.expr import Expr, Symbol, SymbolKind, by_key
from dimwise.algebra.transform import evaluate

_MAX_PERIOD = 4096


def isolate(expr: Expr) -> tuple[Symbol, Expr] | None:
    """`(x, value)` equivalent to `expr == 0`, with `x` the latest symbol that can be isolated.

    An input is never put in terms of run-time data, nor earlier data in terms of later.
    """
    latest: Symbol = max(expr.symbols, key=by_key)
    for atom, sign in reversed(expr.linear_atoms()):
        if isinstance(atom, Symbol) and abs(sign) == 1 and atom.kind == latest.kind:
            rest = expr.plus(atom.expr, -sign)
            if atom not in rest.symbols and (atom is latest or atom.kind != SymbolKind.DATA):
                return atom, rest * -sign
    return None


class Congruence(NamedTuple):
    """`symbol % modulus == residue`"""

    symbol: Symbol
    modulus: int
    residue: int


def solve_periodic(expr: Expr) -> Cond | Congruence | None:
    """A plainer form of `expr == 0`, for one symbol under sums and divisions by constants."""
    period = _period(expr) if len(expr.symbols) == 1 else None
    if period is None:
        return None
    (symbol,) = expr.symbols
    values = [evaluate(expr, {symbol: x}) for x in range(period + 1)]
    slope = values.pop() - values[0]
    if slope:
        roots = sorted(x - value // slope * period for x, value in enumerate(values) if value % slope == 0)
        if not roots:
            return FALSE
        contiguous = roots[-1] - roots[0] + 1 == len(roots)
        return (symbol.expr >= roots[0]) & (symbol.expr <= roots[-1]) if contiguous else None
    roots = [x for x, value in enumerate(values) if value == 0]
    if len(roots) in (0, period):
        return TRUE if roots else FALSE
    modulus = period // len(roots)
    if period % modulus == 0 and roots == list(range(roots[0] % modulus, period, modulus)):
        return Congruence(symbol, modulus, roots[0])
    return None


def _period(expr: Expr) -> int | None:
    """A step of the symbol that changes `expr` by the same amount everywhere."""
    period = 1
    for monomial, _ in expr.terms:
        atom = monomial[0]
        if len(monomial) > 1:
            return None
        if isinstance(atom, FloorDiv):
            inner, divisor = _period(atom.operands[0]), atom.operands[1].value
            if inner is None or divisor is None:
                return None
            period = lcm(period, inner * divisor)
        elif not isinstance(atom, Symbol):
            return None
    return period if period <= _MAX_PERIOD else None
