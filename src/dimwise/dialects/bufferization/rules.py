"""The bufferization dialect. Shapes pass between tensors and buffers; elements do not, as a buffer can change."""

from __future__ import annotations

from dimwise.dialects.tensor.rules.sizes import size_result
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.registry import declare, rule
from dimwise.rules.results import as_last_operands, result_counts

declare(["bufferization.dealloc", "bufferization.dealloc_tensor"], pure=False)
result_counts("bufferization.dealloc_tensor")(0)
result_counts("bufferization.dealloc")(lambda key, regions: (kept := as_last_operands(key, regions)) and len(kept))
result_counts("bufferization.materialize_in_destination")(lambda key, _: int(key.operand_types[-1].kind != "memref"))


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
    facts.equal(op.result, op.operand, "the result must have the shape of its source")


@rule("bufferization.materialize_in_destination", pure=False)
def materialize_in_destination(op: Op, facts: Facts) -> None:
    source, destination = op.operands
    facts.equal(source, destination, "the source and its destination must have one shape")
    for result in op.results:
        facts.copy(result, source, "the result must have the shape of its source")
