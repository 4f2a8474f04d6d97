"""Upper bounds, in terms of the inputs, for sizes that depend on run-time data."""

from __future__ import annotations

from collections.abc import Collection
from itertools import islice

from dimwise.algebra import (
    ZERO,
    Cond,
    Expr,
    Symbol,
    SymbolKind,
    TooLarge,
    choice,
    lift,
    maximum,
    minimum,
    product,
    total,
)
from dimwise.algebra.atoms import Choice, Compound, FloorDiv, Max, Min
from dimwise.algebra.cond import EQ, GE
from dimwise.algebra.expr import Atom
from dimwise.results.signature import Signature

_TYPE_LIMIT = (1 << 31) - 1  # a bound this large only repeats the range of an integer type
_MAX_DEPTH = 4  # facts in one chain
_MAX_FACTS = 6  # facts tried for one symbol


class UpperBounds:
    """Takes and gives formulas in their final form. `given` are data symbols whose values are at hand."""

    def __init__(self, signature: Signature, given: Collection[Symbol] = ()) -> None:
        self._signature, self._store, self._given = signature, signature.solution.store, given
        self._found: dict[Expr, Expr | None] = {}
        self._facts: dict[Symbol, list[Expr]] = {}
        self._indices: set[Symbol] = set()
        for fact in signature.data_facts:
            for slack in [fact.expr] if fact.kind == GE else [fact.expr, -fact.expr] if fact.kind == EQ else []:
                for symbol in self.data(slack):
                    self._facts.setdefault(symbol, []).append(slack)

    def count_to(self, index: Symbol, count: Expr) -> None:
        """Tells of a loop's index, whose facts the analysis forgot when it left the loop. The first count stands."""
        if index not in self._indices:
            self._indices.add(index)
            self.at_most(index, count - 1)

    def at_most(self, symbol: Symbol, bound: Expr) -> None:
        self._facts.setdefault(symbol, []).append(bound - symbol.expr)

    def is_index(self, symbol: Symbol) -> bool:
        return symbol in self._indices

    def data(self, formula: Expr | Cond) -> list[Symbol]:
        """The symbols in it that the inputs do not define."""
        found = [symbol for symbol in formula.symbols if symbol.kind == SymbolKind.DATA and symbol not in self._given]
        return sorted(found, key=lambda symbol: symbol.key)

    def above(self, formula: Expr) -> Expr | None:
        """A formula without data that is never smaller, if one is known."""
        if formula not in self._found:
            try:
                bound = self._bound(formula, 1, ())
            except TooLarge:
                bound = None
            self._found[formula] = bound if bound is None or bound is formula else self._signature.formula(bound)
        return self._found[formula]

    def _bound(self, formula: Expr, side: int, through: tuple[Symbol, ...]) -> Expr | None:
        """From above if `side` is 1, from below if it is -1."""
        if not self.data(formula):
            return formula
        terms = [lift(formula.offset)]
        for monomial, times in formula.terms:
            direction = side if times > 0 else -side
            factors = [self._atom(atom, direction, through) for atom in monomial]
            found = [factor for factor in factors if factor is not None]
            if len(monomial) > 1 and any(self.data(atom.expr) for atom in monomial):
                if not all(self._store.decide(atom.expr >= 0) for atom in monomial):
                    return self._constant(formula, side)
                found = [maximum(factor, 0) for factor in found]
            if len(found) < len(factors):
                return self._constant(formula, side)
            terms.append(product(found) * times)
        return total(terms)

    def _constant(self, formula: Expr, side: int) -> Expr | None:
        end = self._store.bounds(formula)[side > 0]
        return None if end is None or abs(end) >= _TYPE_LIMIT // 2 else lift(end)

    def _atom(self, atom: Atom, side: int, through: tuple[Symbol, ...]) -> Expr | None:
        if not self.data(atom.expr):
            return atom.expr
        if isinstance(atom, Symbol):
            return self._symbol(atom, side, through)
        assert isinstance(atom, Compound)
        if isinstance(atom, FloorDiv):
            numerator, divisor = atom.operands
            bound = self._bound(numerator, side, through)
            if not self._store.decide(divisor >= 0):
                return None
            if not self.data(divisor):
                return None if bound is None else bound // divisor
            return (bound if side > 0 else ZERO) if self._store.decide(numerator >= 0) else None
        bounds = [self._bound(operand, side, through) for operand in atom.operands]
        found = [bound for bound in bounds if bound is not None]
        if found and isinstance(atom, Min if side > 0 else Max):
            return minimum(*found) if side > 0 else maximum(*found)
        if len(found) < len(bounds):
            return None
        if isinstance(atom, Choice) and not self.data(atom.test):
            return choice(atom.test, *found)
        return maximum(*found) if side > 0 else minimum(*found)

    def _either(self, formulas: list[Expr], side: int, through: tuple[Symbol, ...]) -> Expr | None:
        found = [bound for formula in formulas if (bound := self._bound(formula, side, through)) is not None]
        return (maximum if side > 0 else minimum)(*found) if len(found) == len(formulas) else None

    def _symbol(self, symbol: Symbol, side: int, through: tuple[Symbol, ...]) -> Expr | None:
        options = [self._constant(symbol.expr, side)]
        usable = symbol not in through and len(through) < _MAX_DEPTH
        if usable and (sizes := self._signature.solution.alternatives.get(symbol.expr)):
            options.append(self._either([*map(self._signature.formula, sizes)], side, (*through, symbol)))
        limiting = (
            (slack, times)
            for slack in (self._facts.get(symbol, ()) if usable else ())
            for atom, times in slack.linear_atoms()
            if atom is symbol and times * side < 0
        )
        for slack, times in islice(limiting, _MAX_FACTS):
            # The fact is `rest + times*symbol >= 0`.
            rest = self._bound(slack.plus(symbol.expr, -times), 1, (*through, symbol))
            options.append(None if rest is None else rest // abs(times) * side)
        found = [option for option in options if option is not None]
        return (minimum if side > 0 else maximum)(*found) if found else None
