"""How one op is refined. A dialect registers a refiner only where new types alone would not do.

By default an op with a rule takes its operands as they now are and gets the refined result types, while its
regions keep the types of their arguments and yields. An op without a rule keeps all its types, between casts.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dimwise.ir.attributes import Dense, SymbolRef
from dimwise.ir.dialects import Hook, dialect_of
from dimwise.ir.functions import Function
from dimwise.ir.graph import OpKey
from dimwise.ir.types import Type
from dimwise.rules.registry import Rule, target_of
from dimwise.rules.values import AbstractValue
from dimwise.transforms.building import Builder, Slot
from dimwise.transforms.keys import edited
from dimwise.transforms.retyping import meet


@dataclass
class RegionRewriter:
    """The types that a region's entry block will take, and that its terminators will yield.

    Attributes:
        refined: the best types known for the arguments.
        yields: None to leave the terminator to its own refiner.
        runs: False if the analysis found that the region never runs, or had no need to look at it.
        never_entered: no run gets to it, not even one that would stop there.
        passes_through: it is to do nothing but yield its arguments.
        effects_only: no op that has a result may stand in the region, so new casts and constants go before its op.
        one_op: it holds a single op beside its terminator, so they go there too.
    """

    arguments: list[Type]
    refined: list[Type]
    yields: list[Type] | None
    runs: bool
    blocks: int
    never_entered: bool = False
    passes_through: bool = False
    effects_only: bool = False
    one_op: bool = False


class OpRewriter(Builder):
    """An op being refined. Change its fields, or add ops before it with the methods of `Builder`.

    Attributes:
        key: the op as it was.
        operands: what it will take; at first its operands, with their refined types.
        results: what is known of its results.
        wanted: the refined result types. Users of the results get these whatever the refiner does.
        types: the result types that the op itself will have. Where one is not the wanted type, a cast follows.
        rule: the rule by which it was analysed.
        function: finds a function that it names, as that was before the rewrite.
    """

    def __init__(
        self,
        op_key: OpKey,
        operands: list[Slot],
        results: Sequence[AbstractValue | None],
        wanted: Sequence[Type],
        regions: list[RegionRewriter],
        native: str,
    ) -> None:
        super().__init__(len(operands), native)
        self.key, self.name, self.dialect = op_key, op_key.name, dialect_of(op_key.name)
        self.operands, self.results, self.regions = operands, results, regions
        self.wanted, self.types = tuple(wanted), list(wanted)
        self.changes: dict[str, str | None] = {}
        self.replacement: list[Slot] | None = None
        self.inlined: int | None = None
        self.rule: Rule | None = None
        self.function: Callable[[SymbolRef], Function | None] = lambda symbol: None

    def attr(self, name: str, default: Any = None) -> Any:
        return self.key.get(name, default)

    def ints(self, name: str) -> list[int]:
        value = self.key.get(name, ())
        return [int(element) for element in (value.values or () if isinstance(value, Dense) else value)]

    def set(self, name: str, text: str) -> None:
        self.changes[name] = text

    def drop(self, *names: str) -> None:
        self.changes.update(dict.fromkeys(names))

    def rename(self, name: str) -> None:
        """Makes it another op of its own dialect."""
        self.name = f"{self.dialect}.{name}"

    def retype(self, index: int, wanted: Type) -> None:
        """Casts an operand, if need be."""
        self.operands[index] = self.cast(self.operands[index], wanted)

    def reshape_operand(self, index: int, shape: Sequence[int | None]) -> None:
        self.retype(index, self.operands[index].type.with_shape(shape))

    def tie(self, operand: int, result: int = 0) -> None:
        """Gives an operand and a result one shape, with every size that either has. A memref op may lack the result."""
        if result < len(self.types):
            self.retype(operand, meet(self.operands[operand].type, self.types[result]))
            self.types[result] = meet(self.types[result], self.operands[operand].type)

    def keep_declared(self) -> None:
        """Leaves the op just as it was, between casts."""
        for index, declared in enumerate(self.key.operand_types):
            self.retype(index, declared)
        self.types = list(self.key.result_types)

    def replace(self, values: Sequence[Slot]) -> None:
        """The op goes, and these values take the place of its results."""
        self.replacement = list(values)

    def inline(self, region: int) -> None:
        """The op goes, and this region, of one block, runs in its place. Any arguments are the last operands."""
        self.inlined = region

    def finish(self) -> list[Slot]:
        """Adds the op itself, and returns the results with their wanted types."""
        results = self.replacement
        if results is None:
            op_key = edited(self.key, self.changes, self.name, [slot.type for slot in self.operands], self.types)
            results = self.add(op_key, self.operands, None)
        return [self.cast(slot, wanted) for slot, wanted in zip(results, self.wanted, strict=True)]


Refiner = Callable[[OpRewriter], None]

refiner = Hook[Refiner]("refine")


def ties_destination(rewriter: OpRewriter) -> None:
    """The result has the type of the second operand."""
    rewriter.tie(1)


def is_cast(rewriter: OpRewriter) -> None:
    """The op goes. A new cast follows anyway if its operand does not have the wanted type."""
    rewriter.replace(rewriter.operands[:1])


def is_assertion(rewriter: OpRewriter) -> None:
    """The op goes if its operand is true."""
    if rewriter.operands[0].constant == [1]:
        rewriter.replace([])


def find_refiner(op_key: OpKey) -> Refiner | None:
    return refiner.find(op_key.name, target_of(op_key))
