"""Ops that work along whole dimensions: reducing, sorting, mapping and normalising."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.dialects.stablehlo.rules.common import accumulates, axis_of, check_axes, check_count, hlo_rule
from dimwise.dialects.stablehlo.rules.types import moves_elements, same_element
from dimwise.dialects.stablehlo.rules.windows import initial_values, reduction_inputs
from dimwise.rules.facts import Facts, Size
from dimwise.rules.op import Op, Value
from dimwise.rules.traits import same_shape


@hlo_rule("reduce")
def reduce(op: Op, facts: Facts) -> None:
    accumulates(op, op.results)
    operand, axes = reduction_inputs(facts, op.operands, op.results), op.ints("dimensions")  # (C1), (C3)
    if op.result.ranked:
        facts.rank(operand, op.result.rank + len(axes), "the input has the result's dimensions and the reduced ones")
    check_axes(facts, axes, operand.rank, "dimensions")  # (C4), (C5)
    for result in op.results:
        facts.equal(result, operand.without(*axes), "the result has the sizes that are not reduced")  # (C7)
    initial_values(op, facts, operand.without(*axes))


@hlo_rule("sort")
def sort(op: Op, facts: Facts) -> None:
    if not op.operands:
        facts.fail("there must be one input at least")  # (C1)
    check_count(facts, op.results, len(op.operands), "the list of results")
    for result, operand in zip(op.results, op.operands, strict=True):
        moves_elements(facts, result, operand)  # (C2)
    same_shape(op.operands + op.results, facts, "inputs that are sorted together must have one shape")  # (C3)
    axis, rank = op.int("dimension", -1), op.operand.rank
    if not -rank <= axis < rank:  # (C4)
        facts.fail(f"dimension is {axis}, but the rank is {rank}")


@hlo_rule("map")
def map_(op: Op, facts: Facts) -> None:
    if not op.operands:
        facts.fail("there must be one input at least")  # (C2)
    accumulates(op, op.results)
    axes = op.ints("dimensions")
    if axes != list(range(len(axes))):  # (C3)
        facts.fail("dimensions must list every dimension in order")
    facts.rank(op.operand, len(axes), "dimensions must list every dimension")
    same_shape(op.operands + op.results, facts, "inputs that are mapped together must have one shape")  # (C1)


def top_k(op: Op, facts: Facts, k: Size) -> None:
    values, indices = op.results
    moves_elements(facts, values, op.operand)
    indices.element = indices.element or "i32"
    if not facts.same_rank(op.operand, values, indices):
        facts.fail("the operand must have a dimension to choose along")
    facts.require(op.operand[-1] >= k, "k cannot exceed the size of the last dimension")
    for result in op.results:
        facts.equal(result, [*op.operand[:-1], k], "the result has k elements in its last dimension")


def _batch_norm(op: Op, facts: Facts, whole: Sequence[Value], per_feature: Sequence[Value]) -> None:
    same_element(facts, *op.operands, *op.results)  # (C2)
    same_shape(whole, facts, "the shape must be the operand's")
    axis = axis_of(op, facts, "feature_index", op.operand)  # (C1)
    for value in per_feature:
        facts.equal(value, [op.operand[axis]], "there must be one element for each feature")


@hlo_rule("batch_norm_inference batch_norm_training")
def batch_norm(op: Op, facts: Facts) -> None:
    _batch_norm(op, facts, [op.operand, op.result], op.operands[1:] + op.results[1:])


@hlo_rule("batch_norm_grad")
def batch_norm_grad(op: Op, facts: Facts) -> None:
    _batch_norm(op, facts, [op.operand, op.operands[4], op.result], op.operands[1:4] + op.results[1:])
