"""Runs the FORWARD analysis, and notes at each op what the facts in force there prove."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from dimwise.algebra import FALSE, TRUE, Cond, Expr
from dimwise.ir.graph import Block, Operation, OpKey
from dimwise.ir.types import Type
from dimwise.results.inputs import Assumptions
from dimwise.results.records import Check, Frame, Mode
from dimwise.results.solution import Problem, Solution, Vantage, Watch
from dimwise.results.symbols import DataSymbols
from dimwise.rules.values import AbstractValue
from dimwise.transforms.traits import CAST, RESHAPE


class DialectObserver:
    """What a dialect asks of an analysis while it runs. `results.solution.Watcher` says when each method is called."""

    def started(self, observer: Observer) -> None:
        self.observer = observer

    def follows(self, op: Operation) -> bool:
        return False

    def entered(self, frame: Frame, op: Operation, block: Block) -> None: ...

    def visited(self, frame: Frame, op: Operation) -> None: ...


class Observer:
    """One analysis of one entry function. Implements `results.solution.Watcher`.

    Attributes:
        copies: for an op whose result is just some other value, the names of that value.
        witnesses: the findings at ops that give a witness, which the engine does not count as checks.
    """

    solution: Solution

    def __init__(self, dialects: Sequence[DialectObserver], trusts_checks: bool = True) -> None:
        self.dialects, self.trusts_checks = dialects, trusts_checks
        self.copies: dict[tuple[Frame, Operation], tuple[str, ...]] = {}
        self.witnesses: dict[tuple[Frame, Operation], Check] = {}
        self._cast_from: dict[tuple[Frame, str], str] = {}
        self._answers: dict[tuple[int, Cond], bool] = {}
        self._may_copy = cache(_may_copy)

    def run(self, problem: Problem, assumptions: Assumptions, symbols: DataSymbols | None = None) -> Observer:
        """Raises Conflict."""
        self.problem = problem
        self.solution = problem.solve(assumptions, Mode.FORWARD, Watch(self, self.trusts_checks, symbols))
        return self

    def finding(self, frame: Frame, op: Operation) -> Check | None:
        """None if the op's region never runs, or never completes."""
        has_run = op.results and op.results[0] in frame.values
        return frame.checks.get(op) or (self.witnesses.get((frame, op)) if has_run else None)

    def proves(self, condition: Cond) -> bool:
        """Where the analysis now stands."""
        if condition is TRUE or condition is FALSE:
            return condition is TRUE
        key = self.vantage.store.version, condition
        if key not in self._answers:
            self._answers[key] = self.vantage.store.proves(condition)
        return self._answers[key]

    def same_shape(self, frame: Frame, first: str, second: str) -> bool:
        a, b = frame.values.get(first), frame.values.get(second)
        if a is None or b is None or a.dims is None or b.dims is None:
            return a is not None and b is not None and a.unranked is not None and a.unranked is b.unranked
        pairs = zip(a.dims, b.dims, strict=False)
        return len(a.dims) == len(b.dims) and all(m is n or self.proves(m == n) for m, n in pairs)

    def started(self, vantage: Vantage) -> None:
        self.vantage = vantage
        for dialect in self.dialects:
            dialect.started(self)

    def follows(self, op: Operation) -> bool:
        return any(dialect.follows(op) for dialect in self.dialects)

    def entered(self, frame: Frame, op: Operation, block: Block) -> None:
        for dialect in self.dialects:
            dialect.entered(frame, op, block)

    def visited(self, frame: Frame, op: Operation) -> None:
        if self._may_copy(op.key):
            sources, result = [op.operands[0]], op.results[0]
            if op.key in CAST:  # A cast of a cast may give back the first one's operand.
                self._cast_from[frame, result] = sources[0]
                sources += filter(None, [self._cast_from.get((frame, sources[0]))])
            self.copies[frame, op] = tuple(source for source in sources if self.same_shape(frame, source, result))
        for dialect in self.dialects:
            dialect.visited(frame, op)


def _may_copy(op_key: OpKey) -> bool:
    # An attribute of another dialect, such as a sharding, may be the very reason for the op.
    plain = (op_key in CAST or op_key in RESHAPE) and not op_key.attributes
    return plain and same_kind(op_key.operand_types[0], op_key.result_types[0])


def same_kind(a: Type, b: Type) -> bool:
    """Whether they are tensor types that differ at most in which sizes they state."""
    if a.kind != "tensor" or a.model is not b.model or a.element != b.element:
        return False
    return a is b or (a.shape is not None and b.shape is not None and not a.encoding + b.encoding)


def integer(value: AbstractValue | None) -> Expr | None:
    whole = value is not None and value.dims == () and value.denominators is None
    return value.contents[0] if value is not None and whole and value.contents else None
