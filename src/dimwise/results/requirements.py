"""The conditions on the inputs, in simplest form."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from dimwise.algebra import (
    TRUE,
    Cond,
    Contradiction,
    Store,
    Symbol,
    SymbolKind,
    TooLarge,
    all_of,
    any_of,
    holds,
    implies,
)
from dimwise.algebra.atoms import Broadcast, FloorDiv
from dimwise.algebra.broadcasts import compounds, fitting, has_broadcast, in_cases
from dimwise.algebra.cond import AND, OR
from dimwise.algebra.search import follows
from dimwise.algebra.store import cases_within
from dimwise.algebra.transform import compare, map_exprs

_MAX_COMPARED = 60  # comparing each condition with all the others takes quadratic time
_MAX_SYMBOLS = 8  # a condition on more is listed as it stands
_CASE_DEPTH = 3
_MAX_MODULUS = 1024


def on_inputs(condition: Cond, depth: int = _CASE_DEPTH) -> Cond:
    """A consequence of the condition that does not mention run-time data."""
    if all(symbol.kind != SymbolKind.DATA for symbol in condition.symbols):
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
    plain = map(_plainest, _without_broadcasts(conditions))
    parts = {part for condition in plain for part in (condition.parts if condition.kind == AND else (condition,))}
    wide = {part for part in parts if len(part.symbols) > _MAX_SYMBOLS}
    ordered = sorted(
        parts - wide, key=lambda condition: (_divides(condition), condition.size, _reading_order(condition))
    )
    store = knowing(evident)
    kept = []
    for condition in ordered:
        if store is None or not store.proves(condition):
            kept.append(condition)
            store = knowing([condition], store) if store else None
    if len(kept) <= _MAX_COMPARED:
        for condition in kept[-2::-1]:
            if store is not None and store.strained:
                break
            others = [other for other in kept if other is not condition]
            # Python cannot evaluate a condition that divides until another has ruled out a divisor of 0.
            store = knowing([*evident, *(other for other in others if _divides(condition) or not _divides(other))])
            if store is not None and store.proves(condition):
                kept = others
    return sorted([*kept, *wide], key=_reading_order)


def _without_broadcasts(conditions: Iterable[Cond]) -> Iterator[Cond]:
    """In the algebra, a broadcast implies that its sizes fit together. The text that shows it does not."""
    for condition in conditions:
        found = [condition]
        if has_broadcast(condition):
            with suppress(TooLarge):
                sure = [atom for atom in compounds(condition, in_cases=False) if isinstance(atom, Broadcast)]
                granted = [part for atom in sure for part in fitting(atom)]
                found = [map_exprs(part, in_cases) for part in (condition, *granted)]
        yield from found


def _divides(condition: Cond) -> bool:
    return any(isinstance(atom, FloorDiv) and atom.operands[1].symbols for atom in compounds(condition))


def as_congruence(condition: Cond) -> tuple[Symbol, int, int] | None:
    """`(x, m, r)` if the condition is another way to say `x % m == r`, as is `x <= 0 or (x + 15) % 16 >= 15`."""
    divisors = {atom.operands[1].value for atom in compounds(condition) if isinstance(atom, FloorDiv)}
    if len(condition.symbols) != 1 or len(divisors) != 1 or not 1 < (modulus := divisors.pop() or 0) <= _MAX_MODULUS:
        return None
    (symbol,) = condition.symbols
    remainders = [r for r in range(modulus) if holds(condition, {symbol: modulus + r})]
    if len(remainders) != 1:
        return None
    plain = symbol.expr % modulus == remainders[0]
    same = plain is condition or follows(Store(), implies(plain, condition) & implies(condition, plain))
    return (symbol, modulus, remainders[0]) if same else None


def _plainest(condition: Cond) -> Cond:
    if congruence := as_congruence(condition):
        return congruence[0].expr % congruence[1] == congruence[2]
    store = knowing([condition]) if condition.kind == OR and len(condition.symbols) <= _MAX_SYMBOLS else None
    return condition if store is None or store.solved else all_of(store.conditions())


def _reading_order(condition: Cond) -> tuple[object, ...]:
    upper = condition.kind == ">=" and condition.expr.terms[0][1] < 0
    places = sorted((symbol.kind > SymbolKind.DIMENSION, symbol.place) for symbol in condition.symbols)
    return _divides(condition), len(places), places, condition.size, upper, condition.key


def knowing(conditions: Iterable[Cond], store: Store | None = None) -> Store | None:
    """None if they are seen to contradict each other."""
    store = store or Store()
    try:
        for condition in conditions:
            store.assume(condition)
    except Contradiction:
        return None
    return store
