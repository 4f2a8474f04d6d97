"""Ready-made rules, after MLIR's traits. Each states equalities, so it infers in both directions and verifies too."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.rules.arithmetic.broadcasts import broadcast_values
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import ShapeRule


def same_shape(values: Sequence[Value], facts: Facts, reason: str = "the shapes must match") -> None:
    """All are compared with one whose rank is known, and so, equality being transitive, with each other."""
    anchor = next((value for value in values if value.ranked), None) or (values[0] if values else None)
    for value in values:
        if anchor is not None and value is not anchor:
            facts.equal(anchor, value, reason)


def _operands_and_results(op: Op, facts: Facts) -> list[Value]:
    if not op.operands or not op.results:
        facts.fail("there must be an operand and a result at least")
    return op.operands + op.results


def _same_shape_or_all_scalars(values: Sequence[Value], facts: Facts, refuse_scalars: bool) -> None:
    typed = [value for value in values if _kind(value) not in (None, "opaque")]
    scalars = [value.type for value in typed if not value.shaped]
    if scalars and refuse_scalars:
        facts.fail(f"{scalars[0]} has no shape, and scalars are refused")
    if scalars and len(scalars) < len(typed):
        facts.fail(f"the shapes must match, but {scalars[0]} is a scalar beside a shaped value")
    same_shape(values, facts)


def same_operands_shape(op: Op, facts: Facts) -> None:
    if not op.operands:
        facts.fail("there must be an operand at least")
    _same_shape_or_all_scalars(op.operands, facts, facts.options.strict_scalars)


def same_operands_and_result_shape(op: Op, facts: Facts) -> None:
    _same_shape_or_all_scalars(_operands_and_results(op, facts), facts, facts.options.strict_scalars)


def same_elements(values: Sequence[Value], facts: Facts) -> None:
    if len({value.element for value in values}) == 1:
        return
    known = [value for value in values if value.element is not None]
    anchor = next((value for value in known if value.type is None or value.type.has_element), next(iter(known), None))
    for value in values:
        facts.element(value, anchor)


def same_operands_and_result_element_type(op: Op, facts: Facts) -> None:
    same_elements(_operands_and_results(op, facts), facts)


def same_operands_and_result_type(op: Op, facts: Facts) -> None:
    """As in MLIR, the types need only be compatible, and encodings are compared only if the first result has one."""
    same_operands_and_result_element_type(op, facts)
    values = op.operands + op.results
    _same_shape_or_all_scalars(values, facts, refuse_scalars=False)
    if op.result.encoding and _kind(op.result) == "tensor":
        for value in values:
            if value.encoding not in (None, op.result.encoding) and _kind(value) != "opaque":
                facts.fail(f"the encodings must match, but {value.type} lacks {op.result.encoding}")
    if len(encodings := {operand.encoding for operand in op.operands}) == 1:
        for result in op.results:
            if result.encoding is None:
                (result.encoding,) = encodings


def _kind(value: Value) -> str | None:
    return value.type.kind if value.type is not None else None


def elementwise(op: Op, facts: Facts) -> None:
    """Tensors or vectors share one shape with all results. Any other operand, even a memref, is one element.

    An operand of an opaque type may be either, so it says nothing.
    """
    mapped = [value for value in op.operands if value.type is None or value.type.kind in ("tensor", "vector")]
    kinds = [_kind(result) for result in op.results]
    if not mapped:
        if {"tensor", "vector"} & set(kinds) and "opaque" not in map(_kind, op.operands):
            facts.fail("a result can be a tensor or a vector only if an operand is")
        for result in op.results:
            if result.type is None and not any(operand.shaped for operand in op.operands):
                facts.rank(result, 0)
        return
    if not kinds or len({*kinds, *map(_kind, mapped)} - {None, "opaque"}) > 1:
        facts.fail("the results and the operands that are not scalars must be all tensors or all vectors")
    same_shape(mapped + op.results, facts)


def broadcastable(op: Op, facts: Facts) -> None:
    if {"tensor", "vector"} <= set(map(_kind, op.operands + op.results)):
        facts.fail("a vector cannot be broadcast with a tensor")
    if op.operands:
        broadcast_values(facts, op.operands, op.results)


TRAITS: dict[str, ShapeRule] = {
    "SameOperandsShape": same_operands_shape,
    "SameOperandsAndResultShape": same_operands_and_result_shape,
    "SameOperandsAndResultType": same_operands_and_result_type,
    "SameOperandsAndResultElementType": same_operands_and_result_element_type,
    "Elementwise": elementwise,
    "Broadcastable": broadcastable,
}
