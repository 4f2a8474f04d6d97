"""The *structure* of an op is all of it but the names of its values and its locations. A large model has few."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from dimwise.ir.graph import Block, Operation


@dataclass(eq=False)
class BlockPattern:
    """What blocks have in common that differ only in their keys and types, as refinements at different sizes do.

    Attributes:
        ops: those of one such block, for their values and locations.
        groups: a number for each op. In any one block, ops of the same number have the same keys and types.
    """

    ops: Sequence[Operation]
    groups: Sequence[int]


class PatternedBlock(Block):
    """Its ops are made when they are first asked for. `op_at` gives one by its position, and always the same one."""

    def __init__(self, like: Block, pattern: BlockPattern, op_at: Callable[[int], Operation]) -> None:
        self.label, self.arguments, self.types, self.locations = like.label, like.arguments, like.types, like.locations
        self.pattern, self.op_at = pattern, op_at

    def __getattr__(self, name: str) -> Any:
        if name != "ops":
            raise AttributeError(name)
        self.ops = list(map(self.op_at, range(len(self.pattern.ops))))
        return self.ops


def structure_of(op: Operation) -> tuple[Hashable, list[str]]:
    """What such ops share, and what sets this one apart: its values and locations, each once, in a fixed order.

    `add(%a, %a)` and `add(%a, %b)` differ in structure. So the lists of two ops of one structure match up one to one.
    """
    structure: list[object] = []
    words: list[str] = []
    ops = [op]
    for inner in ops:
        structure += inner.key, len(inner.regions), *inner.successors
        words += *inner.operands, *inner.results, inner.location
        for region in inner.regions:
            structure.append(len(region))
            for block in region:
                structure += block.label, len(block.ops), len(block.locations), *block.types
                words += *block.arguments, *block.locations
                ops += block.ops
    firsts: dict[str, int] = {}
    return (*structure, *map(firsts.setdefault, words, count())), list(firsts)


def is_value(word: str) -> bool:
    """Or else it is a location."""
    return word.startswith("%")


def substituted(op: Operation, change: Callable[[str], str]) -> Operation:
    """A copy with `change` applied to each name of a value and to each location."""
    regions = []
    for region in op.regions:
        blocks = []
        for block in region:
            ops = [substituted(inner, change) for inner in block.ops]
            arguments, locations = [*map(change, block.arguments)], [*map(change, block.locations)]
            blocks.append(Block(block.label, arguments, block.types, ops, locations))
        regions.append(blocks)
    operands, results = [*map(change, op.operands)], [*map(change, op.results)]
    return Operation(op.key, operands, results, change(op.location), regions or (), op.successors)
