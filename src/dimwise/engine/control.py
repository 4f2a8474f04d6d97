"""The engine's side of `rules.flow.Flow`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.algebra import FALSE, TRUE, ZERO, Cond, Expr, Symbol, Tier, all_of
from dimwise.engine import calls, loops, scopes, worklist
from dimwise.engine.records import Conflict, Origin, Runs
from dimwise.engine.site import Site
from dimwise.ir.attributes import SymbolRef
from dimwise.ir.functions import Function
from dimwise.ir.graph import Form, Operation, Region
from dimwise.rules.apply import take_statements
from dimwise.rules.facts import Facts, Kind
from dimwise.rules.flow import Operands
from dimwise.rules.known import Known
from dimwise.rules.op import Value


class Flow:
    def __init__(self, site: Site, facts: Facts) -> None:
        self._site, self._facts = site, facts
        self._run: list[Region] = []

    def has_run(self, region: Region) -> bool:
        return any(region is other for other in self._run)

    def _start(self, operands: Operands, *regions: Region) -> list[Known]:
        site = self._site
        site.state.commit(take_statements(self._facts), site.op, site.frame)
        self._run += regions
        return self._known(operands)

    def _note(self, region: Region, runs: Runs) -> None:
        if region:
            self._site.frame.runs[region[0]] = runs

    def _known(self, operands: Operands) -> list[Known]:
        given = [operand.known if isinstance(operand, Value) else operand for operand in operands]
        return [self._site.state.normal(value) for value in given if value is not None]

    def call(self, callee: SymbolRef, operands: Operands) -> list[Known] | None:
        return calls.call(self._site, callee, self._start(operands))

    def call_indirectly(self, callee: SymbolRef, operands: Operands) -> list[Known] | None:
        results, frame, op = self.call(callee, operands), self._site.frame, self._site.op
        if op in frame.callees:
            frame.deeper[op] = frame.callees.pop(op)
        return results

    def definition(self, symbol: SymbolRef) -> Form | None:
        found = self._site.state.table.find(self._site.frame.function, symbol)
        return found.form if found else None

    def function(self, symbol: SymbolRef, user: Function | None = None) -> Function | None:
        return self._site.state.table.resolve(user or self._site.frame.function, symbol)

    def operand_names(self) -> Sequence[str]:
        return self._site.op.operands

    def trace(self, name: str) -> tuple[Known | None, Operation | None]:
        frame = self._site.frame
        value = frame.values.get(name)
        return value and self._site.state.normal(value), frame.function.makers.get(name)

    def run(self, region: Region, arguments: Operands = ()) -> list[Known]:
        self._note(region, Runs())
        return worklist.run_region(self._site, self._site.frame, region, self._start(arguments, region), settle=False)

    def branch(self, options: Sequence[tuple[Cond, Region]]) -> list[Known]:
        self._start((), *(region for _, region in options))
        site, live = self._site, []
        for guard, region in options:
            self._note(region, Runs(guard))
            if (guard := site.store.simplify_cond(guard)) is FALSE:
                scopes.forget(site.frame, region)
            else:
                live.append((guard, region))
        if len(live) == 1:
            return self.run(live[0][1])
        visits, yields = [], []
        for guard, region in live:
            with scopes.guarded(site, site.frame, region) as visit:
                scopes.enter(site, guard)
                yields.append((guard, worklist.run_region(site, site.frame, region, (), settle=True)))
            visits.append(visit)
        for (guard, _), visit in zip(live, visits, strict=True):
            scopes.export(site, guard, visit.facts)
        completing = [visit.facts for visit in visits if visit.completes]
        if not completing:
            raise Conflict(FALSE, Origin(Kind.NEED, "none of its branches can run", site.op, site.frame))
        shared = set.intersection(*({fact.condition for fact in facts} for facts in completing))
        scopes.export(site, TRUE, [fact for fact in completing[0] if fact.condition in shared])
        if any(symbol.tier > Tier.DIMENSION for guard, _ in live for symbol in guard.symbols):
            scopes.export_either(site, completing)
        columns = zip(*(values for _, values in yields), strict=False)
        guards = [guard for guard, _ in yields]
        return [scopes.join(site, i, list(zip(guards, column, strict=True))) for i, column in enumerate(columns)]

    def repeat(
        self,
        region: Region,
        counts: Sequence[Expr] | None = None,
        arguments: Callable[[list[Expr]], Operands] = lambda indices: (),
    ) -> list[Known]:
        self._start((), region)
        site = self._site
        indices = [site.fresh(("index", i), f"it is an index of {site.op.name}") for i in range(len(counts or ()))]
        runs = all_of(count >= 1 for count in counts or ())
        yielded: list[Known] = []
        with scopes.guarded(site, site.frame, region) as visit:
            scopes.enter(site, runs & all_of(index < count for index, count in zip(indices, counts or (), strict=True)))
            site.state.indices = indices
            yielded = worklist.run_region(site, site.frame, region, self._start(arguments(indices)), settle=True)
        if counts is not None:
            self._note(region, Runs(TRUE, tuple(indices), tuple(counts)))
            symbols = [index.atom for index in indices if isinstance(index.atom, Symbol)]
            ends = [dict.fromkeys(symbols, ZERO), {s: count - 1 for s, count in zip(symbols, counts, strict=True)}]
            loops.export_trips(site, runs, visit.facts, ends)
        return yielded

    def counted_loop(
        self, region: Region, initial: Operands, trips: Expr, leading: Callable[[Expr], Operands]
    ) -> list[Known]:
        values = self._start(initial, region)
        return loops.counted_loop(self._site, region, values, trips, lambda trip: self._start(leading(trip)))

    def while_loop(self, test: Region, body: Region, initial: Operands, forwards: bool) -> list[Known]:
        return loops.while_loop(self._site, test, body, self._start(initial, test, body), forwards)
