"""One function of the working copy, during one round."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count

from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import Block, Operation, Region
from dimwise.ir.types import Type
from dimwise.rules.registry import Registry
from dimwise.rules.values import AbstractValue
from dimwise.transforms.dce import Purity
from dimwise.transforms.simplify.kinds import ASSUMING
from dimwise.transforms.simplify.observer import Finding
from dimwise.transforms.simplify.reach import View
from dimwise.transforms.simplify.statistics import Statistics


class Effects:
    """Tells the ops that only give results from those that may also stop the program, or do anything else."""

    def __init__(self, table: SymbolTable, registry: Registry) -> None:
        self._table = table
        self._purity = Purity(registry, lambda op: None)
        self._functions: dict[Function, bool] = {}

    def is_pure(self, op: Operation, within: Function) -> bool:
        if op.key.name == "func.call":
            callee = self._table.resolve(within, op.key.get("callee"))
            return callee is not None and self._is_pure_function(callee)
        if op.key.name == ASSUMING or not self._purity.of_key(op.key):
            return False
        return not op.regions or False not in [self._is_pure_region(region, within) for region in op.regions]

    def _is_pure_region(self, region: Region, within: Function) -> bool:
        """Several blocks may loop for ever."""
        for op in region[0].ops if len(region) == 1 else ():  # `all` would recurse on the C stack.
            if not self.is_pure(op, within):
                return False
        return len(region) <= 1

    def _is_pure_function(self, function: Function) -> bool:
        if function not in self._functions:
            self._functions[function] = False  # So a recursive one stays.
            self._functions[function] = bool(function.body) and self._is_pure_region(function.body, function)
        return self._functions[function]


def blocks_within(region: Region) -> list[Block]:
    """Inner blocks come first, so that each may be edited in its turn."""
    found, pending = [], list(region)
    while pending:
        found.append(pending.pop())
        pending += [block for op in found[-1].ops for inner in op.regions for block in inner]
    return found[::-1]


def rename(ops: Sequence[Operation], names: Mapping[str, str]) -> None:
    untouched = names.keys().isdisjoint
    for op in (inner for outer in ops for inner in outer.walk()) if names else ():
        while not untouched(op.operands):
            op.operands = [names.get(name, name) for name in op.operands]


class Body:
    """What is known of a value stays true through the round, as every edit keeps each value that it leaves."""

    def __init__(self, function: Function, views: Sequence[View], effects: Effects, statistics: Statistics) -> None:
        self.function, self.views, self.statistics = function, views, statistics
        self.changed = False
        self.definitions: dict[str, Operation] = {}
        self.types: dict[str, Type] = {}
        self.op_names: set[str] = set()
        self.guards: set[Operation] = set()  # These stay as they are, whatever the analysis says: see `guards`.
        for op in function.op.walk():
            self.define(op)
            for block in (block for region in op.regions for block in region):
                self.types.update(zip(block.arguments, block.types, strict=True))
        self._effects = effects
        self._replaced: dict[str, str] = {}
        taken = {name.partition(".")[0] for name in self.types if "." in name}
        self._stems = (stem for number in count() if (stem := f"%new{number}") not in taken)

    def define(self, op: Operation) -> None:
        self.op_names.add(op.key.name)
        for name, declared in zip(op.results, op.key.result_types, strict=True):
            self.definitions[name], self.types[name] = op, declared

    def new_prefix(self) -> str:
        """No name starts with it yet."""
        return f"{next(self._stems)}."

    def known(self, name: str) -> tuple[AbstractValue, ...] | None:
        """The value in each view."""
        found = tuple([value for _, frame in self.views if (value := frame.values.get(name)) is not None])
        return found if len(found) == len(self.views) else None

    def findings(self, op: Operation) -> list[Finding | None]:
        return [observer.finding(frame, op) for observer, frame in self.views]

    def is_proved(self, op: Operation) -> bool:
        return op not in self.guards and all(finding is not None and finding.proved for finding in self.findings(op))

    def is_pure(self, op: Operation) -> bool:
        return self._effects.is_pure(op, self.function)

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
