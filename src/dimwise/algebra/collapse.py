"""Finding that a formula with cases has the same plain form in all of them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from dimwise.algebra.atoms import Choice, Compound
from dimwise.algebra.cond import Cond
from dimwise.algebra.expr import Expr, SymbolKind, TooLarge
from dimwise.algebra.store import Contradiction, Prover

_MAX_SPLITS = 5
_MAX_SIZE = 150
_MAX_CANDIDATES = 4


def collapse(store: Prover, expr: Expr) -> Expr:
    """One of the formula's cases, if it is proved to cover them all. Else the formula itself.

    This undoes a floor division or remainder that was spelt as a truncating one with a correction.
    """
    atom = expr.atom
    if not isinstance(atom, Choice) or not atom.test.parts or any(s.kind == SymbolKind.DATA for s in expr.symbols):
        return expr
    with suppress(TooLarge):
        # A choice between constants is a truth value, which has nothing plainer to be.
        if expr.size <= _MAX_SIZE and any(operand.symbols for operand in atom.operands):
            candidates = {value for value in _in_each_case(store, expr, _MAX_SPLITS) if _innermost_test(value) is None}
            ranked = sorted(candidates, key=lambda value: (not value.symbols, value.size, value.key))
            for candidate in ranked[:_MAX_CANDIDATES]:
                # Each proof must run while its case is assumed, and the generator must finish to leave that scope.
                proofs = [store.proves(gap == 0) for gap in _in_each_case(store, expr - candidate, _MAX_SPLITS)]
                if all(proofs):
                    return candidate
    return expr


def _in_each_case(store: Prover, expr: Expr, splits: int) -> Iterator[Expr]:
    """Yields the formula's form in each possible case, with that case assumed."""
    expr = store.simplify(expr)
    test = _innermost_test(expr) if splits else None
    if test is None:
        yield expr
        return
    for case in (test, ~test):
        with suppress(Contradiction), store.supposing(case):
            yield from _in_each_case(store, expr, splits - 1)


def _innermost_test(formula: Expr | Cond) -> Cond | None:
    """A comparison in a choice's test that holds no choice itself."""
    if isinstance(formula, Cond):
        deeper = _innermost_test(formula.parts[0] if formula.parts else formula.expr)
        return formula if deeper is None else deeper
    for monomial, _ in formula.terms:
        for atom in monomial:
            inner = [atom.test] if isinstance(atom, Choice) else atom.operands if isinstance(atom, Compound) else ()
            for part in inner:
                if (found := _innermost_test(part)) is not None:
                    return found
    return None
