"""Reductions and losses."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.algebra import ONE, Expr, any_of, maximum, minimum, product, total
from dimwise.dialects.onnx.node import Node, axes_in, onnx_rule, replaced
from dimwise.rules.facts import Facts
from dimwise.rules.integers import element_type, wrap
from dimwise.rules.op import Value

REDUCTIONS = """
    ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare
"""
_LABELLED = "each label must have its scores"
_WEIGHTED = "each label must have a weight"
_OF_SHAPES: dict[str, Callable[[Sequence[Expr]], Expr]] = {
    "ReduceSum": total,
    "ReduceProd": product,
    "ReduceMax": lambda elements: maximum(*elements),
    "ReduceMin": lambda elements: minimum(*elements),
}


def _reduced(node: Node, x: Value, axes: Sequence[int]) -> Sequence[Expr]:
    return replaced(x, dict.fromkeys(axes, ONE)) if node.int("keepdims", 1) else x.without(*axes)


@onnx_rule(REDUCTIONS)
def reduce(node: Node, facts: Facts) -> None:
    x = node.operand
    if node.int("keepdims", 1):
        facts.same_rank(x, node.result)
    listed = node.integers(facts, "axes", 1)
    if not listed and node.int("noop_with_empty_axes", 0):
        return node.give(facts, x)
    if not listed and not node.int("keepdims", 1):
        node.give(facts, ())
    axes = axes_in(facts, listed, x.rank) if listed else range(x.rank)
    node.give(facts, _reduced(node, x, axes))
    combine, declared = _OF_SHAPES.get(node.op_type.partition("V")[0]), element_type(node.result)
    if (
        combine
        and declared
        and len(set(axes)) == x.rank
        and (x.contents or (x.contents == () and combine in (total, product)))
    ):
        held = wrap(facts, combine(x.contents), declared)
        facts.contents(node.result, None if held is None else [held])
    return None


@onnx_rule("ArgMax ArgMin")
def arg_extreme(node: Node, facts: Facts) -> None:
    x = node.operand
    axis = node.axis(facts, x.rank, 0)
    node.give(facts, _reduced(node, x, [axis]))
    facts.require(any_of([x[axis] >= 1, *(size == 0 for size in x.without(axis))]), "there must be elements to pick")


@onnx_rule("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(node: Node, facts: Facts) -> None:
    scores, labels = node.operands[:2]
    node.give(facts, labels if node.attr("reduction", "mean") == "none" else (), scores)
    if scores.rank < 2:
        facts.fail("the scores need an axis for the batch and one for the classes")
    facts.rank(labels, scores.rank - 1, _LABELLED)
    for count, size in zip(labels, scores.without(1), strict=True):
        # onnxruntime picks the scores with GatherElements, which lets the labels be fewer.
        facts.require(count <= size, _LABELLED)
    facts.require((scores[1] >= 1) | (product(labels) == 0), _LABELLED)
    for weights in node.inputs(2):
        facts.rank(weights, 1, _WEIGHTED)
        facts.require((weights[0] >= 1) | (product(labels) == 0), _WEIGHTED)
        facts.may_need(weights[0] >= scores[1], _WEIGHTED)


@onnx_rule("Det")
def determinant(node: Node, facts: Facts) -> None:
    x = node.operand
    if x.rank < 2:
        facts.fail("it takes matrices")
    facts.equal(x[-1], x[-2], "the matrices must be square")
    node.give(facts, x[:-2])
