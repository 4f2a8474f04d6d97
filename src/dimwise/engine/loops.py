"""Loops, by induction: a size is taken to stay as it came in until a trip shows otherwise."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf

from dimwise.algebra import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Cond,
    Expr,
    Fact,
    Symbol,
    all_of,
    choice,
    maximum,
    minimum,
    substitute,
    substitute_cond,
)
from dimwise.engine import scopes, worklist
from dimwise.engine.records import Mode, Origin, Runs
from dimwise.engine.site import Site
from dimwise.engine.state import is_local
from dimwise.ir.graph import Region
from dimwise.ir.types import Type
from dimwise.rules.facts import Kind
from dimwise.rules.integers import is_data
from dimwise.rules.known import Known, known, names_its_elements, value_range

# A slot is one thing that may change from trip to trip: (path of the value, what, position).
Slot = tuple[tuple[int, ...], str, int]
_RANK, _SIZE, _ELEMENT, _CONTENTS = "rank", "size", "element", "contents"
_LARGEST_STEP = 1 << 20  # a larger one is more likely a hash than a size


class Carried:
    """The values that a loop carries, and which of their slots are known to vary."""

    def __init__(self, site: Site, initial: Sequence[Known], types: Sequence[Type], varying: set[object]) -> None:
        self.site, self.initial, self.types, self.varying = site, initial, types, varying
        self.start = dict(_slots(initial))

    def expect_elements_to_vary(self, but: Callable[[int], bool]) -> None:
        """Counters nearly always vary, and saying so up front saves a pass for each level of nesting."""
        self.varying.update(slot for slot in self.start if slot[1] == _ELEMENT and not but(slot[0][0]))

    def symbol(self, slot: Slot, when: str) -> Expr:
        why = f"it changes from trip to trip of {self.site.op.name}"
        return self.site.fresh((when, slot), why, 0 if slot[1] == _SIZE else -inf)

    def at(self, when: str, formula: Callable[[Slot], Expr | None] = lambda slot: None) -> list[Known]:
        """The values with each varying slot replaced by its formula, or by a symbol for that moment."""
        return [
            self._at(when, formula, (i,), *pair) for i, pair in enumerate(zip(self.initial, self.types, strict=True))
        ]

    def _at(
        self, when: str, formula: Callable[[Slot], Expr | None], path: tuple[int, ...], value: Known, declared: Type
    ) -> Known:
        def leaves(what: str, row: tuple[Expr, ...]) -> Iterator[Expr]:
            for i, start in enumerate(row):
                slot = (path, what, i)
                found = formula(slot) if slot in self.varying else start
                if found is not None and what == _ELEMENT and slot in self.varying:
                    found = _as_held(found, declared)
                yield self.symbol(slot, when) if found is None else found

        if (path, _RANK, 0) in self.varying:
            return known(None, unranked=self.site.fresh_rank((when, path), "its rank changes from trip to trip"))
        parts = [
            self._at(when, formula, (*path, i), *pair)
            for i, pair in enumerate(zip(value.parts, declared.parts, strict=False))
        ]
        dims = None if value.dims is None else list(leaves(_SIZE, value.dims))
        changing = any((path, _ELEMENT, i) in self.varying for i in range(len(value.contents or ())))
        untracked = changing and (declared.width < 32 or not names_its_elements(declared, value.static_shape))
        if value.contents is None or value.denominators or untracked or (path, _CONTENTS, 0) in self.varying:
            return known(dims, unranked=value.unranked, parts=parts)
        return known(dims, leaves(_ELEMENT, value.contents))

    def survive(self, yielded: Sequence[Known]) -> bool:
        """Whether all that was taken to stay the same did so. What did not is marked as varying."""
        count = len(self.varying)
        for i, (start, end) in enumerate(zip(self.initial, yielded, strict=False)):
            self._compare((i,), start, end)
        return len(self.varying) == count

    def _compare(self, path: tuple[int, ...], start: Known, end: Known) -> None:
        start = self.site.state.normal(start) if start.dims is not None else start
        if start.dims is None:
            if self.site.state.normal(start) is not self.site.state.normal(end):
                self.varying.add((path, _RANK, 0))
        elif end.dims is None or len(start.dims) != len(end.dims):
            self.varying.add((path, _RANK, 0))
        if start.contents is not None and (end.contents is None or len(start.contents) != len(end.contents)):
            self.varying.add((path, _CONTENTS, 0))
        for what, before, after in ((_SIZE, start.dims, end.dims), (_ELEMENT, start.contents, end.contents)):
            for i, (a, b) in enumerate(zip(before or (), after or (), strict=False)):
                if (path, what, i) not in self.varying and self.site.store.decide(a == b) is not True:
                    self.varying.add((path, what, i))
        for i, (first, last) in enumerate(zip(start.parts, end.parts, strict=False)):
            self._compare((*path, i), first, last)


def _as_held(total: Expr, declared: Type) -> Expr | None:
    """What an integer holds after the trips have added up to `total`. None if it may well have wrapped around."""
    low, high = value_range(declared)
    if total.value is not None:
        return (total - low) % (high - low + 1) + low if declared.width else total
    return None if is_data(total, declared) or any(abs(c) > _LARGEST_STEP for _, c in total.terms) else total


def _slots(values: Sequence[Known], prefix: tuple[int, ...] = ()) -> Iterator[tuple[Slot, Expr]]:
    for index, value in enumerate(values):
        path = (*prefix, index)
        for what, row in ((_SIZE, value.dims), (_ELEMENT, None if value.denominators else value.contents)):
            yield from (((path, what, i), leaf) for i, leaf in enumerate(row or ()))
        yield from _slots(value.parts, path)


@dataclass
class _Recurrences:
    """For varying slots: what each trip adds, or the value that each trip sets."""

    steps: dict[Slot, Expr] = field(default_factory=dict)
    resets: dict[Slot, Expr] = field(default_factory=dict)

    def after(self, carried: Carried, trips: Expr) -> Callable[[Slot], Expr | None]:
        def formula(slot: Slot) -> Expr | None:
            if slot in self.steps:
                return carried.start[slot] + self.steps[slot] * trips
            return choice(trips == 0, carried.start[slot], self.resets[slot]) if slot in self.resets else None

        return formula


def _recurrences(carried: Carried, current: Sequence[Known], yielded: Sequence[Known], trip: Expr) -> _Recurrences:
    site, found = carried.site, _Recurrences()
    before = dict(_slots(current))
    for slot, end in _slots(yielded):
        if slot in carried.varying and slot in before:
            step, end = site.store.simplify(end - before[slot]), site.store.simplify(end)
            if not is_local(step, site.place):
                found.steps[slot] = step
            elif not is_local(end, site.place):
                found.resets[slot] = end
    if site.state.mode is Mode.FULL:
        origin = Origin(Kind.GIVEN, "each trip changes it by the same amount", site.op, site.frame)
        for slot, step in found.steps.items():
            if slot[1] == _SIZE:
                site.state.assume(before[slot] == carried.start[slot] + step * trip, origin)
    return found


def _carry(site: Site, initial: Sequence[Known], types: Sequence[Type], unchanged: Callable[[int], bool]) -> Carried:
    conformed = [site.conform(value, types[i], ("initial", i), "it enters a loop") for i, value in enumerate(initial)]
    carried = Carried(site, conformed, types, site.state.varying.setdefault(site.place, set()))
    carried.expect_elements_to_vary(but=unchanged)
    return carried


def _passed_on(region: Region, skipped_arguments: int, skipped_yields: int, i: int) -> bool:
    arguments, yields = region[0].arguments[skipped_arguments:], region[-1].ops[-1].operands[skipped_yields:]
    return i < min(len(arguments), len(yields)) and arguments[i] == yields[i]


def _trip_symbol(site: Site, slot: object) -> Expr:
    return site.fresh(slot, f"it counts the trips of {site.op.name}")


def export_trips(site: Site, runs: Cond, facts: Sequence[Fact], moments: Sequence[dict[Symbol, Expr]]) -> None:
    """Facts that hold on every trip hold at these moments, where they can be said without the loop's symbols."""
    for condition, origin in facts:
        if origin.kind is not Kind.GIVEN:
            instances = {substitute_cond(condition, moment): None for moment in moments}
            scopes.export(site, runs, [Fact(c, origin) for c in instances if not is_local(c, site.place)])


