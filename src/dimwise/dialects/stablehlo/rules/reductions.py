"""Ops that work along whole dimensions: reducing, sorting, mapping and normalising."""

from __future__ import annotations

from dimwise.dialects.stablehlo.rules.common import axis_of, check_axes, hlo_rule
from dimwise.dialects.stablehlo.rules.traits import accumulates, has_inputs, one_element_type, result_for_each_operand
from dimwise.dialects.stablehlo.rules.types import moves_elements
from dimwise.dialects.stablehlo.rules.windows import initial_values, reduction_inputs
from dimwise.rules.facts import Facts, Size
from dimwise.rules.op import Op
from dimwise.rules.traits import same_shape


@hlo_rule("reduce", accumulates)
def reduce(op: Op, facts: Facts) -> None:
    operand, axes = reduction_inputs(facts, op.operands, op.results), op.ints("dimensions")  # (C1), (C3)
    if op.result.ranked:
        facts.rank(operand, op.result.rank + len(axes), "the input has the result's dimensions and the reduced ones")
    check_axes(facts, axes, operand.rank, "dimensions")  # (C4), (C5)
    for result in op.results:
        facts.equal(result, operand.without(*axes), "the result has the sizes that are not reduced")  # (C7)
    initial_values(op, facts, operand.without(*axes))


@hlo_rule("sort", has_inputs, result_for_each_operand)  # (C1)
def sort(op: Op, facts: Facts) -> None:
    for result, operand in zip(op.results, op.operands, strict=True):
        moves_elements(facts, result, operand)  # (C2)
    same_shape(op.operands + op.results, facts, "inputs that are sorted together must have one shape")  # (C3)
    axis, rank = op.int("dimension", -1), op.operand.rank
    facts.require(-rank <= axis < rank, f"dimension is {axis}, but the rank is {rank}")  # (C4)


@hlo_rule("map", has_inputs, accumulates)  # (C2)
def map_(op: Op, facts: Facts) -> None:
    axes = op.ints("dimensions")
    facts.require(axes == list(range(len(axes))), "dimensions must list every dimension in order")  # (C3)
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


@hlo_rule("batch_norm_inference batch_norm_training batch_norm_grad", one_element_type)  # (C2)
def batch_norm(op: Op, facts: Facts) -> None:
    whole = [op.operand, op.operands[4], op.result] if op.name.endswith("grad") else [op.operand, op.result]
    same_shape(whole, facts, "the shape must be the operand's")
    axis = axis_of(op, facts, "feature_index", op.operand)  # (C1)
    for value in op.operands + op.results:
        if value not in whole:
            facts.equal(value, [op.operand[axis]], "there must be one element for each feature")
