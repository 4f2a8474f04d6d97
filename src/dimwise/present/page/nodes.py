"""Formulas as a list of nodes that `formulas.js` evaluates in one pass."""

from __future__ import annotations

from collections.abc import Callable

from dimwise.algebra import Cond, Expr, Symbol, lift
from dimwise.algebra.atoms import Broadcast, Choice, Compound, FloorDiv, Max, Min
from dimwise.algebra.cond import AND, OR
from dimwise.algebra.expr import Atom
from dimwise.costs.quantities import PRODUCT, SUM, Quantity, Tree

Node = tuple[str | int, ...]
_KINDS: dict[type, str] = {FloorDiv: "//", Min: "min", Max: "max", Broadcast: "broadcast", Choice: "if"}


class Nodes:
    """A node is an operator and the positions of earlier nodes. Numbers are texts, since JSON's would lose digits.

    `spelt_out` puts a formula in terms of the symbols that the page gives values to.
    """

    def __init__(self, spelt_out: Callable[[Expr], Expr] = lambda formula: formula) -> None:
        self._spelt_out = spelt_out
        self.table: dict[Node, int] = {}
        self.symbols: dict[Symbol, int] = {}
        self._known: dict[Quantity | Cond, int] = {}

    def add(self, formula: Quantity | Cond) -> int:
        if formula not in self._known:
            self._known[formula] = self._build(formula)
        return self._known[formula]

    def number(self, symbol: Symbol) -> int:
        return self.symbols.setdefault(symbol, len(self.symbols))

    def _node(self, *node: str | int) -> int:
        return self.table.setdefault(node, len(self.table))

    def _build(self, formula: Quantity | Cond) -> int:
        if isinstance(formula, Tree) or (isinstance(formula, Cond) and formula.kind in (AND, OR)):
            return self._node(formula.kind, *map(self.add, formula.parts))
        if isinstance(formula, Cond):
            return self._node(formula.kind, self.add(formula.expr))
        return self._polynomial(formula)

    def _polynomial(self, formula: Expr) -> int:
        if formula.value is not None:
            return self._node("number", str(formula.value))
        if formula.atom is not None:
            return self._atom(formula.atom)
        terms = [
            self._node(PRODUCT, self.add(lift(times)), *(self.add(atom.expr) for atom in monomial))
            for monomial, times in formula.terms
        ]
        return self._node(SUM, self.add(lift(formula.offset)), *terms)

    def _atom(self, atom: Atom) -> int:
        if isinstance(atom, Symbol):
            number, definition = self.number(atom), self._spelt_out(atom.expr)
            return self._node("symbol", number) if atom in definition.symbols else self.add(definition)
        assert isinstance(atom, Compound)
        test = [self.add(atom.test)] if isinstance(atom, Choice) else []
        return self._node(_KINDS[type(atom)], *test, *map(self.add, atom.operands))
