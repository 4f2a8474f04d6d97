"""Ops that keep the elements and their order, and change the shape."""

from __future__ import annotations

from dimwise.algebra import product
from dimwise.dialects.tensor.rules.sizes import mixed_lists
from dimwise.ir.types import MAX_RANK
from dimwise.rules.arithmetic.reshapes import same_count
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.registry import rule


def _same_elements(op: Op, facts: Facts) -> None:
    facts.element(op.result, op.operand)
    op.result.contents, op.result.fractions = op.operand.contents, op.operand.fractions


@rule("tensor.reshape")
def reshape(op: Op, facts: Facts) -> None:
    source, shape = op.operands
    _same_elements(op, facts)
    if op.result.ranked:
        facts.equal(shape, [op.result.rank], "a shape operand must have one element for each dimension")
    if shape.contents is not None:
        facts.equal(op.result, shape.contents, "the result has the shape that its operand gives")
    elif not op.result.ranked:
        length = facts.constant(shape[0])
        if length is None or length > MAX_RANK:
            return
        facts.rank(op.result, length)
    same_count(facts, source.shape, op.result.shape)


@rule("tensor.collapse_shape")
def collapse_shape(op: Op, facts: Facts) -> None:
    groups = op.attr("reassociation")
    _same_elements(op, facts)
    if not groups:
        facts.equal(op.operand, [1] * op.operand.rank, "only sizes of 1 collapse to rank 0")
    facts.equal(op.result, [product(op.operand.at(group)) for group in groups], "collapsed sizes multiply")


@rule("tensor.expand_shape")
def expand_shape(op: Op, facts: Facts) -> None:
    groups = op.attr("reassociation")
    (sizes,) = mixed_lists(op, facts, op.operands[1:], "static_output_shape")
    _same_elements(op, facts)
    facts.rank(op.operand, len(groups), "there must be one group for each dimension of the source")
    facts.equal(op.result, sizes, "the result has the sizes of `output_shape`")
    if not groups:
        facts.equal(sizes, [1] * len(sizes), "rank 0 expands only to sizes of 1")
    for axis, group in enumerate(groups):
        reason = f"the sizes that dimension {axis} is split into must multiply to it"
        same_count(facts, [op.operand[axis]], [sizes[i] for i in group], reason)
