"""Gathers what a refinement at given sizes may rely on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from dimwise.algebra import Cond, Store, SymbolKind
from dimwise.api.entry import analyse, explaining
from dimwise.api.recorded import still_needed, with_implied_ranks, with_record
from dimwise.api.shortcuts import forward_by_shortcuts
from dimwise.engine.run import solve
from dimwise.errors import ShapeError
from dimwise.hosts import Document
from dimwise.present.limits import beyond_limits
from dimwise.present.unrefined import stops
from dimwise.results import walk
from dimwise.results.inputs import Assumptions
from dimwise.results.named_sizes import alike_by_name
from dimwise.results.records import Conflict, Frame, Mode
from dimwise.results.signature import Signature, input_name
from dimwise.results.solution import Solution
from dimwise.runtime import room_to_work
from dimwise.transforms.finishing import finished
from dimwise.transforms.refine import Evidence, refine
from dimwise.transforms.retyping import holds_sizes


class Refined(NamedTuple):
    """`notes` say what stayed dynamic, and `warnings` which limits the sizes go beyond."""

    document: Document
    notes: list[str]
    warnings: list[str]


def refined(document: Document, entries: Sequence[tuple[Signature, Assumptions]]) -> Refined:
    entries = [(_covering(document, base, assumptions), assumptions) for base, assumptions in entries]
    if document.holds_formulas:
        return _annotated(document, *entries[0])
    with room_to_work():
        found = [gather(document, base, assumptions) for base, assumptions in entries]
        module = finished(refine(document.module, [evidence for evidence, _ in found]))
        notes, warnings = list[str](), list[str]()
        for base, assumptions in entries:
            module = with_record(module, base.solution.problem.inputs, with_implied_ranks(base.solution, assumptions))
            if base.limits:
                with assumed(document, base, assumptions):
                    warnings += map(str, beyond_limits(document, base))
        for evidence, full in found:
            notes += stops(evidence.forward)
            if full is not None:
                from dimwise.present.summary import stayed_dynamic

                notes += stayed_dynamic(document, full)
    return Refined(document.derive(module), notes, warnings)


def _covering(document: Document, base: Signature, assumptions: Assumptions) -> Signature:
    """The base, or a new analysis if these sizes may be a case that its rules left out."""
    try:
        if base.solution.presumed:
            with room_to_work(), base.solution.assuming(assumptions):
                pass
    except Conflict:
        return analyse(document, base.solution.problem, assumptions)
    return base


def _annotated(document: Document, base: Signature, assumptions: Assumptions) -> Refined:
    """Such a format has no run-time checks to keep, so all that is known may be written."""
    from dimwise.present.summary import stayed_dynamic
    from dimwise.present.warnings import unportable
    from dimwise.transforms.annotating import annotations_of

    with room_to_work():
        full = base
        if assumptions != base.solution.assumptions:
            with assumed(document, base, assumptions):
                pass  # A conflict is told in terms of the formulas.
            full = analyse(document, base.solution.problem, assumptions)
        shapes = [value.static_shape for value in full.arguments]
        # The names that are written go on saying which sizes are equal.
        inputs = base.solution.problem.inputs
        given = replace(assumptions, facts=assumptions.facts[len(alike_by_name(inputs)) :])
        recorded = still_needed(inputs, given, lambda path: shapes[path[0]])
        warnings = [*map(str, beyond_limits(document, full)), *map(str, unportable(document, full))]
        return Refined(document.annotated(annotations_of(full), recorded), stayed_dynamic(document, full), warnings)


def gather(document: Document, base: Signature, assumptions: Assumptions) -> tuple[Evidence, Signature | None]:
    """Also returns the full analysis at these sizes, if anything stays dynamic. `assumptions` extends the base's."""
    problem = base.solution.problem
    with assumed(document, base, assumptions):
        settled = _settled_inputs(base.solution, assumptions)
    with explaining(document, problem, assumptions):
        forward = forward_by_shortcuts(base.solution, assumptions, settled)
        if forward is not None and not forward.overflows and _is_static(forward.frame):
            return Evidence(forward, None), None
        forward = solve(problem, settled, Mode.FORWARD)
        if forward.overflows:
            with assumed(document, base, assumptions):
                _compare(document, base, forward)
        if _is_static(forward.frame):
            return Evidence(forward, None), None
        full = base if assumptions == base.solution.assumptions else analyse(document, problem, assumptions)
        # With ranks given, the full analysis can settle sizes that the base could not.
        more = _settled_inputs(full.solution, assumptions)
        if more != settled:
            forward = solve(problem, more, Mode.FORWARD)
    return Evidence(forward, full.solution), full


@contextmanager
def assumed(document: Document, base: Signature, assumptions: Assumptions) -> Iterator[None]:
    """For a while, the base's store also holds the further assumptions."""
    with explaining(document, base.solution.problem, assumptions), base.solution.assuming(assumptions):
        yield


def _settled_inputs(solution: Solution, assumptions: Assumptions) -> Assumptions:
    """The constant sizes of the arguments, which their new types will enforce, and the integers that the user gave."""
    inputs, facts = solution.problem.inputs, list[tuple[Cond, str]]()
    # What no type will enforce counts only if the assumptions settle it by themselves. Otherwise a check would be
    # removed on the strength of itself. That is so of an integer's value, and of the shape of `memref<*xf32>`.
    pairs = enumerate(zip(inputs.types, inputs.arguments, strict=True))
    loose = {i for i, (of, value) in pairs if of.dynamic and not holds_sizes(of, solution.normal(value))}
    assumed_ranks = with_implied_ranks(solution, assumptions).ranks
    ranks = {
        argument: solution.ranks[unranked]
        for unranked, argument in inputs.unranked.items()
        if unranked in solution.ranks and (argument not in loose or argument in assumed_ranks)
    }
    for argument, rank in ranks.items():
        inputs.dims(argument, rank)
    has_integers, given = any(s.kind == SymbolKind.SCALAR for s in inputs.symbols.values()), Store()
    for condition, _ in assumptions.facts if loose or has_integers else ():
        given.assume(condition)
    for (argument, axis), symbol in inputs.symbols.items():
        exists = axis is None or inputs.types[argument].shape is not None or axis < ranks.get(argument, 0)
        value = (given if axis is None or argument in loose else solution.store).simplify(symbol.expr).value
        if exists and value is not None:
            facts.append((symbol.expr == value, f"{input_name(symbol)} is {value}"))
    for (path, _), symbol in inputs.members.items():
        if (value := (given if path[0] in loose else solution.store).simplify(symbol.expr).value) is not None:
            facts.append((symbol.expr == value, f"{symbol.name} is {value}"))
    return Assumptions(ranks, tuple(facts))


def _is_static(root: Frame) -> bool:
    return all(size is not None and size.value is not None for value in walk.distinct(root) for size in value.sizes())


def _compare(document: Document, base: Signature, forward: Solution) -> None:
    """An integer wrapped at these sizes. That is an error if it changes a shape from what the formulas say."""
    for symbolic, concrete in walk.side_by_side(base.solution.frame, forward.frame):
        for name in symbolic.values.keys() & concrete.values.keys():
            expected, found = base.solution.normal(symbolic.values[name]), concrete.values[name]
            pairs = zip(expected.static_shape or (), found.static_shape or (), strict=False)
            if any(None not in pair and pair[0] != pair[1] for pair in pairs):
                from dimwise.present.conflicts import overflow

                raise ShapeError(overflow(document, forward.overflows))
