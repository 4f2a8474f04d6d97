"""The builtin dialect."""

from __future__ import annotations

from dimwise.ir.types import Type, compatible
from dimwise.rules.facts import Facts
from dimwise.rules.integers import computes
from dimwise.rules.op import Op
from dimwise.rules.registry import declare, rule
from dimwise.rules.results import any_number, result_counts

declare(["builtin.module"], pure=False)
result_counts("builtin.module")(0)
result_counts("builtin.unrealized_conversion_cast")(any_number)


def _same_elements(source: Type, target: Type) -> bool:
    """Whether the cast changes at most the sign of an integer, or stands between `index` and a wide integer."""
    if not (source.has_element and target.has_element):
        return source is target
    if "index" in (source.element, target.element):
        return min(source.width, target.width) >= 32
    return source.element == target.element or source.width == target.width > 0


def _same_sizes(source: Type, target: Type) -> bool:
    is_unranked = source.shape is None or target.shape is None
    return source.shaped and target.shaped if is_unranked else compatible(source.shape, target.shape)


@rule("builtin.unrealized_conversion_cast")
def conversion_cast(op: Op, facts: Facts) -> None:
    """It stands for one value in two type systems. A cast that may repack the elements says nothing."""
    if len(op.operands) != 1 or len(op.results) != 1:
        return
    source, target = op.operand.type, op.result.type
    if source and target and not source.parts and _same_elements(source, target) and _same_sizes(source, target):
        facts.equal(op.result, op.operand, "a conversion cast keeps the shape")
        if target.kind != "memref" and source.width and target.width:  # A buffer's elements may change.
            computes(lambda _, element: element)(op, facts)