def _moment(pairs: Sequence[tuple[Expr, Expr | None]]) -> dict[Symbol, Expr]:
    return {s.atom: value for s, value in pairs if isinstance(s.atom, Symbol) and value is not None}


def _at_trip(carried: Carried, found: _Recurrences, trip: Expr, number: Expr) -> dict[Symbol, Expr]:
    formula = carried.start.get if number.value == 0 else found.after(carried, number)
    slots = [slot for slot in carried.start if slot in carried.varying]
    return _moment([(trip, number), *((carried.symbol(slot, "during"), formula(slot)) for slot in slots)])


def _finish(carried: Carried, found: _Recurrences, trips: Expr) -> list[Known]:
    solved = found.steps.keys() | found.resets.keys()
    carried.site.state.stuck += any(
        slot in carried.varying and slot not in solved for slot in carried.start if slot[1] == _SIZE
    )
    return carried.at("after", found.after(carried, trips))


def counted_loop(
    site: Site, region: Region, initial: Sequence[Known], trips: Expr, leading: Callable[[Expr], list[Known]]
) -> list[Known]:
    trips = site.store.simplify(trips)
    if site.store.decide(trips <= 0):
        site.frame.runs[region[0]] = Runs(FALSE)
        scopes.forget(site.frame, region)
        return list(initial)
    skipped = len(region[0].types) - len(initial)
    carried = _carry(site, initial, region[0].types[skipped:], lambda i: _passed_on(region, skipped, 0, i))
    trip, found, stable = _trip_symbol(site, "trip"), _Recurrences(), False
    while not stable:
        stable = True
        with scopes.guarded(site, site.frame, region) as visit:
            scopes.enter(site, trip < trips)
            current = carried.at("during")
            yielded = worklist.run_region(site, site.frame, region, [*leading(trip), *current], settle=True)
            stable = carried.survive(yielded)
            if stable:
                found = _recurrences(carried, current, yielded, trip)
    site.frame.runs[region[0]] = Runs(TRUE, (trip,), (trips,))
    moments = [_at_trip(carried, found, trip, number) for number in (ZERO, trips - 1)]
    export_trips(site, trips >= 1, visit.facts, moments)
    return _finish(carried, found, trips) if visit.completes else list(initial)


