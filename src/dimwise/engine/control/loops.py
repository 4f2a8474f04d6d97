"""Loops, by induction: a size is taken to stay as it came in until an iteration shows otherwise."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.algebra import FALSE, TRUE, ZERO, Cond, Expr, Fact, Symbol, SymbolKind, choice, minimum, substitute
from dimwise.engine.context import OpContext, Values
from dimwise.engine.control import scopes, unrolling
from dimwise.engine.control.iter_args import SIZE, IterArgs, Slot, fixed_point, slots
from dimwise.engine.control.recurrences import Recurrences, at_iteration, count_iterations, moment_of, recurrences
from dimwise.engine.effects import Effect
from dimwise.ir.graph import Region
from dimwise.ir.types import Type
from dimwise.results.records import Runs
from dimwise.results.symbols import is_local
from dimwise.rules.facts import Kind
from dimwise.rules.values import AbstractValue, known


def _carry(context: OpContext, initial: Values, types: Sequence[Type], unchanged: Callable[[int], bool]) -> IterArgs:
    why = "it enters a loop"
    conformed = [context.conform(value, types[i], ("initial", i), why) for i, value in enumerate(initial)]
    iter_args = IterArgs(context, conformed, types, context.runner.progress.varying.setdefault(context.place, set()))
    iter_args.expect_elements_to_vary(but=unchanged)
    return iter_args


def _passed_on(region: Region, skipped_arguments: int, skipped_yields: int, i: int) -> bool:
    arguments, yields = region[0].arguments[skipped_arguments:], region[-1].ops[-1].operands[skipped_yields:]
    return i < min(len(arguments), len(yields)) and arguments[i] == yields[i]


def export_iterations(
    context: OpContext, runs: Cond, facts: Sequence[Fact], moments: Sequence[dict[Symbol, Expr]]
) -> None:
    """Facts that hold on every iteration hold at these moments, where they can be said without the loop's symbols."""
    runs = context.store.simplify_cond(runs)
    for condition, origin in facts:
        if origin.kind is not Kind.GIVEN:
            instances = {substitute(condition, moment): None for moment in moments}
            scopes.export(context, runs, [Fact(c, origin) for c in instances if not is_local(c, context.place)])


def _finish(iter_args: IterArgs, found: Recurrences, trip_count: Expr) -> list[AbstractValue]:
    iter_args.context.note(Effect.STUCK, found.unsolved_sizes(iter_args))
    after = found.after(iter_args, trip_count)
    counts_data = any(symbol.kind > SymbolKind.DIMENSION for symbol in trip_count.symbols)

    def formula(slot: Slot) -> Expr | None:
        size = after(slot)
        if size is not None and slot[1] == SIZE and counts_data:
            return choice(found.steady(iter_args, slot), iter_args.start[slot], size)
        return size

    return [scopes.outside(iter_args.context, value) for value in iter_args.at("after", formula)]


def _iterate(
    iter_args: IterArgs, body: Region, going: Cond, arguments: Callable[[], Values]
) -> tuple[scopes.Visit, Recurrences]:
    """Runs the body for any one iteration on which `going` holds."""
    context, current, found = iter_args.context, iter_args.at("during"), Recurrences()
    with scopes.guarded(context, body) as visit:
        scopes.enter(context, going)
        if iter_args.survive(yielded := context.run(body, arguments())):
            found = recurrences(iter_args, current, yielded)
    return visit, found


def counted_loop(
    context: OpContext, region: Region, initial: Values, trip_count: Expr, leading: Callable[[Expr], Values]
) -> list[AbstractValue]:
    trip_count = context.store.simplify(trip_count)
    if context.store.decide(trip_count <= 0):
        context.frame.runs[region[0]] = Runs(FALSE)
        scopes.forget(context.frame, region)
        return list(initial)
    skipped = len(region[0].types) - len(initial)
    unyielded = max(len(region[-1].ops[-1].operands) - len(initial), 0) if initial else 0
    iter_args = _carry(context, initial, region[0].types[skipped:], lambda i: _passed_on(region, skipped, unyielded, i))
    iteration = iter_args.iteration

    def arguments() -> list[AbstractValue]:
        return [*leading(iteration), *iter_args.at("during")]

    visit, found = fixed_point(
        [iter_args.varying], lambda: _iterate(iter_args, region, iteration < trip_count, arguments)
    )
    moments = [at_iteration(iter_args, found, number) for number in (ZERO, trip_count - 1)]
    context.frame.runs[region[0]] = Runs(TRUE, (iteration,), (trip_count,), moments)
    export_iterations(context, trip_count >= 1, visit.facts, moments)
    if not visit.completes:
        return list(initial)
    worth = found.worth_unrolling(iter_args)
    if worth and (final := unrolling.counted_loop(context, region, initial, trip_count, leading)):
        return final
    return _finish(iter_args, found, trip_count)


