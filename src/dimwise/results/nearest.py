"""The legal sizes nearest to one that is refused."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, takewhile

from dimwise.algebra import Cond, Symbol, holds, lift, substitute
from dimwise.results.requirements import bearing_on, knowing

_REACH = 4096
_MAX_EFFORT = 100_000  # steps of reasoning on one side, after which no size is offered there


def others_must_change(conditions: Sequence[Cond], values: Mapping[Symbol, int], moving: Sequence[Symbol]) -> bool:
    """Whether the values that stay are illegal by themselves."""
    fixed = {symbol: lift(value) for symbol, value in values.items()}
    return knowing(substitute(c, fixed) for c in conditions if c.symbols.isdisjoint(moving)) is None


def nearest_legal(conditions: Sequence[Cond], values: Mapping[Symbol, int], moving: Sequence[Symbol]) -> list[int]:
    """The closest value below and the closest above, for symbols that move together while the others stay."""
    lead, given = moving[0], values[moving[0]]
    fixed = {symbol: lift(value) for symbol, value in values.items()} | dict.fromkeys(moving, lead.expr)
    relevant = [substitute(c, fixed) for c in bearing_on(moving, conditions, values)]
    if (store := knowing(relevant)) is None:
        return []
    low, high = store.bounds(lead.expr)
    low, high = low or 0, given + _REACH + (low or 0) if high is None else high

    def is_legal(value: int) -> bool:
        if not all(holds(c, {lead: value}) for c in relevant if c.symbols <= {lead}):
            return False
        with store.scope():
            return knowing([lead.expr == value], store) is not None

    if is_legal(given):
        return []
    below = range(min(given - 1, high), low - 1, -1)[:_REACH]
    above = range(max(given + 1, low), high + 1)[:_REACH]

    def first_legal(side: range) -> Iterator[int]:
        most = store.spent + _MAX_EFFORT
        return islice(filter(is_legal, takewhile(lambda _: store.spent < most, side)), 1)

    return [*first_legal(below), *first_legal(above)]
