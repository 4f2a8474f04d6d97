"""Rebuilding formulas: substitution and evaluation."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeVar

from dimwise.algebra.atoms import Broadcast, Choice, Compound, FloorDiv, Max, Min
from dimwise.algebra.cond import AND, EQ, GE, NE, OR, Cond, all_of, any_of, is_zero, non_negative
from dimwise.algebra.expr import Atom, Expr, Symbol, lift, product, total
from dimwise.algebra.piecewise import broadcast, choice, extreme

_Formula = TypeVar("_Formula", Expr, Cond)


def map_atoms(expr: Expr, replace: Callable[[Atom], Expr]) -> Expr:
    """The polynomial with each of its own atoms replaced."""
    if expr.atom is not None:
        return replace(expr.atom)
    new = {atom: replace(atom) for monomial, _ in expr.terms for atom in monomial}
    if all(value.atom is atom for atom, value in new.items()):
        return expr
    return total([expr.offset, *(product(new[atom] for atom in monomial) * c for monomial, c in expr.terms)])


def replace_atom(expr: Expr, old: Atom, new: Expr) -> Expr:
    return map_atoms(expr, lambda atom: new if atom is old else atom.expr)


def compare(kind: str, expr: Expr) -> Cond:
    return non_negative(expr) if kind == GE else is_zero(expr) if kind == EQ else ~is_zero(expr)


def map_exprs(condition: Cond, replace: Callable[[Expr], Expr]) -> Cond:
    if condition.kind in (AND, OR):
        return (all_of if condition.kind == AND else any_of)([map_exprs(part, replace) for part in condition.parts])
    return compare(condition.kind, replace(condition.expr))


def rebuild(atom: Atom, replace: Callable[[Expr], Expr]) -> Expr:
    """The same function of replaced operands. A symbol has none, and stays."""
    if not isinstance(atom, Compound):
        return atom.expr
    operands = [replace(operand) for operand in atom.operands]
    if isinstance(atom, Choice):
        return choice(map_exprs(atom.test, replace), *operands)
    if isinstance(atom, Min | Max):
        return extreme(type(atom), operands)
    return broadcast(*operands) if isinstance(atom, Broadcast) else operands[0] // operands[1]


def substitute(formula: _Formula, values: Mapping[Symbol, Expr]) -> _Formula:
    if isinstance(formula, Cond):
        return map_exprs(formula, lambda expr: substitute(expr, values))
    if not any(symbol in values for symbol in formula.symbols):
        return formula

    def replace(atom: Atom) -> Expr:
        if isinstance(atom, Compound):
            return rebuild(atom, lambda operand: substitute(operand, values))
        return values[atom] if isinstance(atom, Symbol) and atom in values else atom.expr

    return map_atoms(formula, replace)


def unfold_quotients(expr: Expr, which: Callable[[Symbol], bool] = lambda symbol: True) -> Expr:
    """The formula in terms of `x` again, wherever the store wrote `x` as `m*q + r` and `which(x)` holds."""

    def divided(atom: Atom) -> tuple[Symbol, int, int] | None:
        if isinstance(atom, Symbol) and atom.quotient_of and which(atom.quotient_of[0]):
            return atom.quotient_of
        return None

    if not any(map(divided, expr.symbols)):
        return expr
    terms = [lift(expr.offset)]
    for monomial, coefficient in expr.terms:
        factors = []
        for atom in monomial:
            if origin := divided(atom):
                whole, modulus, residue = origin
                exact = coefficient % modulus == 0
                factors.append(whole.expr - residue if exact else whole.expr // modulus)
                coefficient //= modulus if exact else 1
            else:
                factors.append(rebuild(atom, lambda operand: unfold_quotients(operand, which)))
        terms.append(product(factors) * coefficient)
    return total(terms)


def evaluate(expr: Expr, values: Mapping[Symbol, int]) -> int:
    """The value at the given symbols. Raises KeyError for one that is needed and missing."""
    result = expr.offset
    for monomial, term in expr.terms:
        for atom in monomial:
            term *= _evaluate_atom(atom, values)
        result += term
    return result


def _evaluate_atom(atom: Atom, values: Mapping[Symbol, int]) -> int:
    if isinstance(atom, Symbol):
        return values[atom]
    assert isinstance(atom, Compound)
    if isinstance(atom, Choice):
        return evaluate(atom.operands[0 if holds(atom.test, values) else 1], values)
    operands = [evaluate(operand, values) for operand in atom.operands]
    if isinstance(atom, FloorDiv):
        return operands[0] // operands[1] if operands[1] else 0
    if isinstance(atom, Broadcast):
        return next((size for size in operands if size != 1), 1)
    return min(operands) if isinstance(atom, Min) else max(operands)


def holds(condition: Cond, values: Mapping[Symbol, int]) -> bool:
    if condition.kind in (AND, OR):
        return (all if condition.kind == AND else any)(holds(part, values) for part in condition.parts)
    value = evaluate(condition.expr, values)
    return value >= 0 if condition.kind == GE else (value != 0) == (condition.kind == NE)
