"""Gathers what a refinement at given sizes may rely on."""

from __future__ import annotations

from collections.abc import Iterator

from dimwise.algebra import Cond, Expr, Tier
from dimwise.api.entry import analyse, explaining
from dimwise.engine import walk
from dimwise.engine.inputs import Promises
from dimwise.engine.records import Frame, Mode, Origin
from dimwise.engine.run import Solution, solve
from dimwise.engine.signature import Signature, input_name
from dimwise.engine.state import State
from dimwise.errors import ShapeError
from dimwise.hosts import Document
from dimwise.rewrite.refine import Evidence
from dimwise.rules.facts import Kind
from dimwise.rules.known import Known


def gather(document: Document, base: Signature, promises: Promises) -> tuple[Evidence, Signature | None]:
    """Also returns the full analysis at these sizes, if anything stays dynamic. `promises` extends the base's own."""
    problem, state = base.solution.problem, base.state
    with explaining(document, problem, promises):
        with state.scope():
            _promise(base, promises)
            settled = _settled_inputs(state, promises)
        forward = solve(problem, settled, Mode.FORWARD)
        if forward.state.overflows:
            with state.scope():
                _promise(base, promises)
                _compare(document, base, forward)
        if _is_static(forward.frame):
            return Evidence(forward, None), None
        full = base if promises == base.solution.promises else analyse(document, problem, promises)
        # With ranks given, the full analysis can settle sizes that the base could not.
        more = _settled_inputs(full.state, promises)
        if more != settled:
            forward = solve(problem, more, Mode.FORWARD)
    return Evidence(forward, full.solution), full


def _promise(base: Signature, promises: Promises) -> None:
    state = base.state
    for unranked, argument in state.inputs.unranked.items():
        if argument in promises.ranks:
            state.give_rank(unranked, promises.ranks[argument], argument)
    for condition, text in promises.facts[len(base.solution.promises.facts) :]:
        state.assume(condition, Origin(Kind.GIVEN, text))


def _settled_inputs(state: State, promises: Promises) -> Promises:
    """The constant sizes of the arguments, which their new types will enforce, and the integers that the user gave."""
    inputs, facts = state.inputs, list[tuple[Cond, str]]()
    ranks = {
        argument: state.ranks[unranked] for unranked, argument in inputs.unranked.items() if unranked in state.ranks
    }
    for argument, rank in ranks.items():
        inputs.dims(argument, rank)
    promised = {symbol for condition, _ in promises.facts for symbol in condition.symbols}
    for (argument, axis), symbol in inputs.symbols.items():
        exists = axis is None or inputs.types[argument].shape is not None or axis < ranks.get(argument, 0)
        value = state.store.simplify(symbol.expr).value
        if exists and value is not None and (symbol.tier != Tier.SCALAR or symbol in promised):
            facts.append((symbol.expr == value, f"{input_name(symbol)} is {value}"))
    return Promises(ranks, tuple(facts))


def _is_static(root: Frame) -> bool:
    pending, seen, values = [root], {root}, set[Known]()
    while pending:
        frame = pending.pop()
        values.update(frame.values.values())
        pending += set(frame.callees.values()) - seen
        seen.update(frame.callees.values())
    return all(size is not None and size.value is not None for value in values for size in _sizes(value))


def _sizes(value: Known) -> Iterator[Expr | None]:
    yield from [None] if value.dims is None else value.dims
    for part in value.parts:
        yield from _sizes(part)


def _compare(document: Document, base: Signature, forward: Solution) -> None:
    """An integer wrapped at these sizes. That is an error if it changes a shape from what the formulas say."""
    pending, seen = [(base.solution.frame, forward.frame)], set[tuple[Frame, Frame]]()
    while pending:
        symbolic, concrete = pending.pop()
        for _, name, _, value in walk.results(concrete):
            expected = base.state.normal(symbolic.values[name]).static_shape if name in symbolic.values else None
            pairs = zip(expected or (), value.static_shape or (), strict=False)
            if any(None not in pair and pair[0] != pair[1] for pair in pairs):
                from dimwise.present.conflicts import overflow

                raise ShapeError(overflow(document, forward.state))
        callees = {(symbolic.callees[op], frame) for op, frame in concrete.callees.items() if op in symbolic.callees}
        pending += callees - seen
        seen |= callees
