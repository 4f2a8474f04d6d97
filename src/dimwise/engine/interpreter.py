"""Runs rules over functions, regions and blocks to a fixed point.

Facts flow backward through the store: solving a symbol changes every value that mentions it. So an op is visited
again only if its rule was stuck, if it made a symbol or a scope, or if what is known of an operand has changed in kind.
Demands, which do flow backward from op to op, are on the same worklist: see `demands`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from dimwise.algebra import FALSE, Expr
from dimwise.engine import demands
from dimwise.engine.context import OpContext, Values
from dimwise.engine.control import blocks, calls
from dimwise.engine.effects import SETTLED_LATER, UNREPEATABLE_OP, Effect
from dimwise.engine.knowledge import Knowledge
from dimwise.engine.progress import Findings, Progress
from dimwise.engine.visits import visit
from dimwise.engine.worklist import Task, Work, Worklist, shuffled
from dimwise.ir.dialects import dialect_of
from dimwise.ir.functions import Function
from dimwise.ir.graph import Block, Operation, OpKey, Region
from dimwise.ir.types import Type
from dimwise.results.records import Conflict, Frame, Mode, Origin
from dimwise.results.skeleton import Skeleton
from dimwise.results.solution import Problem, Watch
from dimwise.results.symbols import DataSymbols
from dimwise.rules.facts import Kind
from dimwise.rules.registry import BUILT_IN, changed_in_place
from dimwise.rules.values import AbstractValue

if TYPE_CHECKING:
    from random import Random

_VOLATILE = "it may be changed in place"
_MAX_ROUNDS = 1000
_MAX_SETTLING_DEPTH = 3  # going back over nested scopes at every level would take exponential time

_Waiting = dict[Operation, tuple[int, int | None]]  # the store's version, and unless the op was stuck, its epoch


class Interpreter:
    """One analysis. Implements `context.Runner`, and `solution.Vantage` for a watcher.

    `last_checking` is the outermost op around the latest place where the program may stop.
    """

    def __init__(self, problem: Problem, mode: Mode, watch: Watch, shuffle: Random | None = None) -> None:
        self.problem, self._watcher, self._shuffle = problem, watch.watcher, shuffle
        self._conflicts, self._skeletons = watch.conflicts, watch.skeletons
        self._recall = watch.outcomes.get
        self.knowledge, self.symbols = Knowledge(mode, watch), watch.symbols or DataSymbols()
        self.store, self.assume = self.knowledge.store, self.knowledge.assume
        self.findings, self.progress = Findings(), Progress({problem.inputs.function: 1}, {problem.inputs.function: 0})
        self.last_checking: Operation | None = None
        self.rule, self._is_plain = cache(problem.registry.lookup), cache(self._has_no_bearing)
        dialects = {dialect_of(op_key.name) for op_key in problem.table.op_keys}
        self._mutations = [find for find in map(changed_in_place.find, dialects) if find is not None]
        self._volatile = cache(self._changed_in_place)
        self._demands: dict[Frame, demands.DemandSolver] = {}
        if watch.watcher is not None:
            watch.watcher.started(self)

    # For a watcher

    @property
    def indices(self) -> Sequence[Expr]:
        return self.knowledge.indices

    def fresh(self, frame: Frame, op: Operation, slot: object, why: str, low: float, high: float) -> Expr:
        return OpContext(self, frame, op, "watcher").fresh(slot, why, low, high)

    @contextmanager
    def unwatched(self) -> Iterator[None]:
        """For visits that are not the ones to count."""
        watcher, self._watcher = self._watcher, None
        try:
            yield
        finally:
            self._watcher = watcher

    # The first pass. With `settle`, a block's ops are then visited again until nothing changes.

    def run_function(self, frame: Frame, arguments: Values, settle: bool) -> None:
        context = OpContext(self, frame, frame.function.op)
        calls.note_names(context, arguments)
        if (moving := demands.begin(context, self._shuffle)) is not None:
            self._demands[frame], frame.demands = moving, moving.cells
        returned = self.run_region(context, frame.function.body, arguments, settle)
        if moving is not None:
            moving.finish()
        frame.results = [
            context.conform(returned[i] if i < len(returned) else None, declared, ("result", i), "nothing is returned")
            for i, declared in enumerate(frame.function.type.results)
        ]

    def run_region(self, context: OpContext, region: Region, arguments: Values, settle: bool) -> Values:
        """What the region yields. `context` is the op that runs it."""
        if len(region) != 1:
            return blocks.run_blocks(context, region, arguments) if region else []
        self.run_block(context, region[0], arguments, settle)
        return self.yielded_by(context.frame, region[0].ops[-1]) if region[0].ops else []

    def run_block(self, context: OpContext, block: Block, arguments: Values, settle: bool) -> None:
        """Of arguments past those given, only the types are known."""
        frame, why = context.frame, f"it is passed to a region of {context.op.name}"
        for i, (name, declared) in enumerate(zip(block.arguments, block.types, strict=True)):
            frame.values[name] = context.conform(arguments[i] if i < len(arguments) else None, declared, name, why)
        self._blank_volatile(frame, context.op, block.arguments, block.types)
        if self._watcher is not None:
            self._watcher.entered(frame, context.op, block)
        if (skeleton := self._skeletons.get(block)) is not None:
            self._run_skeleton(frame, skeleton)
            return
        ops = block.ops if self._shuffle is None else shuffled(block.ops, self._shuffle)
        waiting = self._run_ops(frame, ops)
        if self.knowledge.mode is Mode.FULL:
            if frame in self._demands and frame.function.body == [block]:
                self._settle(frame, ops, waiting, self._demands[frame])
            elif settle and self.store.depth <= _MAX_SETTLING_DEPTH and self._outdated(frame, waiting):
                self._settle(frame, ops, waiting, None)

    def _run_skeleton(self, frame: Frame, skeleton: Skeleton) -> None:
        frame.skeleton, values, class_of = skeleton, frame.values, skeleton.class_of
        skeleton.check(values, skeleton.block.arguments)

        def first_ops() -> Iterator[Operation]:
            for kind in skeleton.kinds:
                for name in kind.inputs:
                    values[name] = values[class_of[name]]
                yield kind.first
                skeleton.check(values, kind.first.results, kind.repeats)

        self._run_ops(frame, skeleton.block.ops, first_ops())

    def yielded_by(self, frame: Frame, terminator: Operation) -> list[AbstractValue]:
        """Empty where nothing is known of what leaves the region."""
        if not self.problem.registry.returns_operands(terminator.key):
            return []
        rule = self.rule(terminator.key)
        return self.operands_of(frame, terminator)[rule.first_yielded if rule else None :]

    def operands_of(self, frame: Frame, op: Operation) -> list[AbstractValue]:
        found, volatile = [], self._volatile(frame.function)
        for name, declared in zip(op.operands, op.key.operand_types, strict=True):
            value = frame.values.get(name)
            if name in volatile:
                value = OpContext(self, frame, op).conform(None, declared, name, _VOLATILE)
            elif value is None:
                # Only a graph region uses a value before it is defined.
                value = OpContext(self, frame, op).conform(None, declared, name, "it is used before it is defined")
            found.append(self.knowledge.normal(value))
        return found

    def _changed_in_place(self, function: Function) -> frozenset[str]:
        """Only the types of these values are known, and no two uses of one need see the same sizes."""
        return frozenset[str]().union(*(find(self.problem.table, function) for find in self._mutations))

    def _blank_volatile(self, frame: Frame, op: Operation, names: Sequence[str], types: Sequence[Type]) -> None:
        volatile = self._volatile(frame.function)
        for name, declared in zip(names, types, strict=True) if volatile else ():
            if name in volatile:
                frame.values[name] = OpContext(self, frame, op).conform(None, declared, name, _VOLATILE)

    def _run_ops(self, frame: Frame, ops: Sequence[Operation], only: Iterator[Operation] | None = None) -> _Waiting:
        """Visits each op once. Returns those that may have more to say, with the state of the store that they saw."""
        knowledge, values, waiting = self.knowledge, frame.values, {}
        get, memo, watcher = values.get, knowledge.memo.results, self._watcher
        volatile = self._volatile(frame.function)
        self.progress.steps += len(ops)
        for op in only or ops:
            operands = op.operands
            key: tuple[object, ...]
            if len(operands) == 1:  # Spelling out the common cases saves a third of this loop's time.
                key = op.key, get(operands[0])
            elif len(operands) == 2:
                key = op.key, get(operands[0]), get(operands[1])
            else:
                key = op.key, *map(get, operands)
            results = memo.get(key) or self._recall(key)
            if results is None or (op.regions and not self._inert(op)):
                version, epoch = self.store.version, self.store.epoch
                with knowledge.effects as effects:
                    results, repeatable = self._visit(frame, op)
                memo = knowledge.memo.results
                if repeatable and not effects & UNREPEATABLE_OP:
                    memo[key] = results
                    if not self.store.depth:
                        self.findings.outcomes[key] = results
                if Effect.STUCK in effects or (effects & SETTLED_LATER and not self.store.depth):
                    waiting[op] = version, None if Effect.STUCK in effects else epoch
                if Effect.STUCK in effects:
                    self.findings.stuck.setdefault(op, frame)
                if Effect.MAY_STOP in effects:
                    self.last_checking = op
            if len(results) == 1:
                values[op.results[0]] = results[0]
            else:
                values.update(zip(op.results, results, strict=True))
            if volatile:
                self._blank_volatile(frame, op, op.results, op.key.result_types)
            if watcher is not None:
                watcher.visited(frame, op)
                memo = knowledge.memo.results
        return waiting

    def _visit(self, frame: Frame, op: Operation) -> tuple[list[AbstractValue], bool]:
        try:
            return visit(self, frame, op, self._demands.get(frame), self._inert)
        except Conflict as conflict:
            # In a scope, a conflict only shows that the scope is never entered.
            if self._conflicts is None or self.store.depth or conflict.unconditional:
                raise
            self._conflicts.setdefault(op, conflict)
        context, why = OpContext(self, frame, op, "conflict"), f"{op.name} is in conflict"
        return [context.conform(None, declared, i, why) for i, declared in enumerate(op.key.result_types)], False

    def _inert(self, op: Operation) -> bool:
        """Whether its regions hold nothing that bears on shapes, like the body of a sum."""
        if self._watcher is not None and self._watcher.follows(op):
            return False
        inside = (inner for block in op.blocks for inner in block.ops)
        return all(not inner.regions and self._is_plain(inner.key) for inner in inside)

    def _has_no_bearing(self, op_key: OpKey) -> bool:
        """Whether such an op is static, and checks nothing."""
        rule = self.rule(op_key)
        plain = rule is not None and rule.pure and rule.flow is None and rule.source == BUILT_IN
        static = not any(declared.dynamic for declared in op_key.operand_types + op_key.result_types)
        return plain and static and not (self.problem.options.strict_scalars or self.problem.options.audited)

    # Later passes

    def _outdated(self, frame: Frame, waiting: _Waiting) -> list[Operation]:
        """Those on which a fact that came after their visit may bear."""
        store, normal, get = self.store, self.knowledge.normal, frame.values.get
        return [
            op
            for op, (version, epoch) in waiting.items()
            if version != store.version
            and (epoch != store.epoch or any(value and normal(value) is not value for value in map(get, op.uses())))
        ]

    def _settle(
        self, frame: Frame, ops: Sequence[Operation], waiting: _Waiting, moving: demands.DemandSolver | None
    ) -> None:
        work_of = {op: Work(Task.SHAPES, turn) for turn, op in enumerate(ops)}
        users: dict[str, set[Work]] = {}
        for op in ops:
            for name in op.uses():
                users.setdefault(name, set()).add(work_of[op])
        normal, worklist = self.knowledge.normal, Worklist()
        for _ in range(_MAX_ROUNDS):
            for op in self._outdated(frame, waiting):
                worklist.add(work_of[op])
            if moving is not None:
                moving.restate(worklist)
                for op in () if worklist.waiting else moving.release():
                    worklist.add(work_of[op])
            if not worklist.waiting:
                return
            visited = set()  # In a graph region ops may feed each other, so each has one visit in a round.
            for work in worklist:
                if moving is not None and work.task is Task.DEMANDS:
                    moving.visit(work, worklist)
                    continue
                visited.add(work)
                waiting.pop(op := ops[work.turn], None)
                earlier = [frame.values[name] for name in op.results]
                waiting |= self._run_ops(frame, [op])
                for name, old in zip(op.results, earlier, strict=True):
                    self._reconcile(frame, op, old, frame.values[name])
                    if normal(old) is not normal(frame.values[name]):
                        for user in users.get(name, set()) - visited:
                            worklist.add(user)

    def _reconcile(self, frame: Frame, op: Operation, old: AbstractValue, new: AbstractValue) -> None:
        """Two answers for one value are both true, so what was learnt of the first carries over."""
        origin = Origin(Kind.PRECONDITION, "the result has one shape", op, frame)
        old, new = self.knowledge.normal(old), self.knowledge.normal(new)
        for was, now in ((old.dims, new.dims), (old.contents, new.contents)):
            if was is not None and now is not None and old.denominators is None and new.denominators is None:
                if len(was) != len(now):
                    self.assume(FALSE, origin._replace(reason=f"its rank is {len(now)} but is used as {len(was)}"))
                for a, b in zip(was, now, strict=True):
                    self.assume(a == b, origin)
        for was_part, now_part in zip(old.parts, new.parts, strict=False):
            self._reconcile(frame, op, was_part, now_part)
