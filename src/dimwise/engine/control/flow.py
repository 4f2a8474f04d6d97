"""The engine's side of `rules.flow.Flow`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from dimwise.algebra import FALSE, TRUE, ZERO, Cond, Expr, Symbol, SymbolKind, all_of
from dimwise.engine.context import OpContext
from dimwise.engine.control import calls, loops, scopes
from dimwise.ir.attributes import SymbolRef
from dimwise.ir.functions import Function
from dimwise.ir.graph import Operation, OpKey, Region
from dimwise.results.records import Conflict, Origin, Runs
from dimwise.rules.apply import take_statements
from dimwise.rules.facts import Facts, Kind
from dimwise.rules.flow import Operands
from dimwise.rules.op import Value
from dimwise.rules.values import AbstractValue


class OpFlow:
    def __init__(self, context: OpContext, facts: Facts) -> None:
        self._context, self._facts = context, facts
        self._run: list[Region] = []

    def has_run(self, region: Region) -> bool:
        return any(region is other for other in self._run)

    def _start(self, operands: Operands, *regions: Region) -> list[AbstractValue]:
        context = self._context
        context.knowledge.commit(take_statements(self._facts), context.op, context.frame)
        self._run += regions
        return self._known(operands)

    def _note(self, region: Region, runs: Runs) -> None:
        if region:
            self._context.frame.runs[region[0]] = runs

    def _known(self, operands: Operands) -> list[AbstractValue]:
        given = [operand.known if isinstance(operand, Value) else operand for operand in operands]
        return [self._context.knowledge.normal(value) for value in given if value is not None]

    def call(self, callee: SymbolRef, operands: Operands) -> list[AbstractValue] | None:
        return calls.call(self._context, callee, self._start(operands))

    def call_indirectly(self, callee: SymbolRef, operands: Operands) -> list[AbstractValue] | None:
        results, frame, op = self.call(callee, operands), self._context.frame, self._context.op
        if op in frame.callees:
            frame.deeper[op] = frame.callees.pop(op)
        return results

    def definition(self, symbol: SymbolRef) -> OpKey | None:
        found = self.defining_op(symbol)
        return found.key if found else None

    def defining_op(self, symbol: SymbolRef) -> Operation | None:
        return self._context.runner.problem.table.find(self._context.frame.function, symbol)

    def parent(self) -> Operation:
        return self._context.frame.function.parents[self._context.op]

    def function(self, symbol: SymbolRef, user: Function | None = None) -> Function | None:
        return self._context.runner.problem.table.resolve(user or self._context.frame.function, symbol)

    def enclosing(self) -> Function:
        return self._context.frame.function

    def operand_names(self) -> Sequence[str]:
        return self._context.op.operands

    def trace(self, name: str) -> tuple[AbstractValue | None, Operation | None]:
        frame = self._context.frame
        value = frame.values.get(frame.skeleton.class_of.get(name, name) if frame.skeleton else name)
        return value and self._context.knowledge.normal(value), frame.function.makers.get(name)

    def in_callee(self, name: str) -> AbstractValue | None:
        callee = self._context.frame.deeper.get(self._context.op)
        value = callee.values.get(name) if callee else None
        return value and self._context.knowledge.normal(value)

    def run_alone(self, body: Operation) -> Mapping[str, AbstractValue]:
        return calls.run_alone(self._context.runner.problem, body, self._context.frame.function.scope)

    def run(self, region: Region, arguments: Operands = ()) -> list[AbstractValue]:
        self._note(region, Runs())
        return self._context.run(region, self._start(arguments, region), settle=False)

    def branch(self, options: Sequence[tuple[Cond, Region]], arguments: Operands = ()) -> list[AbstractValue]:
        self._start((), *(region for _, region in options))
        context, live = self._context, []
        for guard, region in options:
            self._note(region, Runs(guard))
            if (guard := context.store.simplify_cond(guard)) is FALSE:
                scopes.forget(context.frame, region)
            else:
                live.append((guard, region))
        if len(live) == 1:
            return self.run(live[0][1], arguments)
        visits, yields = [], []
        for guard, region in live:
            with scopes.guarded(context, region) as visit:
                scopes.enter(context, guard)
                yields.append((guard, context.run(region, self._known(arguments))))
            visits.append(visit)
        for (guard, _), visit in zip(live, visits, strict=True):
            scopes.export(context, guard, visit.facts)
        completing = [visit.facts for visit in visits if visit.completes]
        if not completing:
            raise Conflict(FALSE, Origin(Kind.PRECONDITION, "none of its branches can run", context.op, context.frame))
        shared = set.intersection(*({fact.condition for fact in facts} for facts in completing))
        scopes.export(context, TRUE, [fact for fact in completing[0] if fact.condition in shared])
        if any(symbol.kind > SymbolKind.DIMENSION for guard, _ in live for symbol in guard.symbols):
            scopes.export_either(context, completing)
        return scopes.join_each(context, "branches", yields)

    def repeat(
        self,
        region: Region,
        counts: Sequence[Expr] | None = None,
        arguments: Callable[[list[Expr]], Operands] = lambda indices: (),
    ) -> list[AbstractValue]:
        self._start((), region)
        context = self._context
        why, limits = f"it is an index of {context.op.name}", counts or ()
        indices = [context.fresh(("index", i), why) for i in range(len(limits))]
        runs = all_of(count >= 1 for count in limits)
        yielded: list[AbstractValue] = []
        with scopes.guarded(context, region) as visit:
            scopes.enter(context, runs & all_of(index < count for index, count in zip(indices, limits, strict=True)))
            context.knowledge.indices = indices
            yielded = context.run(region, self._start(arguments(indices)))
        if counts is not None:
            self._note(region, Runs(TRUE, tuple(indices), tuple(counts)))
            symbols = [index.atom for index in indices if isinstance(index.atom, Symbol)]
            ends = [dict.fromkeys(symbols, ZERO), {s: count - 1 for s, count in zip(symbols, counts, strict=True)}]
            loops.export_iterations(context, runs, visit.facts, ends)
        return yielded

    def counted_loop(
        self, region: Region, initial: Operands, trip_count: Expr, leading: Callable[[Expr], Operands]
    ) -> list[AbstractValue]:
        values = self._start(initial, region)
        return loops.counted_loop(self._context, region, values, trip_count, lambda i: self._start(leading(i)))

    def while_loop(self, test: Region, body: Region, initial: Operands, forwards: bool) -> list[AbstractValue]:
        return loops.while_loop(self._context, test, body, self._start(initial, test, body), forwards)
