"""Formulas for what a loop changes, and for how many trips it makes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from dimwise.algebra import (
    FALSE,
    ONE,
    ZERO,
    Cond,
    Expr,
    Symbol,
    Tier,
    all_of,
    choice,
    maximum,
    minimum,
    substitute,
    substitute_cond,
)
from dimwise.engine.carried import ELEMENT, SIZE, Carried, Slot, slots
from dimwise.engine.orbits import Orbit, orbits
from dimwise.engine.records import Mode, Origin
from dimwise.engine.site import Site
from dimwise.engine.state import is_local
from dimwise.rules.facts import Kind
from dimwise.rules.known import Known


@dataclass
class Recurrences:
    """For varying slots: what each trip adds, the value that each trip sets, or the values that come in turn.

    `by_trips` has other sizes, each as a function of the number of trips made.
    `computed` says that an integer with none of these still depends on nothing but the trip and the carried values.
    """

    steps: dict[Slot, Expr] = field(default_factory=dict)
    resets: dict[Slot, Expr] = field(default_factory=dict)
    cycles: dict[Slot, Orbit] = field(default_factory=dict)
    by_trips: dict[Slot, Callable[[Expr], Expr]] = field(default_factory=dict)
    computed: bool = False

    def unsolved_sizes(self, carried: Carried) -> bool:
        solved = self.steps.keys() | self.resets.keys() | self.cycles.keys() | self.by_trips.keys()
        return any(slot in carried.varying and slot not in solved for slot in carried.start if slot[1] == SIZE)

    def worth_unrolling(self, carried: Carried) -> bool:
        return self.computed or self.unsolved_sizes(carried)

    def steady(self, carried: Carried, slot: Slot) -> Cond:
        """When a size stays the same, however many trips there are. FALSE where it plainly grows or shrinks."""
        start = carried.start[slot]
        if slot in self.steps:
            signs = {coefficient > 0 for _, coefficient in self.steps[slot].terms}
            return self.steps[slot] == 0 if len(signs) > 1 else FALSE
        if slot in self.cycles:
            return all_of(value == start for value in self.cycles[slot].values)
        return self.resets[slot] == start if slot in self.resets else FALSE

    def after(self, carried: Carried, trips: Expr) -> Callable[[Slot], Expr | None]:
        def formula(slot: Slot) -> Expr | None:
            if slot in self.steps:
                return carried.start[slot] + self.steps[slot] * trips
            if slot in self.cycles:
                return self.cycles[slot].after(trips)
            if slot in self.by_trips:
                return self.by_trips[slot](trips)
            return choice(trips == 0, carried.start[slot], self.resets[slot]) if slot in self.resets else None

        return formula


def recurrences(carried: Carried, current: Sequence[Known], yielded: Sequence[Known], trip: Expr) -> Recurrences:
    site, found = carried.site, Recurrences()
    before = dict(slots(current))
    symbols = {slot: leaf.atom for slot, leaf in before.items() if slot in carried.varying}
    sizes = {slot: symbol for slot, symbol in symbols.items() if slot[1] == SIZE and isinstance(symbol, Symbol)}
    followed = {trip.atom, *(s for slot, s in symbols.items() if not _is_data(carried.start[slot]))}
    updates: dict[Symbol, Expr] = {}
    for slot, end in slots(yielded):
        if slot in carried.varying and slot in before:
            step, end = site.store.simplify(end - before[slot]), site.store.simplify(end)
            if not is_local(step, site.place):
                found.steps[slot] = step
            elif not is_local(end, site.place):
                found.resets[slot] = end
            elif slot[1] == ELEMENT:
                found.computed |= all(s in followed or s.tier != Tier.DATA for s in end.symbols)
            if slot in sizes and slot not in found.steps:
                updates[sizes[slot]] = end
    starts = {symbol: carried.start[slot] for slot, symbol in sizes.items()}
    cycles = orbits(starts, updates, lambda symbol: is_local(symbol.expr, site.place))
    found.cycles = {slot: cycles[s] for slot, s in sizes.items() if s in cycles and slot not in found.resets}
    stepping = moment_of([(before[slot], carried.start[slot] + step * trip) for slot, step in found.steps.items()])
    for slot, symbol in sizes.items():
        if symbol in updates and slot not in found.resets and slot not in found.cycles:
            end = substitute(updates[symbol], stepping)
            if formula := _by_trips(site, carried.start[slot], end - symbol.expr, end, trip):
                found.by_trips[slot] = formula
    if site.state.mode is Mode.FULL:
        origin = Origin(Kind.GIVEN, "each trip changes it by the same amount", site.op, site.frame)
        for slot, step in found.steps.items():
            if slot[1] == SIZE:
                site.state.assume(before[slot] == carried.start[slot] + step * trip, origin)
    return found


def _by_trips(site: Site, start: Expr, step: Expr, end: Expr, trip: Expr) -> Callable[[Expr], Expr] | None:
    """For a size that each trip sets from its own number, or adds to by an amount that is linear in that."""

    def on(formula: Expr, number: Expr) -> Expr:
        return substitute(formula, moment_of([(trip, number)]))

    if not any(is_local(symbol.expr, site.place) for symbol in end.symbols - trip.symbols):
        return lambda trips: choice(trips == 0, start, on(end, trips - 1))
    first, rise = on(step, ZERO), on(step, ONE) - on(step, ZERO)
    if step is first + rise * trip and not is_local(first, site.place) and not is_local(rise, site.place):
        return lambda trips: start + first * trips + rise * (trips * (trips - 1) // 2)
    return None


def _is_data(formula: Expr) -> bool:
    return any(symbol.tier == Tier.DATA for symbol in formula.symbols)


def trip_symbol(site: Site, slot: object) -> Expr:
    return site.fresh(slot, f"it counts the trips of {site.op.name}")


def moment_of(pairs: Sequence[tuple[Expr, Expr | None]]) -> dict[Symbol, Expr]:
    return {s.atom: value for s, value in pairs if isinstance(s.atom, Symbol) and value is not None}


def at_trip(carried: Carried, found: Recurrences, trip: Expr, number: Expr) -> dict[Symbol, Expr]:
    formula = carried.start.get if number.value == 0 else found.after(carried, number)
    slots = [slot for slot in carried.start if slot in carried.varying]
    return moment_of([(trip, number), *((carried.symbol(slot, "during"), formula(slot)) for slot in slots)])


def count_trips(site: Site, carried: Carried, found: Recurrences, going: Cond, trip: Expr) -> Expr:
    """Known where the loop goes on while something that falls by a fixed amount stays non-negative."""
    by_trip = substitute_cond(going, at_trip(carried, Recurrences(found.steps), trip, trip))
    if by_trip is FALSE:
        return ZERO
    tests = by_trip.parts if by_trip.kind == "and" else (by_trip,)
    steady = [test for test in tests if not is_local(test, site.place)]
    counts = [_first_failure(site, test, trip) for test in tests if is_local(test, site.place)]
    found_counts = [count for count in counts if count is not None]
    if not counts or len(found_counts) < len(counts):
        return trip_symbol(site, "trips")
    trips = choice(all_of(steady), minimum(*found_counts), ZERO)
    for slot, step in found.steps.items():
        tested = carried.symbol(slot, "during").symbols <= going.symbols
        # The last test may look at the value for the next trip.
        if tested and carried.wraps(slot, site.store.simplify(carried.start[slot] + step * (trips + 1))):
            return trip_symbol(site, "trips")
    return trips


def _first_failure(site: Site, test: Cond, trip: Expr) -> Expr | None:
    """The first trip at which a comparison that is linear in the trip is false."""
    start = substitute(test.expr, moment_of([(trip, ZERO)]))
    fall = start - substitute(test.expr, moment_of([(trip, ONE)]))
    if test.expr is not start - fall * trip or is_local(start, site.place) or is_local(fall, site.place):
        return None
    if test.kind == ">=" and site.store.decide(fall >= 1):
        return maximum(0, start // fall + 1)
    if test.kind == "!=" and fall.value in (1, -1) and site.store.decide(start * fall >= 0):
        return start * fall
    return None
