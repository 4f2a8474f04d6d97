"""Joins a `shape.assuming` to the one before it."""

from __future__ import annotations

from dimwise.dialects.shape.simplify.kinds import ALL, ASSUMING, UNGUARDED
from dimwise.ir.graph import Block, Operation, make_op_key
from dimwise.transforms.keys import edited
from dimwise.transforms.simplify.body import Body, blocks_within, rename
from dimwise.transforms.simplify.statistics import Saving
from dimwise.transforms.traits import RESTRICTS_INDICES


def join_adjacent(body: Body) -> None:
    """This moves ops above a check that their facts may rest on, so it must be the last edit of its round."""
    if body.has(RESTRICTS_INDICES):
        return
    for block in blocks_within(body.function.body):
        done: list[Operation] = []
        for op in block.ops:
            start = _partner(body, done, op) if op.name == ASSUMING else None
            if start is None:
                done.append(op)
            else:
                first, *between = done[start:]
                done[start:] = [*between, *_joined(body, first, op)]
        block.ops = done


def _partner(body: Body, done: list[Operation], second: Operation) -> int | None:
    """The second witness will be tested before the first region runs, so that region must do nothing to be seen."""
    start = len(done) - 1
    while start >= 0 and done[start].name in UNGUARDED:
        start -= 1
    if start < 0 or done[start].name != ASSUMING:
        return None
    first, *between = done[start:]
    if any(name in first.results for op in (*between, second) for name in op.operands):
        return None
    return start if all(map(body.is_pure, first.regions[0][0].ops)) else None


def _joined(body: Body, first: Operation, second: Operation) -> list[Operation]:
    (*early, early_yield), (*late, late_yield) = (op.regions[0][0].ops for op in (first, second))
    rename([*late, late_yield], dict(zip(first.results, early_yield.operands, strict=True)))
    witness = first.key.operand_types[0]
    operands = [first.operands[0], second.operands[0]]
    both = Operation(make_op_key(ALL, [witness] * 2, [witness]), operands, [f"{body.new_prefix()}0"], second.location)
    types = first.key.result_types + second.key.result_types
    yielded = [*early_yield.operands, *late_yield.operands]
    last = Operation(edited(late_yield.key, operand_types=types), yielded, (), late_yield.location)
    op_key, results = edited(first.key, result_types=types), [*first.results, *second.results]
    joined = Operation(op_key, both.results, results, first.location, [[Block(ops=[*early, *late, last])]])
    body.statistics.take_place(joined, first)
    body.statistics.work[Saving.JOINED] += 1
    body.changed = True
    return [both, joined]
