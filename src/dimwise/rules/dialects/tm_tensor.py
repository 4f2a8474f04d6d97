"""The ops that torch-mlir leaves beside linalg. Each result has the shape of its destination, which comes last."""

from __future__ import annotations

from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.registry import declare, rule
from dimwise.rules.traits import same_shape

declare(["tm_tensor.yield"])


@rule("tm_tensor.attention", "tm_tensor.scatter", "tm_tensor.topk")
def into_destinations(op: Op, facts: Facts) -> None:
    for result, destination in zip(reversed(op.results), reversed(op.operands), strict=False):
        facts.equal(result, destination, "a result has the shape of its destination")
        facts.element(result, destination)


@rule("tm_tensor.sort")
def sort(op: Op, facts: Facts) -> None:
    into_destinations(op, facts)
    same_shape(op.operands, facts, "what is sorted together must have one shape")


@rule("tm_tensor.scan")
def scan(op: Op, facts: Facts) -> None:
    into_destinations(op, facts)
    source, output, accumulator = op.operands
    facts.equal(output, source, "a scan keeps the shape")
    facts.equal(accumulator, source.without(op.int("dimension")), "the accumulator lacks just the scanned axis")
