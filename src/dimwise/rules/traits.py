"""Ready-made rules. Each states equalities, so it infers in both directions and verifies as well."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import ShapeRule


def same_shape(values: Sequence[Value], facts: Facts, reason: str = "the shapes must match") -> None:
    """All are compared with one whose rank is known, and so, equality being transitive, with each other."""
    anchor = next((value for value in values if value.ranked), None) or (values[0] if values else None)
    for value in values:
        if anchor is not None and value is not anchor:
            facts.equal(anchor, value, reason)


def _same_shape_or_all_scalars(values: Sequence[Value], facts: Facts) -> None:
    typed = [value for value in values if value.type is not None]
    scalars = [value.type for value in typed if not value.shaped]
    if scalars and facts.options.strict_scalars:
        facts.fail(f"{scalars[0]} has no shape, and scalars are refused")
    if scalars and len(scalars) < len(typed):
        facts.fail(f"the shapes must match, but {scalars[0]} is a scalar beside a shaped value")
    same_shape(values, facts)


def same_operands_shape(op: Op, facts: Facts) -> None:
    _same_shape_or_all_scalars(op.operands, facts)


def same_operands_and_result_shape(op: Op, facts: Facts) -> None:
    _same_shape_or_all_scalars(op.operands + op.results, facts)


def same_operands_and_result_element_type(op: Op, facts: Facts) -> None:
    values = op.operands + op.results
    element = next((value.element for value in values if value.element is not None), None)
    for value in values:
        facts.element(value, element)


def same_operands_and_result_type(op: Op, facts: Facts) -> None:
    values = op.operands + op.results
    types = [value.type for value in values if value.type is not None]
    if len({declared.shaped for declared in types}) > 1:
        facts.fail("the types must match, but a scalar stands beside a shaped value")
    same_operands_and_result_element_type(op, facts)
    same_shape(values, facts)
    for result in op.results:
        if result.encoding is None and op.operands:
            result.encoding = op.operand.encoding


def elementwise(op: Op, facts: Facts) -> None:
    """Scalar operands may stand beside shaped ones, which share one shape with all results."""
    shaped = [value for value in op.operands if value.shaped]
    for result in op.results:
        if result.type is not None and result.shaped != bool(shaped):
            facts.fail("a result must be shaped just when an operand is")
        if not shaped:
            facts.rank(result, 0)
    if shaped:
        same_shape(shaped + op.results, facts)


def broadcastable(op: Op, facts: Facts) -> None:
    ranked = [operand for operand in op.operands if operand.ranked]
    common = facts.broadcast_shapes(*ranked)
    for result in op.results:
        if len(ranked) == len(op.operands):
            facts.equal(result, common, "the result must have the broadcast shape")
            continue
        facts.stuck = True
        if result.ranked:
            if result.rank < len(common):
                facts.fail("the result's rank is less than an operand's")
            for size, part in zip(reversed(result.shape), reversed(common), strict=False):
                facts.require((part == 1) | (part == size), "an operand must broadcast to the result")
        elif len(op.operands) - len(ranked) == 1 and not common:
            facts.equal(result, next(operand for operand in op.operands if not operand.ranked))


TRAITS: dict[str, ShapeRule] = {
    "SameOperandsShape": same_operands_shape,
    "SameOperandsAndResultShape": same_operands_and_result_shape,
    "SameOperandsAndResultType": same_operands_and_result_type,
    "SameOperandsAndResultElementType": same_operands_and_result_element_type,
    "Elementwise": elementwise,
    "Broadcastable": broadcastable,
}
