"""The bufferization dialect. Shapes pass between tensors and buffers; elements do not, as a buffer can change."""

from __future__ import annotations

from dimwise.dialects.tensor.rules.sizes import size_result
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.registry import declare, rule

declare(["bufferization.dealloc", "bufferization.dealloc_tensor"], pure=False)


@rule("bufferization.alloc_tensor", pure=False)
def alloc_tensor(op: Op, facts: Facts) -> None:
    sizes, copied, _ = op.segments()
    if copied:
        facts.copy(op.result, copied[0], "a copy must have the shape of its source")
    else:
        size_result(op, facts, sizes)


@rule("bufferization.to_tensor", "bufferization.to_buffer", "bufferization.clone", pure=False)
def convert(op: Op, facts: Facts) -> None:
    if op.result.type is None:
        facts.element(op.result, op.operand)
    # Other dialects have tensor-like and buffer-like types, whose shapes cannot be read.
    if op.operand.shaped and op.result.shaped:
        facts.equal(op.result, op.operand, "the result must have the shape of its source")


@rule("bufferization.materialize_in_destination", pure=False)
def materialize_in_destination(op: Op, facts: Facts) -> None:
    source, destination = op.operands
    facts.equal(source, destination, "the source and its destination must have one shape")
    for result in op.results:
        facts.copy(result, source, "the result must have the shape of its source")
