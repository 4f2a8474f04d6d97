"""The legal sizes nearest to one that is refused."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from dimwise.algebra import Cond, Contradiction, Store, Symbol, holds, lift, substitute_cond

_REACH = 4096


def nearest_legal(conditions: Sequence[Cond], values: Mapping[Symbol, int], moving: Sequence[Symbol]) -> list[int]:
    """The closest value below and the closest above, for symbols that move together while the others stay."""
    lead, given = moving[0], values[moving[0]]
    fixed = {symbol: lift(value) for symbol, value in values.items()} | dict.fromkeys(moving, lead.expr)
    relevant = [substitute_cond(c, fixed) for c in conditions if not c.symbols.isdisjoint(moving)]
    store = Store()
    try:
        for condition in relevant:
            store.assume(condition)
    except Contradiction:
        return []
    low, high = store.bounds(lead.expr)
    low, high = low or 0, given + _REACH + (low or 0) if high is None else high
    own = [condition for condition in relevant if condition.symbols <= {lead}]
    below = range(min(given - 1, high), low - 1, -1)[:_REACH]
    above = range(max(given + 1, low), high + 1)[:_REACH]
    if low <= given <= high and all(holds(condition, {lead: given}) for condition in own):
        return []
    found = (next((v for v in side if all(holds(c, {lead: v}) for c in own)), None) for side in (below, above))
    return [value for value in found if value is not None]
