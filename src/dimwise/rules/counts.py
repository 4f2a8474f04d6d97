"""What follows from a reshape's keeping the number of elements."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from dimwise.algebra import Expr, SymbolKind, product
from dimwise.rules.facts import Facts
from dimwise.rules.op import hole


def leftover_size(facts: Facts, before: Sequence[Expr], after: Sequence[Expr], reason: str) -> None:
    """Where run-time data gives just one of the new sizes, the old sizes determine it."""
    varying = [size for size in after if size.value is None]
    rest = prod(size.value for size in after if size.value is not None)
    if len(varying) == 1 and rest > 0 and varying[0].atom is not None:
        symbols = varying[0].symbols
        if any(symbol.source is hole or symbol.kind >= SymbolKind.SCALAR for symbol in symbols):
            facts.equal(varying[0], product(before) // rest, reason)
