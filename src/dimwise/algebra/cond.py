"""Conditions on symbolic integers, interned and in negation normal form."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from dimwise.algebra.atoms import Choice, Max, Min
from dimwise.algebra.division import common_factor, content, scaled_down, unit_quotient, without_factor
from dimwise.algebra.expr import MAX_DEPTH, MAX_SIZE, ZERO, Expr, Symbol, TooLarge, by_key
from dimwise.runtime import Interned

GE, EQ, NE, AND, OR = ">=", "==", "!=", "and", "or"


class Undecided(Exception):
    """A symbolic condition was used where Python needs True or False."""


class Cond:
    """`expr >= 0`, `expr == 0`, `expr != 0`, or the `and` or `or` of `parts`. Combine with `&`, `|` and `~`.

    The coefficients of `expr` share no factor, and in `==` and `!=` the first is positive.
    """

    __slots__ = ("__weakref__", "_inverse", "depth", "expr", "key", "kind", "parts", "size", "symbols")

    def __init__(self, kind: str, expr: Expr, parts: tuple[Cond, ...]) -> None:
        self.kind, self.expr, self.parts = kind, expr, parts
        self.size: int = expr.size + sum([part.size for part in parts])
        self.depth: int = 1 + max([part.depth for part in parts]) if parts else expr.depth
        if self.size > MAX_SIZE or self.depth > MAX_DEPTH:
            raise TooLarge
        self.symbols: frozenset[Symbol] = (
            expr.symbols.union(*[part.symbols for part in parts]) if parts else expr.symbols
        )
        self.key: tuple[Any, ...] = (len(parts), expr.key, kind, tuple([part.key for part in parts]))
        self._inverse: Cond | None = None

    def __and__(self, other: Cond | bool) -> Cond:
        return all_of((self, other))

    def __or__(self, other: Cond | bool) -> Cond:
        return any_of((self, other))

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> Cond:
        if self._inverse is None:
            self._inverse = self._inverted()
        return self._inverse

    def _inverted(self) -> Cond:
        if self.kind == GE:
            return _intern(GE, -self.expr - 1)
        if self.kind in (EQ, NE):
            return _intern(NE if self.kind == EQ else EQ, self.expr)
        return (any_of if self.kind == AND else all_of)([~part for part in self.parts])

    def __bool__(self) -> bool:
        if self is TRUE or self is FALSE:
            return self is TRUE
        raise Undecided(f"cannot tell whether {self}")

    def __repr__(self) -> str:
        from dimwise.algebra.printing import show

        return show(self)


_conditions: Interned[tuple[object, ...], Cond] = Interned()


def _intern(kind: str, expr: Expr = ZERO, parts: tuple[Cond, ...] = ()) -> Cond:
    found = _conditions.get((kind, expr, parts))
    if found is None:
        found = _conditions.add((kind, expr, parts), Cond(kind, expr, parts))
    return found


TRUE, FALSE = _intern(AND), _intern(OR)


def lift_cond(value: Cond | bool) -> Cond:
    return value if isinstance(value, Cond) else TRUE if value else FALSE


def non_negative(expr: Expr) -> Cond:
    if expr.value is not None:
        return TRUE if expr.value >= 0 else FALSE
    expr = scaled_down(expr, content(expr))
    if quotient := unit_quotient(expr):
        return non_negative(quotient[0])
    extremes = [(a, c) for a, c in expr.linear_atoms() if isinstance(a, Min | Max)]
    if len(extremes) == 1:
        atom, times = extremes[0]
        rest = expr.plus(atom.expr, -times)
        combine = all_of if isinstance(atom, Min) == (times > 0) else any_of
        return combine([non_negative(rest.plus(operand, times)) for operand in atom.operands])
    through = _through_choice(expr, non_negative)
    return _intern(GE, expr) if through is None else through


def is_zero(expr: Expr) -> Cond:
    if expr.value is not None:
        return TRUE if expr.value == 0 else FALSE
    scale = content(expr)
    if expr.offset % scale:
        return FALSE
    expr = scaled_down(expr, scale if expr.terms[0][1] > 0 else -scale)
    if expr.atom is None and (factor := common_factor(expr)):
        return any_of([is_zero(without_factor(expr, factor)), *(is_zero(atom.expr) for atom in factor)])
    through = _through_choice(expr, is_zero)
    return _intern(EQ, expr) if through is None else through


def _through_choice(expr: Expr, compare: Callable[[Expr], Cond]) -> Cond | None:
    """The comparison made on each side of a choice, where that settles at least one side."""
    choices = [(a, c) for a, c in expr.linear_atoms() if isinstance(a, Choice)]
    if len(choices) != 1:
        return None
    atom, times = choices[0]
    rest = expr.plus(atom.expr, -times)
    sides = [rest.plus(operand, times) for operand in atom.operands]
    for test, (side, other) in ((atom.test, sides), (~atom.test, sides[::-1])):
        if side.value is not None:
            return test | compare(other) if compare(side) is TRUE else ~test & compare(other)
    return None


def conjuncts(condition: Cond) -> tuple[Cond, ...]:
    return condition.parts if condition.kind == AND else (condition,)


def all_of(conditions: Iterable[Cond | bool]) -> Cond:
    return _combine(AND, FALSE, conditions)


def any_of(conditions: Iterable[Cond | bool]) -> Cond:
    return _combine(OR, TRUE, conditions)


def implies(premise: Cond, conclusion: Cond) -> Cond:
    return ~premise | conclusion


def _combine(kind: str, absorbing: Cond, conditions: Iterable[Cond | bool]) -> Cond:
    parts: set[Cond] = set()
    for condition in map(lift_cond, conditions):
        if condition is absorbing:
            return absorbing
        parts.update(condition.parts if condition.kind == kind else (condition,))
    if len(parts) > 1:
        tightest: dict[object, Cond] = {}
        for part in sorted(parts, key=by_key):
            if part.parts:
                if parts.intersection(part.parts):
                    parts.remove(part)
            elif ~part in parts:
                return absorbing
            elif part.kind == GE:
                # Sorted by offset, so of two bounds on one polynomial the stronger comes first.
                stronger = tightest.setdefault(part.expr.terms, part)
                if stronger is not part:
                    parts.discard(part if kind == AND else stronger)
                    tightest[part.expr.terms] = stronger if kind == AND else part
    return parts.pop() if len(parts) == 1 else _intern(kind, parts=tuple(sorted(parts, key=by_key)))
