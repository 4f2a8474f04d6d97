"""Sizes that go round in a cycle from iteration to iteration, as those of two swapped values do."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from dimwise.algebra import Expr, Symbol, choice, substitute

_LONGEST = 6


class Period(NamedTuple):
    """The values after 0, 1, 2 and more iterations. After the last, they repeat from `values[again]`."""

    values: list[Expr]
    again: int

    def after(self, trip_count: Expr) -> Expr:
        cycle = self.values[self.again :]
        found = cycle[-1]
        for phase, value in enumerate(cycle[:-1]):
            found = choice((trip_count - self.again) % len(cycle) == phase, value, found)
        for number, value in enumerate(self.values[: self.again]):
            found = choice(trip_count == number, value, found)
        return found


def periods(
    starts: Mapping[Symbol, Expr], updates: Mapping[Symbol, Expr], varies: Callable[[Symbol], bool]
) -> dict[Symbol, Period]:
    """Each iteration gives every symbol its update. Those that depend on anything else that `varies` get no period."""
    # Only values that move are followed. One that is computed from itself seldom repeats, and its formula grows.
    closed = {s: end for s, end in updates.items() if isinstance(end.atom, Symbol) or not any(map(varies, end.symbols))}
    while stray := [s for s, end in closed.items() if any(varies(o) and o not in closed for o in end.symbols)]:
        closed = {symbol: end for symbol, end in closed.items() if symbol not in stray}
    states = [{symbol: starts[symbol] for symbol in closed}]
    while len(states) <= _LONGEST:
        following = {symbol: substitute(end, states[-1]) for symbol, end in closed.items()}
        for again, earlier in enumerate(states):
            if all(following[symbol] is earlier[symbol] for symbol in closed):
                return {symbol: Period([state[symbol] for state in states], again) for symbol in closed}
        states.append(following)
    return {}
