"""Follows a loop iteration by iteration, where induction finds no formula but each iteration is known to run.

Only the results and the facts are kept. What is said of the values inside must hold on every iteration, so it stays as
induction left it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from dimwise.algebra import TRUE, Expr, lift
from dimwise.engine.context import OpContext, Values
from dimwise.engine.control import scopes
from dimwise.ir.graph import Region
from dimwise.results.symbols import is_local
from dimwise.rules.values import AbstractValue, known

MOST_OPS = 10_000  # in all the iterations and recursive calls that one analysis follows
_STEPS_PER_OP = 4  # Reasoning counts too, since each iteration may add facts that make the next one slower.


class _Iterations:
    """Runs regions in a frame of their own."""

    def __init__(self, context: OpContext) -> None:
        frame = replace(context.frame, values=dict(context.frame.values), callees={}, deeper={}, checks={}, runs={})
        self._context = OpContext(context.runner, frame, context.op, context.purpose)

    def run(self, region: Region, arguments: Callable[[], Values]) -> list[AbstractValue] | None:
        """What the region yields. None if a size in that depends on data, or there are no more ops to spare."""
        context, progress = self._context, self._context.runner.progress
        progress.unrolled += _op_count(region)
        if progress.unrolled > MOST_OPS:
            return None
        yielded: list[AbstractValue] = []
        spent = context.store.spent
        with context.runner.unwatched(), scopes.guarded(context, region) as visit:
            yielded = context.run(region, arguments())
        scopes.export(context, TRUE, [fact for fact in visit.facts if not is_local(fact.condition, context.place)])
        progress.unrolled += (context.store.spent - spent) // _STEPS_PER_OP
        # A symbol that the body makes stands for another value on each iteration.
        sizes = [size for value in yielded for size in value.sizes()]
        if not visit.completes or any(size is None or is_local(size, context.place) for size in sizes):
            return None
        return list(map(self._without_data, yielded))

    def _without_data(self, value: AbstractValue) -> AbstractValue:
        if any(is_local(leaf, self._context.place) for leaf in value.leaves()):
            return known(value.dims, parts=map(self._without_data, value.parts))
        return value


def _op_count(region: Region) -> int:
    return sum(1 for block in region for op in block.ops for _ in op.walk())


def counted_loop(
    context: OpContext, region: Region, initial: Values, trip_count: Expr, leading: Callable[[Expr], Values]
) -> list[AbstractValue] | None:
    ops_left = MOST_OPS - context.runner.progress.unrolled
    if trip_count.value is None or context.frame.demands or trip_count.value * _op_count(region) > ops_left:
        return None
    iterations, values = _Iterations(context), list(initial)
    for iteration in range(trip_count.value):
        following = iterations.run(region, lambda: [*leading(lift(iteration)), *values])  # noqa: B023
        if following is None:
            return None
        values = following
    return values


def while_loop(
    context: OpContext, test: Region, body: Region, initial: Values, forwards: bool
) -> list[AbstractValue] | None:
    iterations = _Iterations(context)
    values = None if context.frame.demands else list(initial)
    while values is not None and (tested := iterations.run(test, values.copy)) and tested[0].contents:
        going = context.store.decide(tested[0].contents[0] != 0)
        passed = tested[1:] if forwards else values
        if not going:
            return None if going is None else passed
        values = iterations.run(body, passed.copy)
    return None
