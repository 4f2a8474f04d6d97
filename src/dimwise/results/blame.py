"""Finding the few facts that are to blame for something."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dimwise.algebra import Contradiction, Expr, Fact, Store, Symbol, SymbolKind
from dimwise.results.signature import Signature
from dimwise.rules.facts import Kind

_MAX_CORE = 12
_MAX_TIES = 100


def clashing(facts: Sequence[Fact]) -> list[Fact]:
    """Facts that cannot all hold, none of them needless, in their given order. Empty if no clash is seen."""
    core: list[Fact] = []
    candidates = facts
    while len(core) < _MAX_CORE:
        store = Store()
        for position, fact in enumerate([*core, *candidates], start=-len(core)):
            try:
                store.assume(fact.condition)
            except Contradiction:
                if position < 0:
                    return core
                core, candidates = [fact, *core], candidates[:position]
                break
        else:
            # In another order the store may miss a clash that it saw before.
            return [*candidates[-_MAX_CORE:], *core] if core else []
    return core


class Forced(NamedTuple):
    """A size that the program, and not an assumption, ties to a constant or to an earlier size."""

    symbol: Symbol
    to: Expr
    fact: Fact


def forced_sizes(signature: Signature) -> list[Forced]:
    """For the sizes of the arguments that are declared `?`."""
    inputs = signature.solution.problem.inputs.symbols.values()
    return list(_forced(signature, sorted((s for s in inputs if s.kind == SymbolKind.DIMENSION), key=lambda s: s.key)))


def forced_names(signature: Signature) -> list[Forced]:
    """For the symbols that the user named."""
    return list(_forced(signature, list(signature.solution.assumptions.named)))


def _forced(signature: Signature, symbols: Sequence[Symbol]) -> Iterator[Forced]:
    first: dict[Expr, Symbol] = {}
    ties: dict[Symbol, Expr] = {}
    for symbol in symbols:
        value = signature.solution.store.simplify(symbol.expr)
        if value.value is not None:
            ties[symbol] = value
        elif first.setdefault(value, symbol) is not symbol:
            ties[symbol] = first[value].expr
    store = Store()
    for fact in signature.facts:
        if not ties:
            return
        try:
            store.assume(fact.condition)
        except Contradiction:
            return
        # With very many ties, trying them all after each fact would be quadratic.
        tried = ties if len(ties) <= _MAX_TIES else fact.condition.symbols & ties.keys()
        settled = [s for s in tried if store.simplify(s.expr) is store.simplify(ties[s])]
        for symbol in sorted(settled, key=lambda s: s.key):
            to = ties.pop(symbol)
            if fact.origin.kind is not Kind.GIVEN:
                yield Forced(symbol, to, fact)
