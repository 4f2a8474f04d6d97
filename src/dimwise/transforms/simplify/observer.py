"""Runs the FORWARD analysis, and notes at each op what the facts in force there prove."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from dimwise.algebra import FALSE, TRUE, Cond, Fact
from dimwise.ir.graph import Block, Operation
from dimwise.results.inputs import Assumptions
from dimwise.results.records import Conflict, Frame, Mode, Origin
from dimwise.results.solution import Problem, Solution, Vantage, Watch
from dimwise.results.symbols import DataSymbols
from dimwise.rules.facts import Kind
from dimwise.transforms.simplify import elements, identities
from dimwise.transforms.simplify.kinds import ALL, CONSTRAINTS, GENERIC


class Finding(NamedTuple):
    """Of a check or a witness. `condition` is None if it cannot be written down; `basis` holds the facts there."""

    condition: Cond | None
    proved: bool
    basis: tuple[Fact, ...]


class Observer:
    """One analysis of one entry function. Implements `results.solution.Watcher`.

    Attributes:
        copies: for an op whose result is just some other value, that value.
    """

    solution: Solution

    def __init__(self, reads_elements: bool, trusts_checks: bool = True) -> None:
        self.reads_elements, self._trusts_checks = reads_elements, trusts_checks
        self.copies: dict[tuple[Frame, Operation], tuple[str, ...]] = {}
        self.hints: dict[tuple[Frame, Operation], identities.Hints] = {}
        self._witnesses: dict[tuple[Frame, Operation], Finding] = {}
        self._reads: dict[Operation, Operation] = {}
        self._in_place: dict[tuple[Frame, Operation], bool] = {}
        self._cast_from: dict[tuple[Frame, str], str] = {}
        self._answers: dict[tuple[int, Cond], bool] = {}
        self._handlers: dict[str, Callable[[Frame, Operation], None]] = {
            **dict.fromkeys((*CONSTRAINTS, ALL), self._witness),
            **dict.fromkeys(identities.CANDIDATES, self._rearrangement),
            "tensor.extract": self._extract,
            GENERIC: self._generic,
        }

    def run(self, problem: Problem, assumptions: Assumptions, symbols: DataSymbols | None = None) -> Observer:
        """Raises Conflict."""
        self.solution = problem.solve(assumptions, Mode.FORWARD, Watch(self, self._trusts_checks, symbols))
        return self

    def started(self, vantage: Vantage) -> None:
        self._vantage, self._elements = vantage, elements.ElementFacts(vantage)

    def finding(self, frame: Frame, op: Operation) -> Finding | None:
        """None if the op's region never runs, or never completes."""
        if (check := frame.checks.get(op)) is not None:
            return Finding(check.condition, check.proved, tuple(Fact(*fact) for fact in check.basis))
        return self._witnesses.get((frame, op)) if op.results and op.results[0] in frame.values else None

    def follows(self, op: Operation) -> bool:
        if op.name != GENERIC:
            return False
        computes_integers = any(declared.width >= 32 for declared in op.key.result_types)
        return (self.reads_elements and computes_integers) or identities.gathered_read(op) is not None

    def entered(self, frame: Frame, op: Operation, block: Block) -> None:
        if op.name == GENERIC and (read := identities.gathered_read(op)) is not None:
            self._reads[read] = op
        if self.reads_elements:
            self._elements.entered(frame, op, block)

    def visited(self, frame: Frame, op: Operation) -> None:
        name = op.key.name
        if name in self._handlers:
            self._handlers[name](frame, op)
        if self.reads_elements and name in elements.SOURCES:
            self._elements.visited(frame, op)

    def _proves(self, condition: Cond) -> bool:
        if condition is TRUE or condition is FALSE:
            return condition is TRUE
        store = self._vantage.store
        key = store.version, condition
        if key not in self._answers:
            self._answers[key] = store.proves(condition)
        return self._answers[key]

    def _witness(self, frame: Frame, op: Operation) -> None:
        store, contents = self._vantage.store, frame.values[op.results[0]].contents
        condition = contents[0] != 0 if contents else None
        proved = condition is not None and self._proves(condition)
        # Lowering turns a constraint into an assertion where it stands, whether or not its witness is used.
        is_sure_to_run = op.name != ALL and not store.depth and self._trusts_checks
        if condition is not None and not proved and is_sure_to_run and self._proves(~condition):
            raise Conflict(condition, Origin(Kind.CHECK, op.key.get("msg", "the constraint must hold"), op, frame))
        self._witnesses[frame, op] = Finding(condition, proved, tuple(store.log))

    def _same_shape(self, frame: Frame, a: str, b: str) -> bool:
        return identities.same_shape(frame.values.get(a), frame.values.get(b), self._proves)

    def _rearrangement(self, frame: Frame, op: Operation) -> None:
        operand, result = op.operands[0], op.results[0]
        if op.name in identities.DYNAMIC_BROADCASTS:
            self.hints[frame, op] = identities.hints(frame, op, self._proves)
        if not identities.keeps_order(op):
            return
        sources = [operand]
        if op.name in identities.CASTS:
            self._cast_from[frame, result] = operand
            sources += filter(None, [self._cast_from.get((frame, operand))])
        self.copies[frame, op] = tuple(source for source in sources if self._same_shape(frame, source, result))

    def _extract(self, frame: Frame, op: Operation) -> None:
        if op in self._reads:
            self._in_place[frame, op] = identities.reads_in_place(frame, op, self._vantage.indices, self._proves)

    def _generic(self, frame: Frame, op: Operation) -> None:
        source, read = identities.copied_input(op), identities.gathered_read(op)
        if read is not None and read.results[0] in frame.values and self._in_place.get((frame, read)):
            source = read.operands[0]
        fits = source is not None and self._same_shape(frame, source, op.results[0])
        self.copies[frame, op] = (source,) if source is not None and fits else ()
