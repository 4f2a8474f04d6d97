"""Symbols for what ops make at run time, such as the number of non-zero elements."""

from __future__ import annotations

from math import inf
from weakref import ref

from dimwise.algebra import Cond, Expr, Symbol, SymbolKind
from dimwise.ir.graph import Operation
from dimwise.results.records import Frame, Unknown
from dimwise.rules.values import UnknownRank

Place = tuple[int, ...]


class DataSymbols:
    """Asking again for the same thing gives the same symbol, so analyses that share this can be compared.

    `asked` holds, by place and purpose, how many symbols a rule asked for on its first run, and whether it was stuck.
    """

    def __init__(self) -> None:
        self.asked: dict[tuple[Place, object], tuple[int, bool]] = {}
        self._symbols: dict[tuple[object, ...], Expr] = {}
        self._unranked: dict[tuple[object, ...], UnknownRank] = {}
        self._frames: set[Frame] = set()  # Keeps them alive, since the symbols do not.

    def symbol(self, frame: Frame, op: Operation, slot: object, why: str, low: float = 0, high: float = inf) -> Expr:
        place = place_of(frame, op)
        key = (place, slot, why, low, high)
        if key not in self._symbols:
            self._symbols[key] = Symbol("data", SymbolKind.DATA, place, low, high, Unknown(why, op, ref(frame))).expr
            self._frames.add(frame)
        return self._symbols[key]

    def first_because(self, why: str) -> Unknown | None:
        sources = (symbol.source for key, size in self._symbols.items() if key[2] == why for symbol in size.symbols)
        return next(sources, None)

    def rank(self, frame: Frame, op: Operation, slot: object, why: str) -> UnknownRank:
        unranked = UnknownRank(lambda rank: tuple(self.symbol(frame, op, (slot, rank, i), why) for i in range(rank)))
        return self._unranked.setdefault((place_of(frame, op), slot), unranked)


def place_of(frame: Frame, op: Operation) -> Place:
    """The op's position in the program with all calls inlined. It does not depend on the order of visits."""
    unplaced = []
    outer = frame
    while outer.place is None and outer.caller is not None:
        unplaced.append(outer)
        outer = outer.caller
    for inner in reversed(unplaced):
        assert inner.caller is not None and inner.call is not None
        inner.place = (*(inner.caller.place or ()), inner.caller.function.positions[inner.call])
    return (*(frame.place or ()), frame.function.positions[op])


def is_local(formula: Expr | Cond, place: Place) -> bool:
    """Whether it mentions a symbol made at or after `place`."""
    return any(symbol.kind == SymbolKind.DATA and symbol.place >= place for symbol in formula.symbols)
