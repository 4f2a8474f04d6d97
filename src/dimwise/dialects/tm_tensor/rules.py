"""The ops that torch-mlir leaves beside linalg. Each result has the shape of its destination, which comes last."""

from __future__ import annotations

from dimwise.dialects.linalg.rules.destinations import pure_on_tensors
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.registry import adapts, rule, terminators
from dimwise.rules.results import as_last_operands, result_counts
from dimwise.rules.traits import same_shape

terminators("tm_tensor.yield")
result_counts("tm_tensor.*")(as_last_operands)


def _into_destinations(op: Op, facts: Facts) -> None:
    for result, destination in zip(reversed(op.results), reversed(op.operands), strict=False):
        facts.alike(result, destination, "a result has the shape of its destination")


@rule("tm_tensor.attention", pure=False)
def attention(op: Op, facts: Facts) -> None:
    _into_destinations(op, facts)
    query, key, value, *masks = op.operands[:-1]
    for other in (key, value):
        facts.equal(other[:-2], query[:-2], "the query, the key and the value must have the same batch sizes")
    facts.equal(key[-1], query[-1], "the query and the key must have the same head size")
    facts.equal(value[-2], key[-2], "there must be a value for each key")
    for mask in masks:
        facts.equal(mask, [*query[:-1], key[-2]], "the mask must have an element for each query and key")


@rule("tm_tensor.scatter", pure=False)
def scatter(op: Op, facts: Facts) -> None:
    _into_destinations(op, facts)
    updates, indices, _ = op.operands
    facts.equal(updates[0], indices[0], "there must be a row of indices for each update")


@rule("tm_tensor.topk", pure=False)
def top_k(op: Op, facts: Facts) -> None:
    _into_destinations(op, facts)
    sources, outputs, axis = op.operands[:-2], op.operands[-2:], op.int("dimension")
    for pair in (sources, outputs):
        same_shape(pair, facts, "values and their indices must have one shape")
    facts.equal(outputs[0].without(axis), sources[0].without(axis), "sizes off the reduced axis must match")


@rule("tm_tensor.sort", pure=False)
def sort(op: Op, facts: Facts) -> None:
    _into_destinations(op, facts)
    same_shape(op.operands, facts, "what is sorted together must have one shape")


@rule("tm_tensor.scan", pure=False)
def scan(op: Op, facts: Facts) -> None:
    _into_destinations(op, facts)
    source, output, accumulator = op.operands
    facts.equal(output, source, "a scan keeps the shape")
    facts.equal(accumulator, source.without(op.int("dimension")), "the accumulator lacks just the scanned axis")


adapts(*(f"tm_tensor.{name}" for name in ("attention", "scan", "scatter", "sort", "topk")))(pure_on_tensors)