def while_loop(site: Site, test: Region, body: Region, initial: Sequence[Known], forwards: bool) -> list[Known]:
    def unchanged(i: int) -> bool:
        return _passed_on(body, 0, 0, i) and (not forwards or _passed_on(test, 0, 1, i))

    frame = site.frame
    carried = _carry(site, initial, test[0].types, unchanged)
    trip, found, stable = _trip_symbol(site, "trip"), _Recurrences(), False
    going: Cond = TRUE
    passed: list[Known] = []
    while not stable:
        stable, inner = True, scopes.Visit()
        with scopes.guarded(site, frame, test) as outer:
            current = carried.at("during")
            verdict, *passed = worklist.run_region(site, frame, test, current, settle=True)
            passed = passed if forwards else [frame.values[name] for name in test[0].arguments]
            going = (verdict.contents or (site.fresh("going", "it is run-time data", 0, 1),))[0] != 0
            with scopes.guarded(site, frame, body) as inner:
                scopes.enter(site, going)
                yielded = worklist.run_region(site, frame, body, passed, settle=True)
                stable = carried.survive(yielded)
                if stable:
                    found = _recurrences(carried, current, yielded, trip)
    first = _at_trip(carried, found, trip, ZERO)
    export_trips(site, TRUE, outer.facts, [first])
    if not outer.completes:
        scopes.forget(frame, body)
        return []
    starts = substitute_cond(going, first)
    if not is_local(starts, site.place):
        export_trips(site, starts, inner.facts, [first])
    trips = _count_trips(site, carried, found, going, trip) if inner.completes else ZERO
    frame.runs.update({test[0]: Runs(TRUE, (trip,), (trips + 1,)), body[0]: Runs(TRUE, (trip,), (trips,))})
    final = _finish(carried, found, trips) if inner.completes else list(carried.initial)
    return _leave(carried, current, final, passed)


def _count_trips(site: Site, carried: Carried, found: _Recurrences, going: Cond, trip: Expr) -> Expr:
    """Known where the loop goes on while something that falls by a fixed amount stays non-negative."""
    by_trip = substitute_cond(going, _at_trip(carried, _Recurrences(found.steps), trip, trip))
    if by_trip is FALSE:
        return ZERO
    tests = by_trip.parts if by_trip.kind == "and" else (by_trip,)
    steady = [test for test in tests if not is_local(test, site.place)]
    counts = [_first_failure(site, test, trip) for test in tests if is_local(test, site.place)]
    found_counts = [count for count in counts if count is not None]
    if not counts or len(found_counts) < len(counts):
        return _trip_symbol(site, "trips")
    return choice(all_of(steady), minimum(*found_counts), ZERO)


def _first_failure(site: Site, test: Cond, trip: Expr) -> Expr | None:
    """The first trip at which a comparison that is linear in the trip is false."""
    start = substitute(test.expr, _moment([(trip, ZERO)]))
    fall = start - substitute(test.expr, _moment([(trip, ONE)]))
    if test.expr is not start - fall * trip or is_local(start, site.place) or is_local(fall, site.place):
        return None
    if test.kind == ">=" and site.store.decide(fall >= 1):
        return maximum(0, start // fall + 1)
    if test.kind == "!=" and fall.value in (1, -1) and site.store.decide(start * fall >= 0):
        return start * fall
    return None


def _leave(carried: Carried, current: Sequence[Known], final: Sequence[Known], passed: Sequence[Known]) -> list[Known]:
    """What the test passes on when it runs for the last time."""
    site, ends = carried.site, dict(_slots(final))
    moment = _moment([(leaf, ends.get(slot)) for slot, leaf in _slots(current) if slot in carried.varying])
    ranks = {was.unranked: now for was, now in zip(current, final, strict=True) if was.unranked is not None}

    def last(formula: Expr) -> Expr:
        # The test's own symbols describe any trip. Later facts about the results must not reach them.
        own = [s for s in formula.symbols if s not in moment and is_local(s.expr, site.place)]
        why = f"it is what the last trip of {site.op.name} left"
        return substitute(formula, moment | {s: site.fresh(("last", s), why, s.low, s.high) for s in own})

    def leave(value: Known, path: tuple[int, ...]) -> Known:
        if value.parts:
            return known(parts=[leave(part, (*path, i)) for i, part in enumerate(value.parts)])
        if value.unranked is None:
            return value.map(last)
        return ranks.get(value.unranked) or known(None, unranked=site.fresh_rank(("last", path), "it leaves a loop"))

    return [leave(value, (i,)) for i, value in enumerate(passed)]
