"""Shorter ways to say a formula. They are for readers, and no normal form."""

from __future__ import annotations

from dimwise.algebra.atoms import Compound, Max, Min
from dimwise.algebra.expr import Atom, Expr, TooLarge
from dimwise.algebra.piecewise import extreme
from dimwise.algebra.printing import show
from dimwise.algebra.store import Store
from dimwise.algebra.transform import map_atoms, rebuild

_MAX_SIZE = 80


def tidy(store: Store, expr: Expr) -> Expr:
    """Moves sums into a minimum or maximum where that is no longer: `n - max(0, n - 8)` is `min(8, n)`."""

    def inside(atom: Atom) -> Expr:
        return rebuild(atom, lambda operand: tidy(store, operand)) if isinstance(atom, Compound) else atom.expr

    if expr.size > _MAX_SIZE or not _has_extreme(expr):
        return expr
    try:
        options = [expr, map_atoms(expr, inside)]
        for atom, times in options[1].linear_atoms():
            rest = options[1].plus(atom.expr, -times)
            if isinstance(atom, Min | Max) and (rest.terms or rest.offset):
                kind = Max if isinstance(atom, Max) == (times > 0) else Min
                options.append(store.simplify(extreme(kind, [rest.plus(operand, times) for operand in atom.operands])))
    except TooLarge:
        return expr
    return min(reversed(options), key=lambda option: len(show(option, lambda symbol: "x")))


def _has_extreme(expr: Expr) -> bool:
    atoms = (atom for monomial, _ in expr.terms for atom in monomial if isinstance(atom, Compound))
    return any(isinstance(atom, Min | Max) or any(map(_has_extreme, atom.operands)) for atom in atoms)
