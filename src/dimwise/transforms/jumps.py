"""Regions of several blocks: which blocks stay, and what types they take."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from dimwise.ir.cfg import BlockGraph
from dimwise.ir.dialects import Hook
from dimwise.ir.graph import Operation, Region
from dimwise.ir.types import Type
from dimwise.transforms.plans import Typed
from dimwise.transforms.retyping import join

# The plain jump that a branch is, given the value of its first operand.
settled_jumps = Hook[Callable[[Operation, int], Operation]]("refine")

Refined = Callable[[str, Type], Typed]


def without_dead_blocks(region: Region, refined: Refined) -> Region:
    """Settled branches become jumps, and the blocks that nothing reaches then are left out."""
    if len(region) <= 1:
        return region
    blocks = []
    for block in region:
        last = block.ops[-1]
        if (settle := settled_jumps.find(last.name)) is not None:
            flag = refined(last.operands[0], last.key.operand_types[0]).known
            if flag is not None and flag.constant:
                block = replace(block, ops=[*block.ops[:-1], settle(last, flag.constant[0])])
        blocks.append(block)
    reached = set(BlockGraph(blocks).order)
    return [block for block in blocks if block in reached]


def argument_types(region: Region, refined: Refined, understood: Callable[[Operation], bool]) -> dict[str, list[Type]]:
    """By label. A cast before a branch runs whichever way it goes, so it cannot state what only one target knows."""
    types = {b.label: [refined(*pair).type for pair in zip(b.arguments, b.types, strict=True)] for b in region}
    declared = {block.label: list(block.types) for block in region}
    for last in (block.ops[-1] for block in region if block.ops and block.ops[-1].successors):
        if not understood(last):
            types |= {label: declared[label] for label in last.successors}
        elif len(last.successors) > 1:
            count = sum(len(types[label]) for label in last.successors)
            operands = list(zip(last.operands, last.key.operand_types, strict=True))
            passed = iter(operands[len(operands) - count :])
            for label in last.successors:
                types[label] = [join(own, refined(*next(passed)).type) for own in types[label]]
    return types
