"""The simplest form of a formula or condition, for one state of the facts."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping

from dimwise.algebra.atoms import Broadcast, Choice, Compound, FloorDiv, Max, Min
from dimwise.algebra.bounds import Bounds
from dimwise.algebra.cond import AND, EQ, FALSE, GE, OR, TRUE, Cond, all_of, any_of
from dimwise.algebra.division import floordiv_nonzero
from dimwise.algebra.expr import Atom, Expr, Symbol, lift
from dimwise.algebra.piecewise import broadcast, choice, extreme
from dimwise.algebra.transform import compare, map_atoms

_MAX_COMPARED = 12  # operands of a minimum or maximum; each is compared with every other


class Simplifier:
    """`others` holds the facts that are no range and no solved symbol; `mentioning` finds them by symbol."""

    def __init__(
        self,
        solved: Mapping[Symbol, Expr],
        bounds: Bounds,
        others: Container[Cond],
        mentioning: Callable[[Symbol], Iterable[Cond]],
    ) -> None:
        self._solved, self.bounds, self._others, self._mentioning = solved, bounds, others, mentioning
        self._exprs: dict[Expr, Expr] = {}
        self._conds: dict[Cond, Cond] = {}

    def expr(self, expr: Expr) -> Expr:
        if expr.value is not None:
            return expr
        found = self._exprs.get(expr)
        if found is None:
            atom = expr.atom
            found = self._atom(atom) if atom is not None else map_atoms(expr, lambda part: self.expr(part.expr))
            if isinstance(found.atom, Broadcast | Choice) and (same := self.bounds.equal_to(found.atom)) is not None:
                found = same
            low, high = self.bounds.interval(found)
            found = self._exprs[expr] = lift(int(low)) if low == high else found
        return found

    def _atom(self, atom: Atom) -> Expr:
        if isinstance(atom, Symbol):
            return self.expr(self._solved[atom]) if atom in self._solved else atom.expr
        assert isinstance(atom, Compound)
        if isinstance(atom, Choice):
            test = self.cond(atom.test)
            if test is TRUE or test is FALSE:
                return self.expr(atom.operands[0 if test is TRUE else 1])
            return self._prune(choice(test, *map(self.expr, atom.operands)))
        operands = [self.expr(operand) for operand in atom.operands]
        if isinstance(atom, FloorDiv):
            return self._quotient(*operands)
        if isinstance(atom, Broadcast):
            return next((size for size in operands if self.cond(size == 1) is FALSE), broadcast(*operands))
        assert isinstance(atom, Min | Max)
        return self._extreme(type(atom), operands)

    def _prune(self, result: Expr) -> Expr:
        """A choice may have turned into a minimum or maximum that the bounds settle."""
        inner = result.atom
        return self._extreme(type(inner), list(inner.operands)) if isinstance(inner, Min | Max) else result

    def _quotient(self, numerator: Expr, denominator: Expr) -> Expr:
        if denominator.value is None and self.cond(denominator == 0) is not FALSE:
            return numerator // denominator
        if self.bounds.at_least(numerator, 0) and self.bounds.at_least(denominator - numerator, 1):
            return lift(0)
        return floordiv_nonzero(numerator, denominator)

    def _extreme(self, kind: type[Min | Max], operands: list[Expr]) -> Expr:
        merged = extreme(kind, operands)
        if not isinstance(merged.atom, kind) or len(merged.atom.operands) > _MAX_COMPARED:
            return merged
        sign = 1 if kind is Max else -1
        kept = list(merged.atom.operands)
        for operand in merged.atom.operands:
            others = [other for other in kept if other is not operand]
            if any(self.bounds.at_least((other - operand) * sign, 0) for other in others):
                kept = others
        return extreme(kind, kept)

    def cond(self, condition: Cond) -> Cond:
        found = self._conds.get(condition)
        if found is None:
            if condition.kind in (AND, OR):
                found = self._junction(condition, self.cond)
            else:
                found = self._decide(compare(condition.kind, self.expr(condition.expr)))
            self._conds[condition] = found
        return found

    def _junction(self, condition: Cond, settle: Callable[[Cond], Cond]) -> Cond:
        """An `and` or an `or` of the settled parts, unless a fact decides the whole."""
        condition = (all_of if condition.kind == AND else any_of)(map(settle, condition.parts))
        if condition.parts and self._others:
            either = condition if condition.kind == OR else ~condition
            if either in self._others or self._follows_from_fewer_cases(either):
                return TRUE if condition.kind == OR else FALSE
        return condition

    def _decide(self, condition: Cond) -> Cond:
        """Settles comparisons whose formulas are simplified already."""
        if condition.kind in (AND, OR):
            return self._junction(condition, self._decide)
        expr, at_least = condition.expr, self.bounds.at_least
        if condition.kind == GE:
            if (plainer := self._sign_of_quotient(expr)) is not None:
                return self.cond(plainer)
            return TRUE if at_least(expr, 0) else FALSE if at_least(-expr, 1) else condition
        zero = condition if condition.kind == EQ else ~condition
        if ~zero in self._others or at_least(expr, 1) or at_least(-expr, 1):
            return FALSE if condition.kind == EQ else TRUE
        if at_least(expr, 0) and at_least(-expr, 0):
            return TRUE if condition.kind == EQ else FALSE
        return condition

    def _sign_of_quotient(self, expr: Expr) -> Cond | None:
        """`expr >= 0` without the division, if it asks whether a quotient by something positive is negative."""
        if len(expr.terms) != 1 or expr.offset not in (0, -1):
            return None
        atom = (-1 - expr if expr.offset else expr).atom
        if not isinstance(atom, FloorDiv) or not self.bounds.at_least(atom.operands[1], 1):
            return None
        return atom.operands[0] < 0 if expr.offset else atom.operands[0] >= 0

    def _follows_from_fewer_cases(self, either: Cond) -> bool:
        parts = set(either.parts)
        return either.kind == OR and any(
            fact.kind == OR and parts.issuperset(fact.parts)
            for symbol in either.symbols
            for fact in self._mentioning(symbol)
        )
