"""Floor division in normal form, and the factoring that it needs."""

from __future__ import annotations

from collections import Counter
from functools import reduce
from math import gcd
from operator import and_
from typing import Any

from dimwise.algebra.atoms import FloorDiv
from dimwise.algebra.expr import ZERO, Expr, Monomial, lift, polynomial


def floordiv(numerator: Expr, denominator: Expr) -> Expr:
    """`numerator // denominator`. Nothing is cancelled that could be zero."""
    if denominator.value is not None:
        return _by_constant(numerator, denominator.value)
    return ZERO if numerator is ZERO else FloorDiv.of(numerator, denominator).expr


def floordiv_nonzero(numerator: Expr, denominator: Expr) -> Expr:
    """`numerator // denominator`, for a caller who knows that the denominator is not zero."""
    if denominator.value is not None or numerator is ZERO:
        return floordiv(numerator, denominator)
    shared = _intersect([common_factor(numerator), common_factor(denominator)])
    numerator, denominator = without_factor(numerator, shared), without_factor(denominator, shared)
    if denominator.value is None:
        scale = gcd(content(denominator), denominator.offset)
        quotient = exact_quotient(numerator, scaled_down(denominator, scale))
        if quotient is not None:
            return _by_constant(quotient, scale)
        scale = gcd(scale, content(numerator), numerator.offset)
        numerator, denominator = scaled_down(numerator, scale), scaled_down(denominator, scale)
    return floordiv(numerator, denominator)


def ceildiv(numerator: Expr | int, denominator: Expr | int) -> Expr:
    """The quotient rounded up, for a positive denominator."""
    return floordiv(lift(numerator) - 1, lift(denominator)) + 1


def _by_constant(numerator: Expr, divisor: int) -> Expr:
    # In the atom that is left, the leading coefficient is positive, all are smaller than the divisor
    # and share no factor with it, and the offset lies in [0, divisor).
    if divisor == 0:
        return ZERO
    if numerator.value is not None:
        return lift(numerator.value // divisor)
    if divisor < 0:
        numerator, divisor = -numerator, -divisor
    whole = {m: c // divisor if c > 0 else -(-c // divisor) for m, c in numerator.terms}
    outside = polynomial(whole, numerator.offset // divisor)
    inside = numerator.plus(outside, -divisor)
    if not inside.terms:
        return outside
    if inside.terms[0][1] < 0:
        return outside - _by_constant(divisor - 1 - inside, divisor)
    shared = gcd(content(inside), divisor)
    if shared > 1:
        return outside + _by_constant(scaled_down(inside, shared), divisor // shared)
    if nested := unit_quotient(inside):
        inner, inner_divisor = nested
        return outside + _by_constant(inner, inner_divisor * divisor)
    return outside + FloorDiv.of(inside, lift(divisor)).expr


def unit_quotient(expr: Expr) -> tuple[Expr, int] | None:
    """`(n, d)` with `expr == n // d`, if `expr` has just one quotient by a constant, taken once."""
    quotients = [(a, c) for a, c in expr.linear_atoms() if isinstance(a, FloorDiv)]
    if len(quotients) != 1:
        return None
    atom, sign = quotients[0]
    numerator, divisor = atom.operands[0], atom.operands[1].value
    if divisor is None or abs(sign) != 1:
        return None
    rest = expr.plus(atom.expr, -sign)
    return (numerator if sign > 0 else divisor - 1 - numerator).plus(rest, divisor), divisor


def content(expr: Expr) -> int:
    """The greatest common divisor of the coefficients, leaving out the offset."""
    return gcd(*[c for _, c in expr.terms])


def scaled_down(expr: Expr, divisor: int) -> Expr:
    """`expr // divisor`, where the divisor goes into every coefficient."""
    if divisor == 1:
        return expr
    return polynomial({m: c // divisor for m, c in expr.terms}, expr.offset // divisor)


def common_factor(expr: Expr) -> Monomial:
    """The largest product of atoms that divides `expr`."""
    return () if expr.offset or not expr.terms else _intersect([m for m, _ in expr.terms])


def without_factor(expr: Expr, factor: Monomial) -> Expr:
    if not factor:
        return expr
    terms = {_remove(monomial, factor): c for monomial, c in expr.terms}
    return polynomial(terms, terms.pop((), 0))


def exact_quotient(numerator: Expr, denominator: Expr) -> Expr | None:
    """The polynomial `q` with `numerator == q*denominator`, if there is one."""
    lead, lead_coefficient = max(denominator.terms, key=_graded)
    quotient = ZERO
    while numerator.terms:
        monomial, coefficient = max(numerator.terms, key=_graded)
        rest = _remove(monomial, lead)
        if len(rest) != len(monomial) - len(lead) or coefficient % lead_coefficient:
            return None
        times = coefficient // lead_coefficient
        step = polynomial({rest: times}, 0) if rest else lift(times)
        quotient, numerator = quotient + step, numerator - step * denominator
    return None if numerator.offset else quotient


def _graded(term: tuple[Monomial, int]) -> tuple[Any, ...]:
    return len(term[0]), [atom.key for atom in reversed(term[0])]


def _intersect(monomials: list[Monomial]) -> Monomial:
    return tuple(reduce(and_, map(Counter, monomials)).elements())


def _remove(monomial: Monomial, factor: Monomial) -> Monomial:
    return tuple((Counter(monomial) - Counter(factor)).elements())
