"""The conditions on the inputs, in simplest form."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from dimwise.algebra import TRUE, Cond, Contradiction, Store, Tier, TooLarge, all_of, any_of
from dimwise.algebra.cond import AND, OR
from dimwise.algebra.store import cases_within
from dimwise.algebra.transform import compare

_MAX_COMPARED = 60  # comparing each condition with all the others takes quadratic time
_MAX_SYMBOLS = 8  # a condition on more is listed as it stands
_CASE_DEPTH = 3


def on_inputs(condition: Cond, depth: int = _CASE_DEPTH) -> Cond:
    """A consequence of the condition that does not mention run-time data."""
    if all(symbol.tier != Tier.DATA for symbol in condition.symbols):
        return condition
    try:
        if condition.kind in (AND, OR):
            return (all_of if condition.kind == AND else any_of)(on_inputs(part, depth) for part in condition.parts)
        split = cases_within(condition.expr) if depth else []
        options = [on_inputs(guard & compare(condition.kind, value), depth - 1) for guard, value in split]
        return any_of(options) if options else TRUE
    except TooLarge:
        return TRUE


def minimise(conditions: Iterable[Cond], evident: Sequence[Cond]) -> list[Cond]:
    """The same set of inputs, given `evident`, without the conditions that follow from the others."""
    plain = map(_plainest, conditions)
    parts = {part for condition in plain for part in (condition.parts if condition.kind == AND else (condition,))}
    wide = {part for part in parts if len(part.symbols) > _MAX_SYMBOLS}
    ordered = sorted(parts - wide, key=lambda condition: (condition.size, _reading_order(condition)))
    store = _knowing(evident)
    kept = []
    for condition in ordered:
        if store is None or not store.proves(condition):
            kept.append(condition)
            store = _knowing([condition], store) if store else None
    if len(kept) <= _MAX_COMPARED:
        for condition in kept[-2::-1]:
            others = [other for other in kept if other is not condition]
            store = _knowing([*evident, *others])
            if store is not None and store.proves(condition):
                kept = others
    return sorted([*kept, *wide], key=_reading_order)


def _plainest(condition: Cond) -> Cond:
    store = _knowing([condition]) if condition.kind == OR and len(condition.symbols) <= _MAX_SYMBOLS else None
    return condition if store is None or store.solved else all_of(store.conditions())


def _reading_order(condition: Cond) -> tuple[object, ...]:
    upper = condition.kind == ">=" and condition.expr.terms[0][1] < 0
    places = sorted((symbol.tier > Tier.DIMENSION, symbol.place) for symbol in condition.symbols)
    return len(places), places, condition.size, upper, condition.key


def _knowing(conditions: Iterable[Cond], store: Store | None = None) -> Store | None:
    store = store or Store()
    try:
        for condition in conditions:
            store.assume(condition)
    except Contradiction:
        return None
    return store
