"""One visit to one op: what its rule, and the control flow that it starts, may ask of the interpreter."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from math import inf
from typing import Protocol

from dimwise.algebra import Expr
from dimwise.engine.effects import Effect
from dimwise.engine.knowledge import Knowledge
from dimwise.engine.progress import Findings, Progress
from dimwise.ir.graph import Block, Operation, OpKey, Region
from dimwise.ir.types import Type, element_count
from dimwise.results.records import Frame, Mode, Origin, Overflow
from dimwise.results.solution import Problem
from dimwise.results.symbols import DataSymbols, Place, place_of
from dimwise.rules.apply import attempt, conclude
from dimwise.rules.facts import Facts, Kind
from dimwise.rules.integers import FROM_DATA
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import Rule
from dimwise.rules.values import AbstractValue, UnknownRank, known, names_its_elements, value_range

Values = Sequence[AbstractValue]


class Runner(Protocol):
    """The interpreter, as control flow sees it. `Interpreter` describes the methods."""

    problem: Problem
    knowledge: Knowledge
    symbols: DataSymbols
    findings: Findings
    progress: Progress

    def rule(self, op_key: OpKey) -> Rule | None: ...
    def run_function(self, frame: Frame, arguments: Values, settle: bool) -> None: ...
    def run_region(self, context: OpContext, region: Region, arguments: Values, settle: bool) -> Values: ...
    def run_block(self, context: OpContext, block: Block, arguments: Values, settle: bool) -> None: ...
    def operands_of(self, frame: Frame, op: Operation) -> list[AbstractValue]: ...
    def yielded_by(self, frame: Frame, terminator: Operation) -> list[AbstractValue]: ...
    def unwatched(self) -> AbstractContextManager[None]: ...


class OpContext:
    """Implements `rules.facts.Context`. `purpose` keeps apart the symbols of different things made at one op."""

    def __init__(self, runner: Runner, frame: Frame, op: Operation, purpose: object = None) -> None:
        self.runner, self.frame, self.op, self.purpose = runner, frame, op, purpose
        self.knowledge, self.options = runner.knowledge, runner.problem.options
        self.program = runner.problem.table
        self.store, self.wraps, self.note = self.knowledge.store, self.knowledge.wraps, self.knowledge.effects.note

    @property
    def assumes_preconditions(self) -> bool:
        return self.knowledge.mode is not Mode.FORWARD

    @property
    def indices(self) -> Sequence[Expr]:
        return self.knowledge.indices

    @property
    def place(self) -> Place:
        return place_of(self.frame, self.op)

    def origin(self, kind: Kind, reason: str) -> Origin:
        return Origin(kind, reason, self.op, self.frame)

    def run(self, region: Region, arguments: Values = (), settle: bool = True) -> list[AbstractValue]:
        """Analyses one of the op's regions, and returns what it yields."""
        return list(self.runner.run_region(self, region, arguments, settle))

    def fresh(self, slot: object, why: str, low: float = 0, high: float = inf) -> Expr:
        self.note(Effect.OWN_SYMBOL)
        return self.runner.symbols.symbol(self.frame, self.op, (self.purpose, slot), why, low, high)

    def fresh_rank(self, slot: object, why: str) -> UnknownRank:
        self.note(Effect.OWN_SYMBOL)
        return self.runner.symbols.rank(self.frame, self.op, (self.purpose, slot), why)

    def learn_rank(self, unranked: UnknownRank, rank: int) -> tuple[Expr, ...]:
        knowledge, of_argument = self.knowledge, unranked in self.runner.problem.inputs.unranked
        self.note(Effect.OWN_SYMBOL, rank > 0 and not of_argument)
        if knowledge.mode is Mode.FULL and unranked not in knowledge.ranks:
            self.store.put(knowledge.ranks, unranked, rank)
            if self.store.depth and of_argument:
                # Outside this scope the argument may lack these dimensions, so no answer can be in terms of them.
                why = "it is a size of an argument whose rank is known only here"
                self.store.put(knowledge.scoped_sizes, unranked, [self.fresh((unranked, i), why) for i in range(rank)])
        return knowledge.sizes_at(unranked, rank)

    def name_size(self, name: str, size: Expr) -> None:
        """Records what an exporter called it. Only the entry function's names are shown."""
        if not self.store.depth and not self.frame.depth:
            self.runner.findings.names.setdefault(name, (0, size))

    def wrapped(self, value: int, width: int) -> None:
        self.note(Effect.OVERFLOW)
        self.runner.findings.overflows.append(Overflow(self.op, value, width))

    def assume_no_overflow(self, value: Expr, within: tuple[int, int]) -> None:
        self.runner.findings.taken_to_fit.add((value, within))

    def name_elements(self, value: AbstractValue, declared: Type, slot: object, why: str = FROM_DATA) -> AbstractValue:
        """Gives symbols to unknown integers, so that two uses of one are seen to agree."""
        if value.contents is not None or not names_its_elements(declared, value.static_shape):
            return value
        count, ends = element_count(value.static_shape) or 0, value_range(declared)
        return known(value.dims, [self.fresh(("element", slot, i), why, *ends) for i in range(count)])

    def conform(self, given: AbstractValue | None, declared: Type, slot: object, why: str) -> AbstractValue:
        """A value as seen through a declared type, such as a block argument's. None stands for any value."""
        if given is not None and declared.shape == given.static_shape and not declared.encoding and not declared.parts:
            return self.name_elements(given, declared, slot) if declared.width else given
        context = OpContext(self.runner, self.frame, self.op, (self.purpose, slot))
        facts, value = Facts(context), Value(declared, None, (0,))
        if given is not None:
            view = Op(self.op.key, [], [value])
            attempt(lambda: facts.copy(value, given, "a value must fit its declared type"), view, facts)
        outcome = conclude([value], facts, why)
        self.knowledge.commit(outcome.statements, self.op, self.frame)
        return self.name_elements(
            self.knowledge.normal(outcome.results[0]), declared, slot, FROM_DATA if given else why
        )


class Onlooker(OpContext):
    """For running a rule again after the analysis, which must stay as it is."""

    def learn_rank(self, unranked: UnknownRank, rank: int) -> tuple[Expr, ...]:
        return self.knowledge.sizes_at(unranked, rank)

    def name_size(self, name: str, size: Expr) -> None:
        pass

    def wrapped(self, value: int, width: int) -> None:
        pass

    def assume_no_overflow(self, value: Expr, within: tuple[int, int]) -> None:
        pass