def while_loop(context: OpContext, test: Region, body: Region, initial: Values, forwards: bool) -> list[AbstractValue]:
    def unchanged(i: int) -> bool:
        return _passed_on(body, 0, 0, i) and (not forwards or _passed_on(test, 0, 1, i))

    frame = context.frame
    iter_args = _carry(context, initial, test[0].types, unchanged)
    iteration = iter_args.iteration

    def one_pass() -> tuple[scopes.Visit, Cond, list[AbstractValue], scopes.Visit, Recurrences]:
        with scopes.guarded(context, test) as outer:
            verdict, *passed = context.run(test, iter_args.at("during"))
            passed = passed if forwards else [frame.values[name] for name in test[0].arguments]
            going = (verdict.contents or (context.fresh("going", "it is run-time data", 0, 1),))[0] != 0
            return outer, going, passed, *_iterate(iter_args, body, going, passed.copy)
        return outer, TRUE, [], scopes.Visit(), Recurrences()  # The test met a conflict.

    outer, going, passed, inner, found = fixed_point([iter_args.varying], one_pass)
    first = at_iteration(iter_args, found, ZERO)
    export_iterations(context, TRUE, outer.facts, [first])
    if not outer.completes:
        scopes.forget(frame, body)
        return []
    starts = substitute(going, first)
    never = context.store.decide(starts) is False
    trip_count = count_iterations(iter_args, found, going) if inner.completes else ZERO
    if isinstance(trip_count.atom, Symbol) and is_local(trip_count, context.place) and going.kind == "and":
        # In `i < n and not done`, the first test alone gives a bound.
        counts = [count_iterations(iter_args, found, test) for test in going.parts]
        if bounds := [count for count in counts if not is_local(count, context.place)]:
            frame.most_iterations[trip_count.atom] = minimum(*bounds)
    moments = [first]
    if not is_local(starts, context.place):
        if not is_local(trip_count, context.place) and trip_count is not ZERO:
            moments.append(at_iteration(iter_args, found, trip_count - 1))
        export_iterations(context, starts, inner.facts, moments)
    frame.runs[test[0]] = Runs(TRUE, (iteration,), (trip_count + 1,))
    frame.runs[body[0]] = Runs(FALSE) if never else Runs(TRUE, (iteration,), (trip_count,), moments)
    changes = any(slot in iter_args.varying for slot in iter_args.start if slot[1] == SIZE)
    worth = found.worth_unrolling(iter_args) or (changes and is_local(trip_count, context.place))
    if worth and (left := unrolling.while_loop(context, test, body, iter_args.initial, forwards)):
        return left
    final = _finish(iter_args, found, trip_count) if inner.completes else list(iter_args.initial)
    return _leave(iter_args, iter_args.at("during"), final, passed)


def _leave(iter_args: IterArgs, current: Values, final: Values, passed: Values) -> list[AbstractValue]:
    """What the test passes on when it runs for the last time."""
    context, ends = iter_args.context, dict(slots(final))
    moment = moment_of([(leaf, ends.get(slot)) for slot, leaf in slots(current) if slot in iter_args.varying])
    ranks = {was.unranked: now for was, now in zip(current, final, strict=True) if was.unranked is not None}

    def last(formula: Expr) -> Expr:
        # The test's own symbols describe any iteration. Later facts about the results must not reach them.
        own = [s for s in formula.symbols if s not in moment and is_local(s.expr, context.place)]
        why = f"it is what the last iteration of {context.op.name} left"
        return substitute(formula, moment | {s: context.fresh(("last", s), why, s.low, s.high) for s in own})

    def leave(value: AbstractValue, path: tuple[int, ...]) -> AbstractValue:
        if value.parts:
            return known(parts=[leave(part, (*path, i)) for i, part in enumerate(value.parts)])
        if value.unranked is None:
            return value.map(last)
        return ranks.get(value.unranked) or known(None, unranked=context.fresh_rank(("last", path), "it leaves a loop"))

    return [leave(value, (i,)) for i, value in enumerate(passed)]
