"""Formulas for what a loop changes, and for how many iterations it makes."""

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
    SymbolKind,
    all_of,
    choice,
    maximum,
    minimum,
    substitute,
)
from dimwise.engine.context import OpContext, Values
from dimwise.engine.control.iter_args import ELEMENT, SIZE, Formula, IterArgs, Slot, slots
from dimwise.engine.control.periodic import Period, periods
from dimwise.results.records import Mode
from dimwise.results.symbols import is_local
from dimwise.rules.facts import Kind
from dimwise.rules.integers import depends_on_data


@dataclass
class Recurrences:
    """For varying slots: what each iteration adds, or the values that come in turn.

    `by_trip_count` has other sizes, each as a function of the number of iterations made.
    `computed` says that an integer with none of these still depends only on the iteration and the carried values.
    """

    steps: dict[Slot, Expr] = field(default_factory=dict)
    cycles: dict[Slot, Period] = field(default_factory=dict)
    by_trip_count: dict[Slot, Callable[[Expr], Expr]] = field(default_factory=dict)
    computed: bool = False

    def unsolved_sizes(self, iter_args: IterArgs) -> bool:
        solved = self.steps.keys() | self.cycles.keys() | self.by_trip_count.keys()
        return any(slot in iter_args.varying and slot not in solved for slot in iter_args.start if slot[1] == SIZE)

    def worth_unrolling(self, iter_args: IterArgs) -> bool:
        return self.computed or self.unsolved_sizes(iter_args)

    def steady(self, iter_args: IterArgs, slot: Slot) -> Cond:
        """When a size stays the same, however many iterations there are. FALSE where it plainly grows or shrinks."""
        if slot in self.steps:
            signs = {coefficient > 0 for _, coefficient in self.steps[slot].terms}
            return self.steps[slot] == 0 if len(signs) > 1 else FALSE
        if slot in self.cycles:
            return all_of(value == iter_args.start[slot] for value in self.cycles[slot].values)
        return FALSE

    def after(self, iter_args: IterArgs, trip_count: Expr) -> Formula:
        def formula(slot: Slot) -> Expr | None:
            if slot in self.steps:
                return iter_args.start[slot] + self.steps[slot] * trip_count
            if slot in self.cycles:
                return self.cycles[slot].after(trip_count)
            return self.by_trip_count[slot](trip_count) if slot in self.by_trip_count else None

        return formula


def recurrences(iter_args: IterArgs, current: Values, yielded: Values) -> Recurrences:
    context, iteration, found = iter_args.context, iter_args.iteration, Recurrences()
    before = dict(slots(current))
    symbols = {slot: leaf.atom for slot, leaf in before.items() if slot in iter_args.varying}
    sizes = {slot: symbol for slot, symbol in symbols.items() if slot[1] == SIZE and isinstance(symbol, Symbol)}
    followed = {iteration.atom, *(s for slot, s in symbols.items() if not depends_on_data(iter_args.start[slot]))}
    updates: dict[Symbol, Expr] = {}
    for slot, end in slots(yielded):
        if slot in iter_args.varying and slot in before:
            step, end = context.store.simplify(end - before[slot]), context.store.simplify(end)
            if not is_local(step, context.place):
                found.steps[slot] = step
            elif not is_local(end, context.place):
                found.cycles[slot] = Period([iter_args.start[slot], end], again=1)  # Each iteration sets it anew.
            elif slot[1] == ELEMENT:
                found.computed |= all(s in followed or s.kind != SymbolKind.DATA for s in end.symbols)
            if slot in sizes and slot not in found.steps:
                updates[sizes[slot]] = end
    starts = {symbol: iter_args.start[slot] for slot, symbol in sizes.items()}
    cycles = periods(starts, updates, lambda symbol: is_local(symbol.expr, context.place))
    found.cycles = {slot: cycles[s] for slot, s in sizes.items() if s in cycles} | found.cycles
    stepped = [(before[slot], iter_args.start[slot] + step * iteration) for slot, step in found.steps.items()]
    stepping = moment_of(stepped)
    for slot, symbol in sizes.items():
        if symbol in updates and slot not in found.cycles:
            end = substitute(updates[symbol], stepping)
            if formula := _by_trip_count(context, iter_args.start[slot], end - symbol.expr, end, iteration):
                found.by_trip_count[slot] = formula
    if context.knowledge.mode is Mode.FULL:
        origin = context.origin(Kind.GIVEN, "each iteration changes it by the same amount")
        for slot, step in found.steps.items():
            if slot[1] == SIZE:
                context.knowledge.assume(before[slot] == iter_args.start[slot] + step * iteration, origin)
    return found


