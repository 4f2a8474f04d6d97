"""Regions of several blocks. Each block is a scope, entered under the condition for reaching it.

In a cycle, symbols describe any one trip and no fact leaves. After the cycle they describe its last trip.
"""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import FALSE, TRUE, Cond, any_of
from dimwise.engine import loops, scopes, worklist
from dimwise.engine.graphs import BlockGraph
from dimwise.engine.records import Conflict, Frame, Origin
from dimwise.engine.site import Site
from dimwise.ir.graph import Block, Region
from dimwise.rules.apply import attempt, view
from dimwise.rules.facts import Facts, Kind
from dimwise.rules.known import Known

_MAX_GUARD = 100  # atoms; past this a symbol stands for reaching the block
_Arrival = tuple[Cond, list[Known]]


def run_blocks(site: Site, frame: Frame, region: Region, arguments: Sequence[Known]) -> list[Known]:
    graph = BlockGraph(region)
    if not graph.reducible or not all(_has_edges(site, block) for block in graph.order):
        return _run_blindly(site, frame, graph, arguments)
    varying: dict[Block, set[object]] = {block: set() for block in graph.headers}
    stable = not varying
    while not stable:
        # A pass that took too much to be invariant proves nothing, so it runs in a scope that is thrown away.
        count = sum(map(len, varying.values()))
        with scopes.guarded(site, frame, region):
            _Pass(site, frame, graph, varying).run(arguments)
        stable = count == sum(map(len, varying.values()))
    return _Pass(site, frame, graph, varying).run(arguments)


def _has_edges(site: Site, block: Block) -> bool:
    rule = site.state.rule(block.ops[-1].form)
    return not block.ops[-1].successors or (rule is not None and rule.edges is not None)


def _run_blindly(site: Site, frame: Frame, graph: BlockGraph, arguments: Sequence[Known]) -> list[Known]:
    """Each block on its own, knowing only the types of its arguments."""
    for block in graph.order:
        with scopes.guarded(site, frame, [block]):
            worklist.bind(site, frame, block, arguments if block is graph.order[0] else ())
            worklist.run_block(site.state, frame, block, settle=True)
    return []


class _Pass:
    def __init__(self, site: Site, frame: Frame, graph: BlockGraph, varying: dict[Block, set[object]]) -> None:
        self.site, self.frame, self.graph, self.varying = site, frame, graph, varying
        self.arrivals: dict[Block, list[_Arrival]] = {block: [] for block in graph.order}
        self.guards: dict[Block, Cond] = {}
        self.carried: dict[Block, loops.Carried] = {}
        self.exits: list[_Arrival] = []

    def run(self, arguments: Sequence[Known]) -> list[Known]:
        site = self.site
        self.arrivals[self.graph.order[0]].append((TRUE, list(arguments)))
        for block in self.graph.order:
            guard = self.guards[block] = self._guard(block)
            if guard is FALSE or not self.arrivals[block]:
                scopes.forget(self.frame, [block])
            elif guard is TRUE and block not in self.graph.in_cycle:
                self._run_block(block)
            else:
                with scopes.guarded(site, self.frame, [block]) as visit:
                    scopes.enter(site, guard)
                    self._run_block(block)
                if block not in self.graph.in_cycle:
                    scopes.export(site, guard, visit.facts)
        if not self.exits:
            raise Conflict(FALSE, Origin(Kind.NEED, "no path through its blocks can run", site.op, site.frame))
        return self._join("exit", self.exits)

    def _guard(self, block: Block) -> Cond:
        twin = self.graph.always_with(block)
        guard = self.guards[twin] if twin else any_of(guard for guard, _ in self.arrivals[block])
        if guard.size > _MAX_GUARD:
            return self.site.fresh(("reached", block.label), "it depends on the path taken", 0, 1) == 1
        return self.site.store.simplify_cond(guard)

    def _join(self, slot: str, arrivals: Sequence[_Arrival]) -> list[Known]:
        guards = [guard for guard, _ in arrivals]
        columns = zip(*(values for _, values in arrivals), strict=False)
        return [scopes.join(self.site, (slot, i), list(zip(guards, c, strict=True))) for i, c in enumerate(columns)]

    def _run_block(self, block: Block) -> None:
        site, frame, state = self.site, self.frame, self.site.state
        values = self._join(block.label, self.arrivals[block])
        if block in self.varying:
            here = Site(state, frame, block.ops[0], "header")
            self.carried[block] = loops.Carried(here, values, block.types, self.varying[block])
            values = self.carried[block].at("during")
        worklist.bind(site, frame, block, values)
        worklist.run_block(state, frame, block, settle=True)
        last, guard = block.ops[-1], self.guards[block]
        operands = worklist.operands_of(state, frame, last)
        rule = state.rule(last.form)
        if not last.successors or rule is None or (edges := rule.edges) is None:
            self.exits.append((guard, operands))
            return
        seen, facts = view(last.form, operands, ()), Facts(Site(state, frame, last, "edges"))
        taken: list[_Arrival] = []
        attempt(
            lambda: taken.extend((c, [v.known for v in vs if v.known]) for c, vs in edges(seen, facts)), seen, facts
        )
        for target, (condition, passed) in zip(self.graph.successors[block], taken, strict=True):
            if site.store.decide(condition) is False:
                continue
            if target in self.carried and self.graph.dominates(target, block):
                self.carried[target].survive(passed)
            else:
                self.arrivals[target].append((guard & condition, passed))
