"""Settling a claim with more effort than the store spends: a proof by cases, or small numbers that refute it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from math import lcm

from dimwise.algebra.atoms import FloorDiv
from dimwise.algebra.bounds import Effort
from dimwise.algebra.broadcasts import compounds
from dimwise.algebra.cond import Cond, conjuncts
from dimwise.algebra.expr import Symbol, TooLarge, by_key
from dimwise.algebra.store import Contradiction, Prover, Store
from dimwise.algebra.transform import holds
from dimwise.runtime import room_to_work

_MAX_CASES = 300  # tried for one claim
_MAX_EFFORT = 20_000  # steps of the store's reasoning, for one claim or one round of a search
_EFFORT_PER_SYMBOL = 100  # further steps in a round, so that a model with many inputs is not cut short
_MAX_SPLITS = 3  # nested
_MAX_MODULUS = 64
_SMALL = 8  # formulas are often irregular in the first few values of a size, so those are cases of their own
_MAX_TRIALS = 1500  # values tried in one round of a search
_WIDTHS = (3, 12, 130)  # values tried for each symbol, in successive rounds


def follows(store: Prover, claim: Cond) -> bool:
    """Whether the store's facts imply the claim. False means "not proved"."""
    budget, most = iter(range(_MAX_CASES)), store.spent + _MAX_EFFORT

    def by_cases(goal: Cond, splits: int) -> bool:
        if next(budget, None) is None or store.spent > most:
            return False
        if store.proves(goal):
            return True
        cases = _cases(store, store.simplify_cond(goal)) if splits else []
        return bool(cases) and all(within(case, goal, splits - 1) for case in cases)

    def within(case: Cond, goal: Cond, splits: int) -> bool:
        try:
            with store.supposing(case):
                return by_cases(goal, splits)
        except Contradiction:
            return True

    with suppress(TooLarge):
        return all(by_cases(part, _MAX_SPLITS) for part in conjuncts(claim))
    return False


def _cases(store: Prover, claim: Cond) -> list[Cond]:
    """Conditions of which one always holds: by remainder where the claim divides, else by the smallest values."""
    symbols = sorted(claim.symbols, key=by_key)
    divisions = [atom for atom in compounds(claim) if isinstance(atom, FloorDiv)]
    for symbol in symbols:
        modulus = lcm(*(atom.operands[1].value or 1 for atom in divisions if symbol in atom.symbols))
        if 1 < modulus <= _MAX_MODULUS:
            quotient = Symbol("quotient").expr
            return [symbol.expr == modulus * quotient + remainder for remainder in range(modulus)]
    for symbol in symbols:
        low = store.bounds(symbol.expr)[0]
        if low is not None and low < _SMALL:
            small = range(low, _SMALL)[:_SMALL]
            return [*(symbol.expr == value for value in small), symbol.expr > small[-1]]
    return []


def example(
    conditions: Sequence[Cond], symbols: Iterable[Symbol] = (), least: int = 1, effort: Effort | None = None
) -> dict[Symbol, int] | None:
    """Small values that satisfy all the conditions, for their symbols and for `symbols`. None if none are found.

    Values from `least` up are preferred. The first condition should be the hardest, as its symbols are chosen first.
    Searches that share an `effort` take their steps from it, and none starts once it is gone.
    """
    effort = effort or Effort()
    if effort.left <= 0:
        return None
    ordered = [symbol for condition in conditions for symbol in sorted(condition.symbols, key=by_key)]
    wanted, store = list(dict.fromkeys([*ordered, *symbols])), Store()
    landmarks = sorted({n + step for c in conditions[:1] for n in _constants(c) for step in (-1, 0, 1)})
    try:
        for condition in [*conditions[1:], *conditions[:1]]:
            store.assume(condition)
        for width in _WIDTHS:
            with suppress(TooLarge), room_to_work():
                found = _search(store, conditions, wanted, partial(_candidates, store, least, width, landmarks))
                if found is not None:
                    return found
    except Contradiction:
        pass
    finally:
        effort.left -= store.spent
    return None


def _constants(condition: Cond) -> Iterator[int]:
    yield abs(condition.expr.offset)
    for atom in compounds(condition):
        yield from (abs(operand.offset) for operand in atom.operands)
    for part in condition.parts:
        yield from _constants(part)


def _search(
    store: Store, conditions: Sequence[Cond], wanted: Sequence[Symbol], candidates: Callable[[Symbol], list[int]]
) -> dict[Symbol, int] | None:
    """Depth first. The store rules out most values, and evaluating the conditions has the last word."""
    trials = iter(range(_MAX_TRIALS + len(wanted)))
    most = store.spent + _MAX_EFFORT + _EFFORT_PER_SYMBOL * len(wanted)

    def complete(start: int, chosen: Symbol | None) -> dict[Symbol, int] | None:
        """The symbols before `start` have their values."""
        for position in range(start, len(wanted)):
            if free := store.simplify(wanted[position].expr).symbols:
                # The store may run out of effort before it has taken in a choice.
                return None if chosen in free else choose(min(free, key=by_key), position)
        values = {symbol: store.simplify(symbol.expr).offset for symbol in wanted}
        return values if all(holds(condition, values) for condition in conditions) else None

    def choose(symbol: Symbol, position: int) -> dict[Symbol, int] | None:
        for value in candidates(symbol):
            if next(trials, None) is None or store.spent > most:
                break
            with suppress(Contradiction), store.supposing(symbol.expr == value):
                if (found := complete(position, symbol)) is not None:
                    return found
        return None

    return complete(0, None)


def _candidates(store: Store, least: int, width: int, landmarks: Sequence[int], symbol: Symbol) -> list[int]:
    low, high = store.bounds(symbol.expr)
    first = least if low is None else max(least, low)
    first = first if high is None else min(first, high)
    near = [*range(first, first + width), *range(first - 1, first - width, -1)]
    values = dict.fromkeys([*near, *landmarks] if width > _WIDTHS[0] else near)
    return [value for value in values if (low is None or low <= value) and (high is None or value <= high)]
