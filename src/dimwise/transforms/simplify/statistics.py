"""What became of each check, and how much other work went."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from dimwise.algebra import Cond, Fact
from dimwise.ir.graph import Operation
from dimwise.rules.values import AbstractValue


class Fate(Enum):
    PROVED = auto()  # It cannot fail where it stands.
    IMPLIED = auto()  # It can fail only if one of `others` does.
    MERGED = auto()  # One of `others` now tests the same.
    UNPROVED = auto()
    GUARD = auto()  # It tests for an overflow, which the analysis takes not to happen.
    OPAQUE = auto()  # Too little is known of its operands to write its condition down.
    UNREACHED = auto()  # Its region never runs, or never completes.
    EXPOSED = auto()  # Its function may be called in ways that were not analysed.


class Saving(Enum):
    IDENTITY = auto()  # a broadcast, reshape or cast that changed nothing
    QUERY = auto()  # a size of a computed value, now taken from the inputs
    SHARED = auto()  # a size computation that is a constant, or equals an earlier one
    HINT = auto()  # a dynamic broadcast that was told which dimensions expand
    INLINED = auto()  # a `shape.assuming` that is gone
    JOINED = auto()  # a `shape.assuming` that is now part of the one before


class Tested(NamedTuple):
    """What a check tests: `relation` holds between `operands`, which comes to `condition`."""

    condition: Cond
    relation: str = ""
    operands: Sequence[AbstractValue] = ()


class Verdict(NamedTuple):
    """`facts` are those that a proof needs. Like `statement`, they are found only when an explanation is wanted."""

    fate: Fate
    statement: Tested | None = None
    facts: Sequence[Fact] = ()
    others: Sequence[Operation] = ()


@dataclass
class Statistics:
    """`verdicts` is keyed by the ops of the working copy; `originals` leads back to the user's."""

    explains: bool
    originals: dict[Operation, Operation]
    verdicts: dict[Operation, Verdict] = field(default_factory=dict)
    work: Counter[Saving] = field(default_factory=Counter)

    def original(self, op: Operation) -> Operation:
        return self.originals.get(op, op)

    def take_place(self, new: Operation, old: Operation) -> None:
        self.originals[new] = self.original(old)
