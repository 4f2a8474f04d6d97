"""Analyses and edits a copy of the program, until nothing changes."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import Module, Operation
from dimwise.ir.references import references
from dimwise.results.inputs import Assumptions
from dimwise.results.records import Conflict
from dimwise.results.solution import Problem
from dimwise.runtime import room_to_work
from dimwise.transforms.dce import Purity, remove_dead_code
from dimwise.transforms.keys import edited
from dimwise.transforms.linking import Instance, copy_op, link
from dimwise.transforms.simplify import reach
from dimwise.transforms.simplify.body import Body, DialectSimplifier, simplifiers
from dimwise.transforms.simplify.checks import remove_proved, why_kept
from dimwise.transforms.simplify.guards import overflow_guards
from dimwise.transforms.simplify.observer import Observer
from dimwise.transforms.simplify.proofs import ProofFinder
from dimwise.transforms.simplify.statistics import Fate, Statistics, Verdict
from dimwise.transforms.simplify.values import simplify_values
from dimwise.transforms.traits import ASSERTION, CALL, SHAPE_WORK

_MAX_ROUNDS = 64  # Three or four are usual. Stopping early leaves a correct program.


class EntryPoint(NamedTuple):
    """An entry function, what the user assumes of its inputs, and the attributes that record that."""

    problem: Problem
    assumptions: Assumptions
    attributes: Mapping[str, str]


class Refuted(Exception):
    """A check of this entry can never pass. The conflict names the user's own op."""

    def __init__(self, position: int, conflict: Conflict) -> None:
        super().__init__(conflict)
        self.position, self.conflict = position, conflict


def simplify(module: Module, entries: Sequence[EntryPoint], explain: bool) -> tuple[Module, Statistics]:
    """Raises Refuted."""
    with room_to_work():
        work = _Simplification(module, entries, explain)
        for _ in range(_MAX_ROUNDS):
            if not work.run_round():
                break
        return work.finish(), work.statistics


def _without_calls_to_assumed(module: Module, entries: Sequence[EntryPoint]) -> Module:
    """The user's assumptions do not cover a call from within the module, so it gets a private copy of the entry."""
    table = entries[0].problem.table
    assumed = {entry.problem.inputs.function for entry in entries if entry.attributes}
    called = assumed and assumed & {reference.target for reference in reach.all_references(module, table)}
    return link(module, table, [Instance(function, function.op) for function in called], set()) if called else module


class _Simplification:
    def __init__(self, module: Module, entries: Sequence[EntryPoint], explain: bool) -> None:
        source = _without_calls_to_assumed(module, entries)
        self._module = Module(copy_op(source.root, lambda op: op.key), module.locations)
        self._entries, self._registry = entries, entries[0].problem.registry
        functions, originals = SymbolTable(self._module).functions, dict[Operation, Operation]()
        for name, function in entries[0].problem.table.functions.items():
            originals.update(zip(functions[name].op.walk(), function.op.walk(), strict=True))
        self.statistics = Statistics(explain, originals)
        self._entry_ops = [functions[entry.problem.inputs.function.name].op for entry in entries]
        for op, entry in zip(self._entry_ops, entries, strict=True):
            op.key = edited(op.key, entry.attributes)
        self._index()
        self._once_reached = {function.op for function in self._reached}
        self._spared = {op for function in self._reached for op in self._never_removed(function)}
        self._bodies: dict[Operation, Body] = {}

    def _index(self) -> None:
        """The engine takes a module never to change, and remembers things of it. So each round has a new table."""
        self._module.op_keys = frozenset([op.key for op in self._module.root.walk()])
        self._table = SymbolTable(self._module)
        by_op = {function.op: function for function in self._table.functions.values()}
        self._roots = [by_op[op] for op in self._entry_ops]
        self._references = list(reach.all_references(self._module, self._table))
        self._reached = reach.reached_from(self._roots, self._references)

    def _never_removed(self, function: Function) -> list[Operation]:
        """What had no use to begin with is the user's business, and an op with no rule may use its regions anyhow."""
        ops = list(function.op.walk())[1:]
        used = {name for op in ops for name in op.operands}
        idle = [op for op in ops if op.results and used.isdisjoint(op.results) and op.key not in SHAPE_WORK]
        foreign = [op for op in ops if op.regions and self._registry.lookup(op.key) is None]
        return idle + [inner for op in foreign for inner in op.walk()]

    def run_round(self) -> bool:
        """Returns whether anything changed."""
        names = sorted({op_key.name for op_key in self._module.op_keys})
        dialects = [make() for make in dict.fromkeys(map(simplifiers.find, names)) if make is not None]
        observers = [self._observe(i, dialects) for i in range(len(self._entries))]
        views = reach.editable(observers, self._references)
        calls = (r for r in self._references if r.op.key in CALL and len(list(references(r.op.key))) == 1)
        purity = Purity(self._registry, {call.op: call.target.op for call in calls})
        self._bodies = {f.op: Body(f, seen, purity, self.statistics) for f, seen in views.items() if not f.is_graph}
        explainer = ProofFinder(observers) if self.statistics.explains else None
        for body in self._bodies.values():
            body.guards = overflow_guards(body)
            remove_proved(body, explainer)
            for dialect in dialects:
                dialect.edit(body)
            simplify_values(body)
            self._remove_dead_code(body)
            for dialect in dialects:
                dialect.finish(body)
        if not any(body.changed for body in self._bodies.values()):
            return False
        # The private functions whose last call has gone are dropped.
        droppable = {f for f in self._table.functions.values() if f.op in self._once_reached and f not in self._roots}
        self._module = link(self._module, self._table, [], droppable)
        self._index()
        return True

    def _observe(self, position: int, dialects: Sequence[DialectSimplifier]) -> Observer:
        problem, assumptions, _ = self._entries[position]
        inputs = copy.copy(problem.inputs)  # It keeps the symbols that the assumptions are about.
        inputs.function = self._roots[position]
        try:
            return Observer(dialects).run(replace(problem, table=self._table, inputs=inputs), assumptions)
        except Conflict as conflict:
            origin = conflict.origin._replace(op=conflict.origin.op and self.statistics.original(conflict.origin.op))
            raise Refuted(position, Conflict(conflict.condition, origin)) from None

    def _remove_dead_code(self, body: Body) -> None:
        def removable(op: Operation) -> bool:
            goes = op not in self._spared and body.is_pure(op)
            body.changed |= goes
            return goes

        remove_dead_code(body.function.body, removable)

    def finish(self) -> Module:
        for function in self._reached:
            body = self._bodies.get(function.op)
            for op in (op for op in function.op.walk() if op.key in ASSERTION):
                self.statistics.verdicts[op] = Verdict(Fate.EXPOSED) if body is None else why_kept(body, op)
        return self._module