def _by_trip_count(
    context: OpContext, start: Expr, step: Expr, end: Expr, iteration: Expr
) -> Callable[[Expr], Expr] | None:
    """For a size that each iteration sets from its own number, or adds to by an amount that is linear in that."""

    def on(formula: Expr, number: Expr) -> Expr:
        return substitute(formula, moment_of([(iteration, number)]))

    if not any(is_local(symbol.expr, context.place) for symbol in end.symbols - iteration.symbols):
        return lambda trip_count: choice(trip_count == 0, start, on(end, trip_count - 1))
    first, rise = on(step, ZERO), on(step, ONE) - on(step, ZERO)
    if step is first + rise * iteration and not is_local(first, context.place) and not is_local(rise, context.place):
        return lambda trip_count: start + first * trip_count + rise * (trip_count * (trip_count - 1) // 2)
    return None


def moment_of(pairs: Sequence[tuple[Expr, Expr | None]]) -> dict[Symbol, Expr]:
    return {s.atom: value for s, value in pairs if isinstance(s.atom, Symbol) and value is not None}


def at_iteration(iter_args: IterArgs, found: Recurrences, number: Expr) -> dict[Symbol, Expr]:
    formula = iter_args.start.get if number.value == 0 else found.after(iter_args, number)
    slots = [slot for slot in iter_args.start if slot in iter_args.varying]
    carried = [(iter_args.symbol(slot, "during"), formula(slot)) for slot in slots]
    return moment_of([(iter_args.iteration, number), *carried])


def count_iterations(iter_args: IterArgs, found: Recurrences, going: Cond) -> Expr:
    """Known where the loop goes on while something that falls by a fixed amount stays non-negative."""
    context, iteration = iter_args.context, iter_args.iteration
    by_iteration = substitute(going, at_iteration(iter_args, Recurrences(found.steps), iteration))
    if substitute(by_iteration, moment_of([(iteration, ZERO)])) is FALSE:
        return ZERO
    trip_count = _first_failure(iter_args, by_iteration)
    if trip_count is None:
        trip_count = _first_failure(iter_args, context.store.simplify_cond(by_iteration))
    if trip_count is None:
        return iter_args.counter("iterations")
    for slot, step in found.steps.items():
        tested = iter_args.symbol(slot, "during").symbols <= going.symbols
        # The last test may look at the value for the next iteration.
        if tested and iter_args.wraps(slot, context.store.simplify(iter_args.start[slot] + step * (trip_count + 1))):
            return iter_args.counter("iterations")
    return trip_count


def _first_failure(iter_args: IterArgs, test: Cond) -> Expr | None:
    """The first iteration at which a test is false, if its comparisons are linear in the iteration."""
    context, iteration = iter_args.context, iter_args.iteration
    if test.parts:
        steady = [part for part in test.parts if not is_local(part, context.place)]
        counts = [_first_failure(iter_args, part) for part in test.parts if is_local(part, context.place)]
        known = [count for count in counts if count is not None]
        if test.kind == "and":
            return choice(all_of(steady), minimum(*known), ZERO) if 0 < len(known) == len(counts) else None
        # The loop goes on for as long as any one alternative holds, and ends then unless another has taken over.
        # An unsigned `i > n` is such a test: it also holds once `i` is negative.
        for count in known[:1]:
            ends = ~substitute(test, moment_of([(iteration, count)]))
            if not is_local(ends, context.place):
                return count if context.store.proves(ends) else choice(ends, count, iter_args.counter("iterations"))
        return None
    start = substitute(test.expr, moment_of([(iteration, ZERO)]))
    fall = start - substitute(test.expr, moment_of([(iteration, ONE)]))
    if test.expr is not start - fall * iteration or is_local(start, context.place) or is_local(fall, context.place):
        return None
    if test.kind == ">=" and context.store.decide(fall >= 1):
        return maximum(0, start // fall + 1)
    if test.kind == "!=" and fall.value in (1, -1) and context.store.decide(start * fall >= 0):
        return start * fall
    return None
