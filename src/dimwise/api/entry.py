"""The analysis of one entry function."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache

from dimwise.algebra import Expr
from dimwise.api.arguments import Args
from dimwise.api.assumptions import with_conditions, with_shapes
from dimwise.api.recorded import recorded
from dimwise.engine.run import solve
from dimwise.errors import InputError, ShapeError
from dimwise.hosts import Document
from dimwise.results.inputs import Assumptions
from dimwise.results.named_sizes import alike_by_name
from dimwise.results.records import Conflict, Mode, Shortfall, Unmet
from dimwise.results.signature import Signature
from dimwise.results.solution import Problem, Solution
from dimwise.rules.apply import MalformedOp


@contextmanager
def explaining(document: Document, problem: Problem, assumptions: Assumptions) -> Iterator[None]:
    """Turns a conflict into the error that users see."""
    try:
        yield
    except MalformedOp as malformed:
        where = malformed.op and document.where(malformed.op)
        raise InputError(f"{malformed} (at {where})" if where else str(malformed)) from malformed.__cause__
    except (Shortfall, Unmet) as conflict:
        from dimwise.present.shortfalls import explain_demand

        raise ShapeError(explain_demand(document, conflict)) from None
    except Conflict as conflict:
        from dimwise.present.conflicts import despite_conflicts, explain

        error = ShapeError(*explain(document, problem, assumptions, conflict))
        error._known = lambda: list(filter(None, [despite_conflicts(problem, assumptions, {})]))
        raise error from None


def analyse(document: Document, problem: Problem, assumptions: Assumptions) -> Signature:
    with explaining(document, problem, assumptions):
        solution = solve(problem, assumptions, Mode.FULL)
    refuse_unknown_ops(solution)
    return Signature(solution)


def refuse_unknown_ops(solution: Solution) -> None:
    if solution.problem.options.strict and solution.unknown_ops:
        labels = sorted(solution.unknown_ops)
        raise InputError(f"there is no rule for {', '.join(labels[:8])}; give one with --rule or --rules")


def infer(
    document: Document,
    problem: Problem,
    args: Args,
    sizes: Mapping[str, int],
    assume: Iterable[str],
) -> Signature:
    shaped = with_shapes(document, recorded(problem.inputs), problem.inputs, args)
    # An exporter's names are known only after an analysis. It must not have the sizes yet, or they hide the names.
    unnamed = cache(lambda: _names(document, problem, Assumptions(shaped.ranks, alike_by_name(problem.inputs))))
    return analyse(document, problem, with_conditions(shaped, sizes, assume, unnamed))


def _names(document: Document, problem: Problem, assumptions: Assumptions) -> Mapping[str, Expr]:
    try:
        return analyse(document, problem, assumptions).meanings
    except ShapeError:
        # The sizes that are about to be given may be a rare case in which it does run.
        with suppress(Conflict):
            return Signature(solve(problem.exhaustive, assumptions, Mode.FULL)).meanings
        raise


def infer_each(
    document: Document, problems: Iterable[Problem], args: Args, sizes: Mapping[str, int], assume: Iterable[str]
) -> list[Signature]:
    """A conflict in one function does not hide those in the others."""
    found, errors = [], []
    for problem in problems:
        try:
            found.append(infer(document, problem, args, sizes, assume))
        except ShapeError as error:
            errors.append(error)
    if not errors:
        return found
    together = errors[0] if len(errors) == 1 else ShapeError(*(told for error in errors for told in error.args))
    partly = [error._known for error in errors]
    together._document = document
    together._known = lambda: [*found, *(signature for known in partly for signature in known())]
    raise together
