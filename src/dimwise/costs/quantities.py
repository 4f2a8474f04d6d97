"""Formulas that are multiplied out only while that keeps them short, so none outgrows the algebra's budget."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import prod

from dimwise.algebra import ONE, ZERO, Expr, Symbol, TooLarge, evaluate, lift, product, total

SUM, PRODUCT, MAX = "+", "*", "max"
_MAX_TERMS = 16
_MAX_PIECE = 2000  # atoms in one polynomial of a sum
_COMBINE: dict[str, Callable[[Iterable[int]], int]] = {SUM: sum, PRODUCT: prod, MAX: max}


@dataclass(frozen=True, eq=False)
class Tree:
    """The sum, product or maximum of its parts, which are never negative. A product's first part is an Expr."""

    kind: str
    parts: tuple[Quantity, ...]


Quantity = Expr | Tree


def _flat(kind: str, quantities: Iterable[Quantity | int]) -> Iterator[Quantity]:
    for quantity in quantities:
        if isinstance(quantity, Tree):
            yield from quantity.parts if quantity.kind == kind else (quantity,)
        else:
            yield lift(quantity)


def multiply(factors: Iterable[Quantity | int]) -> Quantity:
    lead = ONE
    sums: list[Expr] = []
    apart: list[Quantity] = []
    for factor in _flat(PRODUCT, factors):
        if isinstance(factor, Tree):
            apart.append(factor)
        elif _length(factor) > 1:
            sums.append(factor)
        else:
            try:
                lead *= factor
            except TooLarge:
                apart.append(factor)
    sums.sort(key=lambda factor: factor.key)
    if prod(map(_length, sums)) <= _MAX_TERMS or len(sums) == 1:
        with suppress(TooLarge):
            lead, sums = lead * product(sums), []
    if lead is ONE and not sums and len(apart) == 1:
        return apart[0]
    return lead if lead is ZERO or not (sums or apart) else Tree(PRODUCT, (lead, *sums, *apart))


def _length(formula: Expr) -> int:
    return len(formula.terms) + bool(formula.offset)


def add(terms: Iterable[Quantity]) -> Quantity:
    """Products that differ only in their first part are joined."""
    groups: dict[tuple[Quantity, ...], list[Expr]] = {(): []}
    for term in _flat(SUM, terms):
        lead, *rest = term.parts if isinstance(term, Tree) and term.kind == PRODUCT else (term,)
        if isinstance(lead, Tree):
            lead, rest = ONE, [lead]
        groups.setdefault(tuple(rest), []).append(lead)
    parts = [
        Tree(PRODUCT, (lead, *rest)) if rest else lead
        for rest, leads in groups.items()
        for lead in _totals(leads)
        if lead is not ZERO
    ]
    return Tree(SUM, tuple(parts)) if len(parts) > 1 else parts[0] if parts else ZERO


def _totals(formulas: list[Expr]) -> list[Expr]:
    try:
        found = total(formulas)
        if found.size <= _MAX_PIECE or len(formulas) == 1:
            return [found]
    except TooLarge:
        pass
    return _totals(formulas[: len(formulas) // 2]) + _totals(formulas[len(formulas) // 2 :])


def greatest(options: Iterable[Quantity]) -> Quantity:
    parts = list(dict.fromkeys(_flat(MAX, options)))
    numbers = [part.value for part in parts if isinstance(part, Expr) and part.value is not None]
    parts = [part for part in parts if isinstance(part, Tree) or part.value is None]
    parts += [lift(max(numbers))] if any(numbers) else []
    return Tree(MAX, tuple(parts)) if len(parts) > 1 else parts[0] if parts else ZERO


def changed(quantity: Quantity, change: Callable[[Expr], Quantity]) -> Quantity:
    """With each polynomial in it replaced."""
    if isinstance(quantity, Expr):
        return change(quantity)
    parts = [changed(part, change) for part in quantity.parts]
    if all(new is old for new, old in zip(parts, quantity.parts, strict=True)):
        return quantity
    return add(parts) if quantity.kind == SUM else multiply(parts) if quantity.kind == PRODUCT else greatest(parts)


def reduced(quantity: Quantity, number: Callable[[Expr], int]) -> int:
    """Its value, given one for each polynomial in it."""
    if isinstance(quantity, Expr):
        return number(quantity)
    return _COMBINE[quantity.kind](reduced(part, number) for part in quantity.parts)


def value_at(quantity: Quantity, values: Mapping[Symbol, int]) -> int:
    return reduced(quantity, lambda formula: evaluate(formula, values))


def symbols_of(quantity: Quantity) -> frozenset[Symbol]:
    return quantity.symbols if isinstance(quantity, Expr) else frozenset().union(*map(symbols_of, quantity.parts))


def text_of(quantity: Quantity, show: Callable[[Expr], str]) -> str:
    """A Python expression."""
    if isinstance(quantity, Expr):
        return show(quantity)
    texts = [text_of(part, show) for part in quantity.parts if quantity.kind != PRODUCT or part is not ONE]
    if quantity.kind == MAX:
        return f"max({', '.join(texts)})"
    if quantity.kind == SUM:
        return " + ".join(f"({text})" if " if " in text else text for text in texts)
    return "*".join(f"({text})" if " " in text or "//" in text else text for text in texts)
