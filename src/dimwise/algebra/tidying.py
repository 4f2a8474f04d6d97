"""Shorter ways to say a formula. They are for readers, and no normal form."""

from __future__ import annotations

from contextlib import suppress

from dimwise.algebra.atoms import Compound, FloorDiv, Max, Min
from dimwise.algebra.cond import AND, GE, NE, Cond, all_of, any_of
from dimwise.algebra.expr import Atom, Expr, TooLarge
from dimwise.algebra.piecewise import extreme
from dimwise.algebra.printing import show
from dimwise.algebra.store import Contradiction, Prover
from dimwise.algebra.transform import map_atoms, rebuild

_MAX_SIZE = 80
_MAX_ALTERNATIVES = 6


def tidy(store: Prover, expr: Expr) -> Expr:
    """Moves arithmetic into a minimum or maximum if the text gets no longer: `n - max(0, n - 8)` is `min(8, n)`."""

    if expr.size > _MAX_SIZE or not _has_extreme(expr):
        return expr
    try:
        inside = map_atoms(expr, lambda atom: rebuild(atom, lambda operand: tidy(store, operand)))
        options = [expr, inside, store.simplify(_extremes_outside(expr))]
    except TooLarge:
        return expr
    return min(reversed(options), key=lambda option: len(show(option, lambda symbol: "x")))


def _extremes_outside(expr: Expr) -> Expr:
    def lifted(atom: Atom) -> Expr:
        if isinstance(atom, FloorDiv) and (divisor := atom.operands[1].value or 0) > 0:
            inner = _extremes_outside(atom.operands[0]).atom
            if isinstance(inner, Min | Max):
                return extreme(type(inner), [operand // divisor for operand in inner.operands])
        return rebuild(atom, _extremes_outside)

    expr = map_atoms(expr, lifted)
    extremes = [(atom, times) for atom, times in expr.linear_atoms() if isinstance(atom, Min | Max)]
    if len(extremes) != 1:
        return expr
    [(atom, times)] = extremes
    rest, kind = expr.plus(atom.expr, -times), Max if isinstance(atom, Max) == (times > 0) else Min
    return extreme(kind, [rest.plus(operand, times) for operand in atom.operands])


def _has_extreme(expr: Expr) -> bool:
    atoms = (atom for monomial, _ in expr.terms for atom in monomial if isinstance(atom, Compound))
    return any(isinstance(atom, Min | Max) or any(map(_has_extreme, atom.operands)) for atom in atoms)


def tidy_condition(store: Prover, condition: Cond) -> Cond:
    """Given the store, the same condition: `n <= 0 or (n + 15) % 16 >= 15` is `n % 16 == 0`."""
    if not condition.parts:
        return _as_congruence(condition)
    parts = [tidy_condition(store, part) for part in condition.parts]
    if condition.kind == AND:
        return all_of(parts)
    for part in list(parts) if len(parts) <= _MAX_ALTERNATIVES else ():
        others = [other for other in parts if other is not part]
        with suppress(Contradiction), store.supposing(part):
            if not store.decide(any_of(others)):
                continue
        parts = others
    return any_of(parts)


def _as_congruence(condition: Cond) -> Cond:
    """A comparison of a remainder that allows just one value, or all but one, says so."""
    for atom, times in condition.expr.linear_atoms():
        if not isinstance(atom, FloorDiv) or abs(times) != atom.operands[1].value:
            continue
        numerator, divisor, sign = atom.operands[0], abs(times), 1 if times < 0 else -1
        # The condition compares `sign*(remainder - limit)` with 0.
        limit = (numerator % divisor - condition.expr * sign).value
        if limit is None or not 0 <= limit < divisor:
            continue
        end, other_end = (divisor - 1, 0)[::sign]
        remainder = (numerator - numerator.offset) % divisor
        if condition.kind != GE or limit == end:
            equal = remainder == (limit - numerator.offset) % divisor
            return ~equal if condition.kind == NE else equal
        if limit == other_end + sign:
            return remainder != (other_end - numerator.offset) % divisor
    return condition
