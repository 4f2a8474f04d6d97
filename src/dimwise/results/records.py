"""What an analysis leaves behind."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple
from weakref import ref

from dimwise.algebra import FALSE, TRUE, Cond, Expr, Fact, Symbol
from dimwise.ir.functions import Function
from dimwise.ir.graph import Block, Operation
from dimwise.results.cells import Cell, Cells, Link
from dimwise.results.skeleton import Skeleton
from dimwise.rules.facts import Kind
from dimwise.rules.values import AbstractValue


class Mode(Enum):
    FULL = "full"  # Every fact is used, in both directions. The answers hold on runs that complete.
    FORWARD = "forward"  # Only types, assumptions and earlier checks are used. The answers hold once a value exists.
    TRACE = "trace"  # Facts are written down and not used, so each is in terms of the inputs.


class Check(NamedTuple):
    """A run-time check or a witness. In FORWARD mode, `proved` says that it cannot fail, given the checks before it.

    `condition` is None if it cannot be written down. `basis` holds the facts in force there, if a watcher looks on.
    """

    condition: Cond | None
    proved: bool
    basis: tuple[Fact, ...]


class Runs(NamedTuple):
    """How often a region runs each time that its op does: if `guard` holds, once for each index below each count.

    For a loop that carries values, `ends` says what their symbols stand for in its first iteration and in its last.
    """

    guard: Cond = TRUE
    indices: tuple[Expr, ...] = ()
    counts: tuple[Expr, ...] = ()
    ends: Sequence[Mapping[Symbol, Expr]] = ()


@dataclass(eq=False, slots=True, weakref_slot=True)
class Frame:
    """One function, analysed for one set of arguments. Calls with the same arguments may share it.

    A value is missing from `values` if its region never runs, or holds nothing dynamic.
    `runs` is keyed by the first block of a region, and leaves out a region that may run any number of times.
    `most_iterations` bounds the symbols that count the iterations of loops which data may stop early.
    `deeper` has frames that are listed and never rewritten: that of an indirect call, and for a recursive call that
    was not followed, one that describes each call from there on.
    """

    function: Function
    caller: Frame | None = None
    call: Operation | None = None
    depth: int = 0
    values: dict[str, AbstractValue] = field(default_factory=dict)
    callees: dict[Operation, Frame] = field(default_factory=dict)
    deeper: dict[Operation, Frame] = field(default_factory=dict)
    checks: dict[Operation, Check] = field(default_factory=dict)
    runs: dict[Block, Runs] = field(default_factory=dict)
    most_iterations: dict[Symbol, Expr] = field(default_factory=dict)
    results: list[AbstractValue] = field(default_factory=list)
    place: tuple[int, ...] | None = None
    skeleton: Skeleton | None = None  # if set, only the first op of each of its kinds was visited
    demands: Cells | None = None  # set where the function has values whose types carry bounds


class Overflow(NamedTuple):
    """At the sizes given, `op` computes an integer that does not fit in its type."""

    op: Operation
    value: int
    width: int


class Origin(NamedTuple):
    """Where a fact came from. An assumption has no op."""

    kind: Kind
    reason: str
    op: Operation | None = None
    frame: Frame | None = None
    sides: tuple[Expr, Expr] | None = None


class Unknown(NamedTuple):
    """The source of a symbol that the inputs do not define.

    It must not keep its frame alive. The intern tables hold a symbol for as long as some formula over it lives, and the
    frame holds such formulas, so neither would ever be freed.
    """

    why: str
    op: Operation | None = None
    weak_frame: ref[Frame] | None = None

    @property
    def frame(self) -> Frame | None:
        return self.weak_frame() if self.weak_frame else None


class Conflict(Exception):
    """A fact does not fit those before it."""

    unconditional = False  # whether the program is refused even if it never gets there
    overflows: Sequence[Overflow] = ()  # those met on the way here, which may be the cause

    def __init__(self, condition: Cond, origin: Origin) -> None:
        super().__init__(origin.reason)
        self.condition, self.origin = condition, origin


class Shortfall(Conflict):
    """More is demanded of a value than it has. `chain` leads from the value to the op that first asked."""

    unconditional = True

    def __init__(self, frame: Frame, name: str, cell: Cell, axis: int, side: int, chain: list[Link]) -> None:
        reason = "it reads beyond the bounds of its operand"
        super().__init__(FALSE, Origin(Kind.PRECONDITION, reason, chain[0].edge.op, frame))
        self.frame, self.name, self.cell, self.axis, self.side, self.chain = frame, name, cell, axis, side, chain


class Unmet(Conflict):
    """An op cannot pass on what is demanded of it."""

    unconditional = True

    def __init__(self, frame: Frame, op: Operation, reason: str) -> None:
        super().__init__(FALSE, Origin(Kind.PRECONDITION, reason, op, frame))
        self.frame = frame
