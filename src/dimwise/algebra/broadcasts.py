"""Taking a broadcast to where its sizes may not fit together, and the atom would have no meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import combinations

from dimwise.algebra.atoms import Broadcast, Choice, Compound
from dimwise.algebra.cond import OR, Cond
from dimwise.algebra.expr import Atom, Expr
from dimwise.algebra.piecewise import broadcastable, choice
from dimwise.algebra.transform import map_atoms, rebuild


def compounds(formula: Expr | Cond, in_cases: bool = True) -> Iterator[Compound]:
    """With `in_cases`, also those that matter only on one side of a choice or an `or`."""
    if isinstance(formula, Cond):
        for part in formula.parts or (formula.expr,) if in_cases or formula.kind != OR else ():
            yield from compounds(part, in_cases)
        return
    for atom in (atom for monomial, _ in formula.terms for atom in monomial if isinstance(atom, Compound)):
        yield atom
        if not isinstance(atom, Choice) or in_cases:
            for operand in atom.operands:
                yield from compounds(operand, in_cases)
        if isinstance(atom, Choice) and in_cases:
            yield from compounds(atom.test)


def has_broadcast(formula: Expr | Cond) -> bool:
    return any(isinstance(atom, Broadcast) for atom in compounds(formula))


def fitting(atom: Broadcast) -> Iterator[Cond]:
    """What the atom takes for granted."""
    return (broadcastable(*pair) for pair in combinations(atom.operands, 2))


def in_cases(expr: Expr, holds: Callable[[Cond], bool] = lambda condition: False) -> Expr:
    """With each broadcast as a choice, but for those whose sizes are known to fit."""

    def again(operand: Expr) -> Expr:
        return in_cases(operand, holds)

    def spelt_out(atom: Atom) -> Expr:
        if not isinstance(atom, Broadcast):
            return rebuild(atom, again)
        sizes = tuple(map(again, atom.operands))
        if all(a is b for a, b in zip(sizes, atom.operands, strict=True)) and all(map(holds, fitting(atom))):
            return atom.expr
        return reduce(lambda rest, size: choice(size == 1, rest, size), reversed(sizes))

    return map_atoms(expr, spelt_out)
