"""Gathers what a refinement at given sizes may rely on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dimwise.algebra import Cond, Store, Tier
from dimwise.api.entry import analyse, explaining
from dimwise.api.program import Program
from dimwise.engine import walk
from dimwise.engine.inputs import Promises
from dimwise.engine.records import Frame, Mode, Origin
from dimwise.engine.run import Solution, room_to_work, solve
from dimwise.engine.signature import Signature, input_name
from dimwise.engine.state import State
from dimwise.errors import ShapeError
from dimwise.hosts import Document
from dimwise.rewrite.refine import Evidence, refine
from dimwise.rules.facts import Kind


def refined(document: Document, entries: Sequence[tuple[Signature, Promises]]) -> Program:
    with room_to_work():
        found = [gather(document, base, promises) for base, promises in entries]
        module = refine(document.module, [evidence for evidence, _ in found])
        notes = []
        for _, full in found:
            if full is not None:
                from dimwise.present.summary import stayed_dynamic

                notes += stayed_dynamic(document, full)
    return Program(document.derive(module), notes)


def gather(document: Document, base: Signature, promises: Promises) -> tuple[Evidence, Signature | None]:
    """Also returns the full analysis at these sizes, if anything stays dynamic. `promises` extends the base's own."""
    problem = base.solution.problem
    with promised(document, base, promises):
        settled = _settled_inputs(base.state, promises)
    with explaining(document, problem, promises):
        forward = solve(problem, settled, Mode.FORWARD)
        if forward.state.overflows:
            with promised(document, base, promises):
                _compare(document, base, forward)
        if _is_static(forward.frame):
            return Evidence(forward, None), None
        full = base if promises == base.solution.promises else analyse(document, problem, promises)
        # With ranks given, the full analysis can settle sizes that the base could not.
        more = _settled_inputs(full.state, promises)
        if more != settled:
            forward = solve(problem, more, Mode.FORWARD)
    return Evidence(forward, full.solution), full


@contextmanager
def promised(document: Document, base: Signature, promises: Promises) -> Iterator[None]:
    """For a while, the base's store also holds the further promises."""
    state = base.state
    with explaining(document, base.solution.problem, promises), state.scope():
        for unranked, argument in state.inputs.unranked.items():
            if argument in promises.ranks:
                state.give_rank(unranked, promises.ranks[argument], argument)
        for condition, text in promises.facts[len(base.solution.promises.facts) :]:
            state.assume(condition, Origin(Kind.GIVEN, text))
        yield


def _settled_inputs(state: State, promises: Promises) -> Promises:
    """The constant sizes of the arguments, which their new types will enforce, and the integers that the user gave."""
    inputs, facts = state.inputs, list[tuple[Cond, str]]()
    ranks = {
        argument: state.ranks[unranked] for unranked, argument in inputs.unranked.items() if unranked in state.ranks
    }
    for argument, rank in ranks.items():
        inputs.dims(argument, rank)
    # No type will enforce an integer's value, so it counts only if the promises settle it by themselves.
    given = Store()
    for condition, _ in promises.facts if any(s.tier == Tier.SCALAR for s in inputs.symbols.values()) else ():
        given.assume(condition)
    for (argument, axis), symbol in inputs.symbols.items():
        exists = axis is None or inputs.types[argument].shape is not None or axis < ranks.get(argument, 0)
        value = (given if axis is None else state.store).simplify(symbol.expr).value
        if exists and value is not None:
            facts.append((symbol.expr == value, f"{input_name(symbol)} is {value}"))
    return Promises(ranks, tuple(facts))


def _is_static(root: Frame) -> bool:
    return all(size is not None and size.value is not None for value in walk.distinct(root) for size in value.sizes())


def _compare(document: Document, base: Signature, forward: Solution) -> None:
    """An integer wrapped at these sizes. That is an error if it changes a shape from what the formulas say."""
    for symbolic, concrete in walk.side_by_side(base.solution.frame, forward.frame):
        for name in symbolic.values.keys() & concrete.values.keys():
            expected, found = base.state.normal(symbolic.values[name]), concrete.values[name]
            pairs = zip(expected.static_shape or (), found.static_shape or (), strict=False)
            if any(None not in pair and pair[0] != pair[1] for pair in pairs):
                from dimwise.present.conflicts import overflow

                raise ShapeError(overflow(document, forward.state))
