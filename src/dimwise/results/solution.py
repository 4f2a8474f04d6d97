"""A question for the engine, and its answer. Rewrites, costs and presentation see no more of the engine than this."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import NamedTuple, Protocol

from dimwise.algebra import Cond, Expr, Fact, Prover
from dimwise.ir.functions import SymbolTable
from dimwise.ir.graph import Block, Operation, OpKey
from dimwise.results.inputs import Assumptions, Inputs
from dimwise.results.records import Conflict, Frame, Mode, Origin, Overflow
from dimwise.results.skeleton import Skeleton
from dimwise.results.symbols import DataSymbols
from dimwise.rules.facts import Context, Options
from dimwise.rules.registry import Registry, Rule
from dimwise.rules.values import AbstractValue, UnknownRank

Outcomes = Mapping[tuple[object, ...], list[AbstractValue]]  # from an op's key and its operands, to its results


class Vantage(Protocol):
    """What a watcher may see and do where the analysis now stands. `indices` are those of the loop around it."""

    @property
    def store(self) -> Prover: ...
    @property
    def indices(self) -> Sequence[Expr]: ...
    def fresh(self, frame: Frame, op: Operation, slot: object, why: str, low: float, high: float) -> Expr: ...
    def assume(self, condition: Cond, origin: Origin) -> None: ...


class Watcher(Protocol):
    """Looks on while the facts of each place are in force. An op may be visited again; the last visit counts."""

    def started(self, vantage: Vantage) -> None: ...

    def follows(self, op: Operation) -> bool:
        """Whether to run the op's regions even if they have no bearing on shapes."""

    def entered(self, frame: Frame, op: Operation, block: Block) -> None:
        """The arguments of a block that `op` runs have their values."""

    def visited(self, frame: Frame, op: Operation) -> None:
        """The op's results have their values."""


class Watch(NamedTuple):
    """How to follow an analysis.

    Attributes:
        trusts_checks: whether, in FORWARD mode, what a check tests is known after it.
        auditor: is shown each precondition and check before it is taken in, with the facts then in force.
        conflicts: if given, an op's conflict is added here, and the analysis goes on without that op.
        skeletons: in FORWARD mode, only the first op of each kind is visited in these blocks. That may raise Uneven.
        outcomes: results that hold whatever else is known, so that the rule need not run.
    """

    watcher: Watcher | None = None
    trusts_checks: bool = True
    symbols: DataSymbols | None = None
    auditor: Callable[[Prover, Fact], None] | None = None
    conflicts: dict[Operation, Conflict] | None = None
    skeletons: Mapping[Block, Skeleton] = MappingProxyType({})
    outcomes: Outcomes = MappingProxyType({})


@dataclass(frozen=True)
class Problem:
    """A function to analyse, and the rules to do it with. `engine.run.pose` makes one."""

    table: SymbolTable
    inputs: Inputs
    registry: Registry
    options: Options
    solver: Callable[[Problem, Assumptions, Mode, Watch], Solution]
    run_alone: dict[Operation, Mapping[str, AbstractValue]] = field(default_factory=dict, compare=False)  # a cache

    @property
    def exhaustive(self) -> Problem:
        """The same, where no rule may presume the usual case."""
        return replace(self, options=replace(self.options, exhaustive=True), run_alone={})

    def solve(self, assumptions: Assumptions, mode: Mode, watch: Watch | None = None) -> Solution:
        """Raises Conflict."""
        return self.solver(self, assumptions, mode, watch or Watch())


@dataclass(frozen=True, eq=False)
class Solution:
    """A finished analysis.

    Attributes:
        checked_until: in FORWARD mode, counts the ops of the entry block up to the last that may stop the program.
        steps: how many ops were visited.
        normal: gives a value of a frame its final form. In FULL mode, facts found later bear on earlier values.
        assuming: while this is open, the answers also rest on assumptions that extend its own. Raises Conflict.
        define: takes in an equation that defines a new symbol, and so rules out no run.
        onlooker: a context in which to run an op's rule again, without effect.
        names: the names that an exporter gave to integers, each with the depth of the call where it did.
        stuck: the ops whose rules, on some visit, would have said more had more been known.
        alternatives: for a size that data picks among branches, the sizes that it may be.
        outcomes: of the visits that did nothing but give their results, in code that is sure to run.
        taken_to_fit: integers that were assumed not to overflow, each with the range of its type.
        presumed: the assumptions that rules made with `Facts.presumes`. The store has them as preconditions.
        unportable: each reason why some implementation refuses the program, with the first op that it holds of.
        trace: in TRACE mode, the facts that were met.
    """

    problem: Problem
    assumptions: Assumptions
    mode: Mode
    frame: Frame
    checked_until: int
    steps: int
    store: Prover
    ranks: Mapping[UnknownRank, int]
    symbols: DataSymbols
    trace: Sequence[Fact]
    normal: Callable[[AbstractValue], AbstractValue]
    rule: Callable[[OpKey], Rule | None]
    assuming: Callable[[Assumptions], AbstractContextManager[None]]
    define: Callable[[Cond], None]
    onlooker: Callable[[Frame, Operation], Context]
    unknown_ops: Mapping[str, Operation]
    names: Mapping[str, tuple[int, Expr]]
    stuck: Mapping[Operation, Frame]
    overflows: Sequence[Overflow]
    alternatives: Mapping[Expr, Set[Expr]]
    outcomes: Outcomes
    taken_to_fit: Set[tuple[Expr, tuple[int, int]]]
    presumed: Set[str]
    unportable: Mapping[str, Operation]

    @property
    def assumed_no_overflow(self) -> bool:
        """False if all that was taken to fit its type has since turned out to be a constant that does."""
        settled = ((self.store.simplify(value).value, within) for value, within in self.taken_to_fit)
        return any(value is None or not low <= value <= high for value, (low, high) in settled)
