"""Regions of several blocks. Each block is a scope, entered under the condition for reaching it.

In a cycle, symbols describe any one trip, and facts leave only as they are on the first. Blocks after it see what
the last trip left: a formula where the trips can be counted, and otherwise other symbols.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dimwise.algebra import FALSE, TRUE, ZERO, Cond, Expr, Symbol, Tier, TooLarge, any_of, substitute, substitute_cond
from dimwise.engine import loops, scopes, worklist
from dimwise.engine.carried import Carried, slots
from dimwise.engine.graphs import BlockGraph
from dimwise.engine.records import Conflict, Frame, Origin
from dimwise.engine.recurrences import Recurrences, at_trip, count_trips, moment_of, recurrences, trip_symbol
from dimwise.engine.site import Site
from dimwise.engine.state import is_local
from dimwise.ir.graph import Block, Region
from dimwise.rules.apply import attempt, view
from dimwise.rules.facts import Facts, Kind
from dimwise.rules.known import Known, known

_MAX_GUARD = 100  # atoms; past this a symbol stands for reaching the block
_Arrival = tuple[Cond, list[Known]]


def run_blocks(site: Site, frame: Frame, region: Region, arguments: Sequence[Known]) -> list[Known]:
    graph = BlockGraph(region)
    if not graph.reducible or not all(_has_edges(site, block) for block in graph.order):
        return _run_blindly(site, frame, graph, arguments)
    varying: dict[Block, set[object]] = {block: set() for block in graph.headers}
    stable, ends = not varying, dict[Symbol, Expr]()
    while not stable:
        # A pass that took too much to be invariant proves nothing, so it runs in a scope that is thrown away.
        count = sum(map(len, varying.values()))
        with scopes.guarded(site, frame, region):
            _Pass(site, frame, graph, varying, {}, ends := {}).run(arguments)
        stable = count == sum(map(len, varying.values()))
    return _Pass(site, frame, graph, varying, ends, {}).run(arguments)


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


class _LastTrip:
    """Renames what cycles made, so that facts about how they ended do not reach the trips before."""

    def __init__(self, site: Site, frame: Frame, graph: BlockGraph, ends: dict[Symbol, Expr]) -> None:
        self.site, self.frame, self._ends = site, frame, ends
        ops = [op for block in graph.in_cycle for op in block.ops]
        self._places = {site.state.place(frame, inner) for op in ops for inner in op.walk()}
        self._length = len(next(iter(self._places), ()))
        self._graph = graph
        self._loop_of = {
            name: graph.outermost_loop(block)
            for block in graph.in_cycle
            for names in (block.arguments, *(op.results for op in block.ops))
            for name in names
        }

    def _renaming(self, formula: Expr | Cond) -> dict[Symbol, Expr]:
        own = [s for s in formula.symbols if s.tier == Tier.DATA and s.place[: self._length] in self._places]
        return {symbol: self._last(symbol) for symbol in own}

    def _last(self, symbol: Symbol) -> Expr:
        if (end := self._ends.get(symbol)) is not None:
            # The pass that found this formula had none yet for what earlier loops left.
            earlier = [other for other in self._ends if self._left(other).symbols <= end.symbols]
            return substitute(end, self._renaming(end) | moment_of([(self._left(s), self._last(s)) for s in earlier]))
        return self._left(symbol)

    def _left(self, symbol: Symbol) -> Expr:
        return self.site.fresh(("last", symbol), "it is what the last trip of a loop left", symbol.low, symbol.high)

    def condition(self, condition: Cond) -> Cond:
        return substitute_cond(condition, self._renaming(condition))

    def value(self, value: Known) -> Known:
        if value.parts:
            return known(parts=map(self.value, value.parts))
        if value.unranked is not None and value.unranked not in self.site.state.inputs.unranked:
            return known(None, unranked=self.site.fresh_rank(("last", value.unranked), "it leaves a loop"))
        return value.map(lambda formula: substitute(formula, self._renaming(formula)))

    @contextmanager
    def seen_from(self, block: Block) -> Iterator[None]:
        """To a block, every loop but its own has ended."""
        values, own = self.frame.values, self._graph.outermost_loop(block)
        used = (name for op in block.ops for inner in op.walk() for name in inner.operands) if self._loop_of else ()
        during = {name: values[name] for name in used if self._loop_of.get(name, own) is not own and name in values}
        values.update({name: self.value(value) for name, value in during.items()})
        try:
            yield
        finally:
            values.update(during)


class _Pass:
    """`ends` has what the symbols of loops come to on the last trip, as the pass before wrote them into `found`."""

    def __init__(
        self,
        site: Site,
        frame: Frame,
        graph: BlockGraph,
        varying: dict[Block, set[object]],
        ends: dict[Symbol, Expr],
        found: dict[Symbol, Expr],
    ) -> None:
        self.site, self.frame, self.graph, self.varying = site, frame, graph, varying
        self.arrivals: dict[Block, list[_Arrival]] = {block: [] for block in graph.order}
        self.guards: dict[Block, Cond] = {}
        self.carried: dict[Block, Carried] = {}
        self.exits: list[_Arrival] = []
        self.last_trip = _LastTrip(site, frame, graph, ends)
        self.found = found
        self._uncounted: list[tuple[Carried, Recurrences, Cond]] = []

    def run(self, arguments: Sequence[Known]) -> list[Known]:
        site = self.site
        self.arrivals[self.graph.order[0]].append((TRUE, list(arguments)))
        for block in self.graph.order:
            guard = self.guards[block] = self._guard(block)
            if guard is FALSE or not self.arrivals[block]:
                scopes.forget(self.frame, [block])
                continue
            with self.last_trip.seen_from(block):
                if block in self.graph.in_cycle:
                    self._export_first_trip(block, self._run_guarded(block))
                    self._count_trips()
                elif guard is TRUE:
                    self._run_block(block)
                else:
                    scopes.export(site, guard, self._run_guarded(block).facts)
        if not self.exits:
            raise Conflict(FALSE, Origin(Kind.NEED, "no path through its blocks can run", site.op, site.frame))
        return self._join(site, self.exits)

    def _run_guarded(self, block: Block) -> scopes.Visit:
        with scopes.guarded(self.site, self.frame, [block]) as visit:
            scopes.enter(self.site, self.guards[block])
            self._run_block(block)
        self._leave_scope(block)
        return visit

    def _simple_loop(self, block: Block) -> Carried | None:
        """What the loop around the block carries, if `is_local` tells all that the loop makes from the rest."""
        header, positions = self.graph.only_loop(block), self.frame.function.positions
        if header not in self.carried:
            return None
        first = min(self.graph.members(header), key=lambda member: positions[member.ops[0]])
        return self.carried[header] if first is header else None

    def _export_first_trip(self, block: Block, visit: scopes.Visit) -> None:
        if carried := self._simple_loop(block):
            first = at_trip(carried, Recurrences(), trip_symbol(carried.site, "trip"), ZERO)
            reached = substitute_cond(self.guards[block], first)
            if not is_local(reached, carried.site.place):
                loops.export_trips(carried.site, reached, visit.facts, [first])

    def _go_round(self, block: Block, header: Block, going: Cond, passed: list[Known]) -> None:
        carried = self.carried[header]
        if carried.survive(passed) and self._simple_loop(block) is carried and self.graph.back_edges(header) == 1:
            site, trip = carried.site, trip_symbol(carried.site, "trip")
            with site.state.scope():
                found = recurrences(carried, carried.at("during"), passed, trip)
            self._uncounted.append((carried, found, going))

    def _count_trips(self) -> None:
        """Outside the scope of the block that goes round, whose facts do not hold if the loop makes no trip."""
        while self._uncounted:
            carried, found, going = self._uncounted.pop()
            trips = count_trips(carried.site, carried, found, going, trip_symbol(carried.site, "trip"))
            if not is_local(trips, carried.site.place):
                last = dict(slots(carried.at("after", found.after(carried, trips))))
                self.found |= moment_of([(carried.symbol(slot, "during"), end) for slot, end in last.items()])

    def _site(self, block: Block, purpose: str) -> Site:
        return Site(self.site.state, self.frame, block.ops[0], purpose)

    def _guard(self, block: Block) -> Cond:
        twin = self.graph.always_with(block, completing=self.site.assumes_needs)
        guard = self.guards[twin] if twin else any_of(guard for guard, _ in self.arrivals[block])
        if guard.size > _MAX_GUARD:
            return self._site(block, "guard").fresh("reached", "it depends on the path taken", 0, 1) == 1
        return self.site.store.simplify_cond(guard)

    def _leave_scope(self, block: Block) -> None:
        """The conditions on the block's jumps are used where it may not have run."""
        for arrivals in (self.arrivals[target] for target in self.graph.successors[block]):
            for i, (guard, values) in enumerate(arrivals):
                try:
                    arrivals[i] = scopes.condition_outside(self.site, guard), values
                except TooLarge:
                    taken = self._site(block, "guard").fresh(("taken", guard), "it depends on the path taken", 0, 1)
                    arrivals[i] = taken == 1, values

    def _join(self, site: Site, arrivals: Sequence[_Arrival]) -> list[Known]:
        guards = [guard for guard, _ in arrivals]
        columns = zip(*(values for _, values in arrivals), strict=False)
        return [scopes.join(site, ("blocks", i), list(zip(guards, c, strict=True))) for i, c in enumerate(columns)]

    def _run_block(self, block: Block) -> None:
        site, frame, state = self.site, self.frame, self.site.state
        here = self._site(block, "entry")
        values = self._join(here, self.arrivals[block])
        if block in self.varying:
            self.carried[block] = Carried(here, values, block.types, self.varying[block])
            values = self.carried[block].at("during")
        worklist.bind(here, frame, block, values)
        worklist.run_block(state, frame, block, settle=True)
        last, guard = block.ops[-1], self.guards[block]
        operands = worklist.operands_of(state, frame, last)
        rule = state.rule(last.form)
        if not last.successors or rule is None or (edges := rule.edges) is None:
            self.exits.append((guard, worklist.yielded_by(state, frame, last)))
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
                self._go_round(block, target, guard & condition, passed)
            elif self.graph.outermost_loop(block) not in (None, self.graph.outermost_loop(target)):
                renamed = [self.last_trip.value(value) for value in passed]
                self.arrivals[target].append((self.last_trip.condition(guard & condition), renamed))
            else:
                self.arrivals[target].append((guard & condition, passed))
