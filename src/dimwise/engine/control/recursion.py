"""The results of a recursive call, by induction on how deep the calls go.

The runs that make no further call suggest a formula for each size, in terms of any arguments. A formula stands if
the function keeps to it whenever the calls that it makes do.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.algebra import FALSE, Expr, Symbol, substitute
from dimwise.engine.context import OpContext
from dimwise.engine.control import scopes
from dimwise.engine.progress import Summary
from dimwise.ir.functions import Function
from dimwise.results.records import Conflict, Frame
from dimwise.rules.facts import Kind
from dimwise.rules.values import AbstractValue, known

_WHY = "it comes out of a recursive call"


def results(context: OpContext, summary: Summary, operands: Sequence[AbstractValue]) -> list[AbstractValue]:
    if summary.sizes is None:
        raise Conflict(FALSE, context.origin(Kind.PRECONDITION, "the recursion must end"))
    meant: dict[Symbol, Expr] = {}
    for argument, operand in zip(summary.arguments, operands, strict=True):
        for names, given in ((argument.dims, operand.dims), (argument.contents, operand.contents)):
            pairs = zip(names or (), given or (), strict=False)
            meant |= {name.atom: value for name, value in pairs if isinstance(name.atom, Symbol)}
    sizes = {key: substitute(size, meant) for key, size in summary.sizes.items() if size.symbols <= meant.keys()}
    results = [context.conform(None, t, ("recursion", i), _WHY) for i, t in enumerate(summary.function.type.results)]
    return [
        known([sizes.get((i, axis), size) for axis, size in enumerate(value.dims)]) if value.dims else value
        for i, value in enumerate(results)
    ]


def summarise(context: OpContext, function: Function, analyse: Callable[[Sequence[AbstractValue]], Frame]) -> Summary:
    """It holds for any arguments, so a later pass over the same call uses it again."""
    progress, call = context.runner.progress, (context.frame, context.op)
    if call in progress.proved:
        summary, context.frame.deeper[context.op] = progress.proved[call]
        return summary
    arguments = [context.conform(None, t, ("any", i), _WHY) for i, t in enumerate(function.type.inputs)]
    summary = Summary(function, arguments, None)
    while True:
        kept, frame = _kept_to(context, summary, analyse)
        if summary.sizes is not None and len(kept) == len(summary.sizes):
            if frame is not None:
                context.frame.deeper[context.op] = frame
                if not progress.summaries:  # Or else it rests on another, which may yet fail.
                    progress.proved[call] = summary, frame
            return summary
        summary = summary._replace(sizes=kept)


def _kept_to(
    context: OpContext, summary: Summary, analyse: Callable[[Sequence[AbstractValue]], Frame]
) -> tuple[dict[tuple[int, int], Expr], Frame | None]:
    """The formulas that hold if the inner calls keep to the summary, and the frame, unless it cannot complete."""
    progress, kept, frame = context.runner.progress, {}, None
    outer = progress.active, progress.active_depth, progress.summaries
    progress.active, progress.active_depth = {}, {}
    progress.summaries = {**progress.summaries, summary.function: summary}
    try:
        with context.runner.unwatched(), scopes.guarded(context, ()):
            frame = analyse(summary.arguments)
            results = [context.knowledge.normal(value) for value in frame.results]
            found = {(i, axis): size for i, value in enumerate(results) for axis, size in enumerate(value.dims or ())}
            if summary.sizes is None:
                own = {symbol for value in summary.arguments for leaf in value.leaves() for symbol in leaf.symbols}
                kept = {key: size for key, size in found.items() if size.symbols <= own}
            else:
                claims = summary.sizes.items()
                kept = {key: size for key, size in claims if key in found and context.store.proves(found[key] == size)}
    finally:
        progress.active, progress.active_depth, progress.summaries = outer
    return kept, frame
