"""Follows a loop trip by trip, where induction finds no formula but each trip is known to run.

Only the results and the facts are kept. What is said of the values inside must hold on every trip, so it stays as
induction left it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from dimwise.algebra import TRUE, Expr, lift
from dimwise.engine import scopes, worklist
from dimwise.engine.site import Site
from dimwise.engine.state import is_local
from dimwise.ir.graph import Region
from dimwise.rules.known import Known, known

MOST_OPS = 10_000  # in all the trips and recursive calls that one analysis follows


class _Trips:
    """Runs regions in a frame of their own."""

    def __init__(self, site: Site) -> None:
        frame = replace(site.frame, values=dict(site.frame.values), callees={}, deeper={}, checks={}, runs={})
        self._site = Site(site.state, frame, site.op, site.purpose)

    def run(self, region: Region, arguments: Callable[[], Sequence[Known]]) -> list[Known] | None:
        """What the region yields. None if a size in that depends on data, or there are no more ops to spare."""
        site, state = self._site, self._site.state
        state.unrolled += _op_count(region)
        if state.unrolled > MOST_OPS:
            return None
        yielded: list[Known] = []
        with state.unwatched(), scopes.guarded(site, site.frame, region) as visit:
            yielded = worklist.run_region(site, site.frame, region, arguments(), settle=True)
        scopes.export(site, TRUE, [fact for fact in visit.facts if not is_local(fact.condition, site.place)])
        # A symbol that the body makes stands for another value on each trip.
        sizes = [size for value in yielded for size in value.sizes()]
        if not visit.completes or any(size is None or is_local(size, site.place) for size in sizes):
            return None
        return list(map(self._without_data, yielded))

    def _without_data(self, value: Known) -> Known:
        if any(is_local(leaf, self._site.place) for leaf in value.leaves()):
            return known(value.dims, parts=map(self._without_data, value.parts))
        return value


def _op_count(region: Region) -> int:
    return sum(1 for block in region for op in block.ops for _ in op.walk())


def counted_loop(
    site: Site, region: Region, initial: Sequence[Known], trips: Expr, leading: Callable[[Expr], list[Known]]
) -> list[Known] | None:
    if trips.value is None or site.frame.demands or site.state.unrolled + trips.value * _op_count(region) > MOST_OPS:
        return None
    runner, values = _Trips(site), list(initial)
    for trip in range(trips.value):
        following = runner.run(region, lambda: [*leading(lift(trip)), *values])  # noqa: B023
        if following is None:
            return None
        values = following
    return values


def while_loop(site: Site, test: Region, body: Region, initial: Sequence[Known], forwards: bool) -> list[Known] | None:
    runner = _Trips(site)
    values = None if site.frame.demands else list(initial)
    while values is not None and (tested := runner.run(test, values.copy)) and tested[0].contents:
        going = site.store.decide(tested[0].contents[0] != 0)
        passed = tested[1:] if forwards else values
        if not going:
            return None if going is None else passed
        values = runner.run(body, passed.copy)
    return None
