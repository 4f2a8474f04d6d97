"""One function of the working copy, during one round."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count

from dimwise.ir.dialects import Hook
from dimwise.ir.functions import Function
from dimwise.ir.graph import Block, Operation, OpKey, Region
from dimwise.ir.types import Type
from dimwise.results.records import Check
from dimwise.rules.values import AbstractValue
from dimwise.transforms.dce import Purity
from dimwise.transforms.simplify.observer import DialectObserver
from dimwise.transforms.simplify.reach import View
from dimwise.transforms.simplify.statistics import Statistics
from dimwise.transforms.traits import ASSERTION, Trait


def blocks_within(region: Region) -> list[Block]:
    """Inner blocks come first, so that each may be edited in its turn."""
    found, pending = [], list(region)
    while pending:
        found.append(pending.pop())
        pending += [block for op in found[-1].ops for block in op.blocks]
    return found[::-1]


def rename(ops: Sequence[Operation], names: Mapping[str, str]) -> None:
    untouched = names.keys().isdisjoint
    for op in (inner for outer in ops for inner in outer.walk()) if names else ():
        while not untouched(op.operands):
            op.operands = [names.get(name, name) for name in op.operands]


class Body:
    """A function with its views: one for each set of arguments with which an analysis entered it.

    No edit changes what a remaining value holds, so what the views say stays true through the round.
    """

    def __init__(self, function: Function, views: Sequence[View], purity: Purity, statistics: Statistics) -> None:
        self.function, self.views, self.is_pure, self.statistics = function, views, purity.of_op, statistics
        self.changed = False
        self.definitions: dict[str, Operation] = {}
        self.types: dict[str, Type] = {}
        self.op_keys: set[OpKey] = set()
        self.guards: set[Operation] = set()  # These stay as they are, whatever the analysis says: see `guards`.
        for op in function.op.walk():
            self.define(op)
            for block in op.blocks:
                self.types.update(zip(block.arguments, block.types, strict=True))
        self._replaced: dict[str, str] = {}
        taken = {name.partition(".")[0] for name in self.types if "." in name}
        self._stems = (stem for number in count() if (stem := f"%new{number}") not in taken)

    def define(self, op: Operation) -> None:
        self.op_keys.add(op.key)
        for name, declared in zip(op.results, op.key.result_types, strict=True):
            self.definitions[name], self.types[name] = op, declared

    def new_prefix(self) -> str:
        """No name starts with it yet."""
        return f"{next(self._stems)}."

    def known(self, name: str) -> tuple[AbstractValue, ...] | None:
        """The value in each view."""
        found = tuple([value for _, frame in self.views if (value := frame.values.get(name)) is not None])
        return found if len(found) == len(self.views) else None

    def findings(self, op: Operation) -> list[Check | None]:
        return [observer.finding(frame, op) for observer, frame in self.views]

    def is_proved(self, op: Operation) -> bool:
        return op not in self.guards and all(finding is not None and finding.proved for finding in self.findings(op))

    def has(self, trait: Trait) -> bool:
        return any(op_key in trait for op_key in self.op_keys)

    def checks(self) -> list[Operation]:
        op_keys = {op_key for op_key in self.op_keys if op_key in ASSERTION}
        return [op for op in self.function.op.walk() if op.key in op_keys] if op_keys else []

    def uses(self) -> Counter[str]:
        return Counter([name for op in self.function.op.walk() for name in op.operands])

    def replace(self, old: str, new: str) -> None:
        """Uses follow at `refresh` or `finish_pass`."""
        self._replaced[old] = new
        self.changed = True

    def refresh(self, op: Operation) -> None:
        while not self._replaced.keys().isdisjoint(op.operands):
            op.operands = [self._replaced.get(name, name) for name in op.operands]

    def current(self, name: str) -> str:
        while name in self._replaced:
            name = self._replaced[name]
        return name

    def finish_pass(self) -> None:
        rename([self.function.op], self._replaced)


class DialectSimplifier(DialectObserver):
    """What a dialect adds to one round, where traits do not say enough. It watches each analysis, and then edits."""

    def edit(self, body: Body) -> None:
        """Runs once the proved checks are gone, and before values are replaced."""

    def finish(self, body: Body) -> None:
        """Runs last, once dead code is gone."""


simplifiers = Hook[type[DialectSimplifier]]("simplify")  # by the ops that give it work
