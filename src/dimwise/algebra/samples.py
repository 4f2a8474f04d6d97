"""A quick way to give up on a claim: a point at which the facts hold and the claim does not.

Proving by cases is slow, and slowest where it fails, as most questions about a broadcast do. Those fail at a plain
point, where all sizes are equal but for one:

    facts: a == b or a == 1 or b == 1        claim: b != 1        point: a = 2, b = 1

A search for a bound is given up in the same way, where a point within all ranges lies beyond that bound.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from weakref import WeakKeyDictionary

from dimwise.algebra.atoms import Broadcast
from dimwise.algebra.broadcasts import compounds
from dimwise.algebra.cond import Cond
from dimwise.algebra.expr import Expr, Symbol
from dimwise.algebra.transform import evaluate, holds

_USUAL, _ODD = (2, 1), (1, 2, 3)  # the value of all symbols, and that of the one that differs
_MAX_ODD_SYMBOLS = 4
_LOW_AND_HIGH = (0, 1, 60)  # values of all symbols; 60 keeps most facts about remainders
_usual_truths = {usual: WeakKeyDictionary[Cond, bool]() for usual in _USUAL}


class _Point(dict[Symbol, int]):
    def __init__(self, usual: int) -> None:
        self._usual = usual

    def __missing__(self, symbol: Symbol) -> int:
        return self.setdefault(symbol, _within(symbol, self._usual))


def _within(symbol: Symbol, value: int) -> int:
    return int(min(max(value, symbol.low), symbol.high))


def points_within(ranges: Mapping[Expr, tuple[float, float]]) -> Iterator[Mapping[Symbol, int]]:
    """Plain points at which each formula lies in its range. There may be none."""
    for usual in _LOW_AND_HIGH:
        point = _Point(usual)
        for formula, (low, high) in ranges.items():
            if isinstance(formula.atom, Symbol):
                point[formula.atom] = int(min(max(point[formula.atom], low), high))
        if all(low <= evaluate(formula, point) <= high for formula, (low, high) in ranges.items()):
            yield point


def _is_plain_false(claim: Cond, point: _Point) -> bool:
    """A broadcast of sizes that do not fit has no value."""
    broadcasts = (atom for atom in compounds(claim) if isinstance(atom, Broadcast))
    return not holds(claim, point) and all(len({1, *(evaluate(n, point) for n in b.operands)}) <= 2 for b in broadcasts)


def counterexample_exists(claim: Cond, facts: Collection[Cond], facts_on: Callable[[Symbol], Collection[Cond]]) -> bool:
    """False only says that none was found. `facts_on` gives all those of `facts` that have a symbol."""
    freest = sorted(claim.symbols, key=lambda symbol: (len(facts_on(symbol)), symbol.key))[:_MAX_ODD_SYMBOLS]
    for usual in _USUAL:
        if not all(_holds_at(usual, fact) for fact in facts):
            continue
        point = _Point(usual)
        for symbol in freest:
            for odd in _ODD:
                point[symbol] = _within(symbol, odd)
                if _is_plain_false(claim, point) and all(holds(fact, point) for fact in facts_on(symbol)):
                    return True
            del point[symbol]
    return False


def _holds_at(usual: int, fact: Cond) -> bool:
    """Where every symbol has that value."""
    if (found := _usual_truths[usual].get(fact)) is None:
        found = _usual_truths[usual][fact] = holds(fact, _Point(usual))
    return found
