"""Loops, by induction: a size is taken to stay as it came in until a trip shows otherwise."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.algebra import (
    FALSE,
    TRUE,
    ZERO,
    Cond,
    Expr,
    Fact,
    Symbol,
    Tier,
    choice,
    substitute,
    substitute_cond,
)
from dimwise.engine import scopes, unrolling, worklist
from dimwise.engine.carried import SIZE, Carried, Slot, slots
from dimwise.engine.records import Runs
from dimwise.engine.recurrences import Recurrences, at_trip, count_trips, moment_of, recurrences, trip_symbol
from dimwise.engine.site import Site
from dimwise.engine.state import is_local
from dimwise.ir.graph import Region
from dimwise.ir.types import Type
from dimwise.rules.facts import Kind
from dimwise.rules.known import Known, known


def _carry(site: Site, initial: Sequence[Known], types: Sequence[Type], unchanged: Callable[[int], bool]) -> Carried:
    conformed = [site.conform(value, types[i], ("initial", i), "it enters a loop") for i, value in enumerate(initial)]
    carried = Carried(site, conformed, types, site.state.varying.setdefault(site.place, set()))
    carried.expect_elements_to_vary(but=unchanged)
    return carried


def _passed_on(region: Region, skipped_arguments: int, skipped_yields: int, i: int) -> bool:
    arguments, yields = region[0].arguments[skipped_arguments:], region[-1].ops[-1].operands[skipped_yields:]
    return i < min(len(arguments), len(yields)) and arguments[i] == yields[i]


def export_trips(site: Site, runs: Cond, facts: Sequence[Fact], moments: Sequence[dict[Symbol, Expr]]) -> None:
    """Facts that hold on every trip hold at these moments, where they can be said without the loop's symbols."""
    runs = site.store.simplify_cond(runs)
    for condition, origin in facts:
        if origin.kind is not Kind.GIVEN:
            instances = {substitute_cond(condition, moment): None for moment in moments}
            scopes.export(site, runs, [Fact(c, origin) for c in instances if not is_local(c, site.place)])


def _finish(carried: Carried, found: Recurrences, trips: Expr) -> list[Known]:
    carried.site.state.stuck += found.unsolved_sizes(carried)
    after = found.after(carried, trips)

    def formula(slot: Slot) -> Expr | None:
        size = after(slot)
        if size is not None and slot[1] == SIZE and any(symbol.tier > Tier.DIMENSION for symbol in trips.symbols):
            return choice(found.steady(carried, slot), carried.start[slot], size)
        return size

    return [scopes.outside(carried.site, value) for value in carried.at("after", formula)]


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
    trip, found, stable = trip_symbol(site, "trip"), Recurrences(), False
    while not stable:
        stable = True
        with scopes.guarded(site, site.frame, region) as visit:
            scopes.enter(site, trip < trips)
            current = carried.at("during")
            yielded = worklist.run_region(site, site.frame, region, [*leading(trip), *current], settle=True)
            stable = carried.survive(yielded)
            if stable:
                found = recurrences(carried, current, yielded, trip)
    site.frame.runs[region[0]] = Runs(TRUE, (trip,), (trips,))
    moments = [at_trip(carried, found, trip, number) for number in (ZERO, trips - 1)]
    export_trips(site, trips >= 1, visit.facts, moments)
    if not visit.completes:
        return list(initial)
    if found.worth_unrolling(carried) and (final := unrolling.counted_loop(site, region, initial, trips, leading)):
        return final
    return _finish(carried, found, trips)


def while_loop(site: Site, test: Region, body: Region, initial: Sequence[Known], forwards: bool) -> list[Known]:
    def unchanged(i: int) -> bool:
        return _passed_on(body, 0, 0, i) and (not forwards or _passed_on(test, 0, 1, i))

    frame = site.frame
    carried = _carry(site, initial, test[0].types, unchanged)
    trip, found, stable = trip_symbol(site, "trip"), Recurrences(), False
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
                    found = recurrences(carried, current, yielded, trip)
    first = at_trip(carried, found, trip, ZERO)
    export_trips(site, TRUE, outer.facts, [first])
    if not outer.completes:
        scopes.forget(frame, body)
        return []
    starts = substitute_cond(going, first)
    never = site.store.decide(starts) is False
    trips = count_trips(site, carried, found, going, trip) if inner.completes else ZERO
    if not is_local(starts, site.place):
        last = [] if is_local(trips, site.place) or trips is ZERO else [at_trip(carried, found, trip, trips - 1)]
        export_trips(site, starts, inner.facts, [first, *last])
    frame.runs[test[0]] = Runs(TRUE, (trip,), (trips + 1,))
    frame.runs[body[0]] = Runs(FALSE) if never else Runs(TRUE, (trip,), (trips,))
    changes = any(slot in carried.varying for slot in carried.start if slot[1] == SIZE)
    worth = found.worth_unrolling(carried) or (changes and is_local(trips, site.place))
    if worth and (left := unrolling.while_loop(site, test, body, carried.initial, forwards)):
        return left
    final = _finish(carried, found, trips) if inner.completes else list(carried.initial)
    return _leave(carried, current, final, passed)


def _leave(carried: Carried, current: Sequence[Known], final: Sequence[Known], passed: Sequence[Known]) -> list[Known]:
    """What the test passes on when it runs for the last time."""
    site, ends = carried.site, dict(slots(final))
    moment = moment_of([(leaf, ends.get(slot)) for slot, leaf in slots(current) if slot in carried.varying])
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
