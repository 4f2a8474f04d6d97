"""Moves the demands of one frame, on the worklist that also moves its shapes.

The last op has the first turn, so demands move backward and a pipeline takes one visit for each op. Demands only
grow, so the result does not depend on the order.
Shapes cannot be taken back, so a rule that makes a shape from bounds waits until these can grow no more.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from dimwise.engine.context import OpContext
from dimwise.engine.effects import Effect
from dimwise.engine.worklist import Task, Work, Worklist
from dimwise.errors import InputError
from dimwise.ir.functions import SymbolTable
from dimwise.ir.graph import Operation, OpKey, Region
from dimwise.ir.types import Type
from dimwise.results.cells import Cell, Cells, Edge
from dimwise.results.records import Shortfall, Unmet
from dimwise.rules.apply import attempt, view
from dimwise.rules.bounded import bounded
from dimwise.rules.demands import Argument, Box, Domain, Holder, Transfer, hull, overhang
from dimwise.rules.facts import Facts, Refused
from dimwise.rules.op import Op, Value

if TYPE_CHECKING:
    from random import Random

_MAX_VISITS = 2000  # of one op; only demands that feed themselves come near it

Place = int | Argument | Domain  # a number counts through an op's operands and then its results


class _Stated(NamedTuple):
    """What a rule said, in terms that fit every op of its key. If it is `stuck` it may say more later."""

    needs: list[tuple[Place, Box]]
    carried: list[tuple[Place, Place, Transfer]]
    shared: list[list[Place]]
    stuck: bool


_bounded_keys: WeakKeyDictionary[SymbolTable, frozenset[OpKey]] = WeakKeyDictionary()


def begin(context: OpContext, shuffle: Random | None) -> DemandSolver | None:
    """None, at no cost, for a program that has no value of a bounded type."""
    table = context.runner.problem.table
    op_keys = _bounded_keys.get(table)
    if op_keys is None:
        op_keys = _bounded_keys[table] = frozenset(
            op_key for op_key in table.op_keys if any(map(bounded, op_key.operand_types + op_key.result_types))
        )
    demands = DemandSolver(context, op_keys, shuffle) if op_keys else None
    return demands if demands is not None and demands.cells.of else None


class DemandSolver:
    def __init__(self, context: OpContext, op_keys: frozenset[OpKey], shuffle: Random | None) -> None:
        self.cells = Cells()
        self._runner, self._frame, self._op_keys = context.runner, context.frame, op_keys
        self._parents: dict[Operation, Operation] = {}
        self._positions: dict[Operation, int] = {}
        self._collect(context.frame.function.body, context.op)
        self._unsettled = list(self._positions)  # the ops whose rules may have more to say
        self._work = [Work(Task.DEMANDS, turn) for turn in reversed(range(len(self._positions)))]
        if shuffle is not None:
            shuffle.shuffle(self._work)
        self._edges: dict[Work, list[Edge]] = {}
        self._visits: Counter[Work] = Counter()
        self._stated: dict[tuple[object, ...], _Stated] = {}
        self._readers: dict[Operation, str] = {}

    def _collect(self, region: Region, parent: Operation) -> None:
        """Regions that never run count too: their types must agree with the others."""
        for block in region:
            self._declare(block.arguments, block.types)
            for op in block.ops:
                if op.key in self._op_keys:
                    self._positions[op] = len(self._positions)
                    self._declare(op.results, op.key.result_types)
                self._parents[op] = parent
                for inner in op.regions:
                    self._collect(inner, op)

    def _declare(self, names: Sequence[str], types: Sequence[Type]) -> None:
        for name, declared in zip(names, types, strict=True):
            if (found := bounded(declared)) is not None:
                self.cells.declare(name, found)

    # The worklist

    def restate(self, worklist: Worklist) -> None:
        """Takes in what the rules say with the shapes known now, and queues the ops that have something to pass on."""
        ops, self._unsettled = self._unsettled, []
        for op in ops:
            stated = self._run_rule(op)
            if stated.stuck:
                self._unsettled.append(op)
            self._record(op, stated, worklist)

    def visit(self, work: Work, worklist: Worklist) -> None:
        self._visits[work] += 1
        for edge in self._edges[work]:
            if (asked := self.cells.asked(edge)) is None:
                continue
            cell = self.cells.of[edge.target]
            self._same_rank(edge.op, len(cell.box) if cell.box else cell.rank if cell.grows else None, len(asked))
            if (box := hull(cell.box, asked)) != cell.box:
                if self._visits[work] > _MAX_VISITS:
                    raise Unmet(self._frame, edge.op, "what it demands comes back to it, and grows without limit")
                cell.box = box
                self._wake(cell.outflow, worklist)

    def release(self) -> list[Operation]:
        """For an empty worklist. Returns the outermost ops around those that waited for bounds which are now final."""
        held = [name for op in self._unsettled for name in self._held_by(op)]
        self.cells.open = self.cells.downstream([self.cells.of[name] for name in held if name in self.cells.of])
        ready = [op for op, name in self._readers.items() if self.cells.bounds(name) is not None]
        outermost = []
        for op in ready:
            del self._readers[op]
            while self._parents[op] in self._parents:
                op = self._parents[op]
            outermost.append(op)
        return outermost

    def finish(self) -> None:
        """Moves what the worklist left, which is everything where shapes are not gone over again. Raises Conflict."""
        self.restate(worklist := Worklist())
        for work in worklist:
            self.visit(work, worklist)
        self.release()
        self._check_edges()
        self._check_limits()
        self._check_crossings()

    def _wake(self, edges: Sequence[Edge], worklist: Worklist) -> None:
        for edge in edges:
            worklist.add(self._work[edge.position])

    def reader(self, op: Operation, seen: Op) -> Callable[[Value], Box | None]:
        """What the op's rule calls to have final bounds."""

        def final(value: Value) -> Box | None:
            name = (*op.operands, *op.results)[(seen.operands + seen.results).index(value)]
            self._runner.knowledge.effects.note(Effect.OWN_SYMBOL)  # A like op on like operands has other bounds.
            if (found := self.cells.bounds(name)) is None:
                self._readers[op] = name
            return found

        return final

    # Running rules

    def _run_rule(self, op: Operation) -> _Stated:
        runner = self._runner
        terminators = [last.key for block in op.blocks for last in block.ops[-1:]]
        key = (op.key, *terminators, *map(self._frame.values.get, op.operands))
        if key in self._stated:
            return self._stated[key]
        rule = runner.rule(op.key)
        if rule is None or (shapes := rule.shapes) is None:
            return _Stated([], [], [], False)
        # The op may be in a branch, so what its rule says of shapes here must not last.
        with runner.knowledge.scope():
            facts = Facts(OpContext(runner, self._frame, op, "demands"))
            seen = view(op.key, runner.operands_of(self._frame, op), op.key.result_types, op.regions)
            facts.demands.final = _stop
            attempt(lambda: shapes(seen, facts), seen, facts)
        values, said = seen.operands + seen.results, facts.demands

        def place(holder: Holder) -> Place:
            return values.index(holder) if isinstance(holder, Value) else holder

        stated = _Stated(
            [(place(holder), box) for holder, box in said.needs],
            [(place(source), place(target), transfer) for source, target, transfer in said.carried],
            [list(map(place, group)) for group in said.shared],
            facts.stuck,
        )
        if not stated.stuck:
            self._stated[key] = stated
        return stated

    def _record(self, op: Operation, stated: _Stated, worklist: Worklist) -> None:
        position, cells = self._positions[op], self.cells
        edges = [Edge(position, op, None, self._name(op, place), box=box) for place, box in stated.needs]
        edges += [Edge(position, op, self._name(op, a), self._name(op, b), how) for a, b, how in stated.carried]
        for group in stated.shared:
            names = [self._name(op, place) for place in group]
            for name in names[1:]:
                a, b = cells.of[names[0]], cells.of[name]
                if not (a.grows and b.grows):
                    edges += [Edge(position, op, names[0], name), Edge(position, op, name, names[0])]
                elif a is not b:
                    self._same_rank(op, a.rank, b.rank)
                    self._wake(cells.merge(a, b), worklist)
        known = self._edges.setdefault(self._work[position], [])
        if known:
            # A rule that was stuck repeats what it said before.
            said = {(edge.source, edge.target, edge.box, edge.transfer.text) for edge in known}
            edges = [edge for edge in edges if (edge.source, edge.target, edge.box, edge.transfer.text) not in said]
        for edge in edges:
            cells.connect(edge)
        known += edges
        self._wake(edges, worklist)

    def _name(self, op: Operation, place: Place) -> str:
        if place is Domain.OWN or place is Domain.COVERED:
            name = self._domain(op) + ("" if place is Domain.OWN else " covered")
            if name not in self.cells.of:
                self.cells.of[name] = Cell([name])
            return name
        if place is Domain.ENCLOSING:
            outer = self._parents[op]
            while self._domain(outer) not in self.cells.of:
                if outer not in self._parents:
                    raise InputError(f"{op.name} must be inside an op that runs over a domain")
                outer = self._parents[outer]
            return self._domain(outer)
        if isinstance(place, Argument):
            name = dict(enumerate(_arguments(op))).get(place.position, "")
        else:
            name = op.operands[place] if place < len(op.operands) else op.results[place - len(op.operands)]
        if name not in self.cells.of:
            raise InputError(f"the rule for {op.name} makes a demand of a value whose type has no bounds")
        return name

    def _domain(self, op: Operation) -> str:
        return f"domain {self._positions.get(op)}"

    def _held_by(self, op: Operation) -> list[str]:
        return [*op.operands, *op.results, *_arguments(op), self._domain(op)]

    # Conflicts

    def _same_rank(self, op: Operation, ours: int | None, theirs: int | None) -> None:
        if ours != theirs and ours is not None and theirs is not None:
            raise Unmet(self._frame, op, f"it joins bounds of rank {ours} and {theirs}")

    def _check_edges(self) -> None:
        for edges in self._edges.values():
            for edge in edges:
                box = None if edge.source is None else self.cells.demanded(edge.source)
                if box is not None and (objection := edge.transfer.objection(box)) is not None:
                    raise Unmet(self._frame, edge.op, objection)

    def _check_limits(self) -> None:
        for name in self.cells.declared:
            cell = self.cells.of[name]
            if cell.box and cell.limit and (beyond := overhang(cell.box, cell.limit)) is not None:
                raise Shortfall(self._frame, name, cell, *beyond, self.cells.chain(cell, *beyond))

    def _check_crossings(self) -> None:
        """Demands do not follow a value through a call, a branch or a loop, so its bounds must stay as they are."""
        body = self._frame.function.body
        crossings = []
        for op in self._positions:
            if (rule := self._runner.rule(op.key)) is not None and (rule.flow or rule.edges):
                crossings.append((op.name, self._held_by(op)))
        crossings += [("a jump", list(block.arguments)) for block in body[1:]]
        if self._frame.caller is not None:
            returned = [name for block in body for last in block.ops[-1:] for name in last.operands]
            crossings.append((f"a call of @{self._frame.function.name}", [*body[0].arguments, *returned]))
        for through, names in crossings:
            for name in names:
                found = self.cells.declared.get(name)
                if found is not None and found.resized and self.cells.of[name].box != found.box:
                    raise InputError(
                        f"the bounds of a {found.noun} are not followed through {through};"
                        " declare them in full there, or pass its storage instead"
                    )


def _arguments(op: Operation) -> Sequence[str]:
    return op.regions[0][0].arguments if op.regions and op.regions[0] else ()


def _stop(value: Value) -> Box | None:
    """Ends a rule where it asks for bounds: it has stated all its demands by then."""
    raise Refused
