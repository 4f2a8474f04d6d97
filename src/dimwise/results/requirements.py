"""The conditions on the inputs, in simplest form."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from dimwise.algebra import TRUE, Cond, Contradiction, Store, Symbol, SymbolKind, TooLarge, all_of, any_of
from dimwise.algebra.atoms import Broadcast, FloorDiv
from dimwise.algebra.broadcasts import compounds, fitting, has_broadcast, in_cases
from dimwise.algebra.cond import AND, EQ, OR, conjuncts
from dimwise.algebra.equations import Congruence, solve_periodic
from dimwise.algebra.piecewise import broadcast, broadcastable
from dimwise.algebra.store import cases_within
from dimwise.algebra.tidying import tidy_condition
from dimwise.algebra.transform import compare, map_exprs, replace_atom
from dimwise.rules.integers import depends_on_data

_MAX_COMPARED = 60  # comparing each condition with all the others takes quadratic time
_MAX_EFFORT = 20_000  # on proofs for one list; it buys only a shorter list
_MAX_SYMBOLS = 8  # a condition on more is listed as it stands
_MAX_PAIRED = 4  # sizes of a broadcast; of more, each is said to fit those before it, and not every other
_CASE_DEPTH = 3


def on_inputs(condition: Cond, depth: int = _CASE_DEPTH) -> Cond:
    """A consequence of the condition that does not mention run-time data."""
    if not depends_on_data(condition):
        return condition
    try:
        if condition.kind == OR and (narrower := _without_data_sizes(condition)) is not condition:
            return on_inputs(narrower, depth)
        if condition.kind in (AND, OR):
            return (all_of if condition.kind == AND else any_of)(on_inputs(part, depth) for part in condition.parts)
        split = cases_within(condition.expr) if depth else []
        options = [on_inputs(guard & compare(condition.kind, value), depth - 1) for guard, value in split]
        return any_of(options) if options else TRUE
    except TooLarge:
        return TRUE


def _without_data_sizes(either: Cond) -> Cond:
    """Where `broadcast(n, data) == 1` is an alternative, either `n` is 1 or the broadcast is `n`."""
    for part in either.parts:
        if part.kind == EQ and isinstance(atom := (part.expr + 1).atom, Broadcast):
            rest = broadcast(*(size for size in atom.operands if not depends_on_data(size)))
            if rest is not atom.expr:
                return map_exprs(either, partial(replace_atom, old=atom, new=rest))
    return either


def minimise(conditions: Iterable[Cond], evident: Sequence[Cond]) -> list[Cond]:
    """The same set of inputs, given `evident`, without the conditions that follow from the others."""
    store = knowing(evident)
    plain = [_plainest(condition, store) for condition in _without_broadcasts(conditions)]
    parts = {part for condition in plain for part in conjuncts(condition)}
    wide = {part for part in parts if len(part.symbols) > _MAX_SYMBOLS}
    ordered = sorted(
        parts - wide, key=lambda condition: (_divides(condition), condition.size, _reading_order(condition))
    )
    kept, mentions = [], Counter(symbol for condition in ordered for symbol in condition.symbols)
    for condition in ordered:
        crowded = any(mentions[symbol] > _MAX_COMPARED for symbol in condition.symbols)
        if store is None or not (
            store.decide(condition) if crowded or store.spent > _MAX_EFFORT else store.proves(condition)
        ):
            kept.append(condition)
            store = knowing([condition], store) if store else None
    if len(kept) <= _MAX_COMPARED:
        spent = 0
        for condition in kept[-2::-1]:
            spent += store.spent if store else 0
            if store is not None and (store.strained or spent > _MAX_EFFORT):
                break
            others = [other for other in kept if other is not condition]
            # Python cannot evaluate a condition that divides until another has ruled out a divisor of 0.
            usable = [*evident, *(other for other in others if _divides(condition) or not _divides(other))]
            store = knowing(bearing_on(condition.symbols, usable))
            if store is not None and store.proves(condition):
                kept = others
    return sorted([*kept, *wide], key=_reading_order)


def _without_broadcasts(conditions: Iterable[Cond]) -> Iterator[Cond]:
    """In the algebra, a broadcast implies that its sizes fit together. The text that shows it does not."""
    pending, seen = list(conditions), set[Cond]()
    for condition in pending:
        if condition in seen:
            continue
        seen.add(condition)
        if has_broadcast(condition):
            with suppress(TooLarge):
                sure = {atom: None for atom in compounds(condition, in_cases=False) if isinstance(atom, Broadcast)}
                for atom in sure:
                    *others, last = atom.operands
                    pending += fitting(atom) if len(others) < _MAX_PAIRED else [broadcastable(broadcast(*others), last)]
                condition = map_exprs(condition, in_cases)
        yield condition


def bearing_on(symbols: Iterable[Symbol], facts: Sequence[Cond], fixed: Container[Symbol] = ()) -> list[Cond]:
    """The facts that a chain of shared symbols leads to. No chain goes through a `fixed` one."""
    reached, count = set(symbols), -1
    while count < len(reached):
        count, near = len(reached), [fact for fact in facts if not reached.isdisjoint(fact.symbols)]
        reached.update(symbol for fact in near for symbol in fact.symbols if symbol not in fixed)
    return near


def _divides(condition: Cond) -> bool:
    return any(isinstance(atom, FloorDiv) and atom.operands[1].symbols for atom in compounds(condition))


def as_congruence(condition: Cond) -> Congruence | None:
    """The congruence that the condition is another way to say, as is `x <= 0 or (x + 15) % 16 >= 15`."""
    plain = tidy_condition(Store(), condition) if len(condition.symbols) == 1 else condition
    found = solve_periodic(plain.expr) if plain.kind == EQ else None
    return found if isinstance(found, Congruence) else None


def _plainest(condition: Cond, evident: Store | None) -> Cond:
    if len(condition.symbols) > _MAX_SYMBOLS:
        return condition
    store = knowing([condition]) if condition.kind == OR else None
    condition = condition if store is None or store.solved else all_of(store.conditions())
    # An alternative such as `d == 0` may be there to keep Python from dividing by it.
    return condition if evident is None or _divides(condition) else tidy_condition(evident, condition)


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
