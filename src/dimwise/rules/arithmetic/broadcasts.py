"""NumPy's broadcasting, in which shapes are aligned at their ends. For sizes see `Facts.broadcast`."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import ONE, Expr
from dimwise.rules.facts import Facts
from dimwise.rules.op import Value

_EXPANDS = "a size must be 1 or equal the size that it is broadcast to"


def expands_to(facts: Facts, size: Expr, target: Expr, reason: str = _EXPANDS) -> None:
    """One-way broadcasting: the size is 1 or the target, and the target stays as it is."""
    target = facts.resolve(target)
    if size is ONE or size is target:
        return
    if size.value is not None or target is ONE or facts.strict_broadcasts:
        facts.equal(size, target, reason)
    else:
        facts.require((size == 1) | (size == target), reason)


def broadcast_to(facts: Facts, shape: Sequence[Expr], target: Sequence[Expr], reason: str = _EXPANDS) -> None:
    """`expands_to`, for a shape."""
    if len(shape) > len(target):
        facts.fail(f"rank {len(shape)} cannot be broadcast to rank {len(target)}")
    for size, wanted in zip(reversed(shape), reversed(target), strict=False):
        expands_to(facts, size, wanted, reason)


def broadcast_values(facts: Facts, operands: Sequence[Value], results: Sequence[Value]) -> None:
    """Each result has the operands' common shape. Operands may be of unknown rank."""
    unranked = [operand for operand in operands if not operand.ranked]
    common = facts.broadcast_shapes(*(operand for operand in operands if operand.ranked))
    facts.stuck |= bool(unranked)
    for result in results:
        if not unranked:
            facts.equal(result, common, "the result must have the broadcast shape")
        elif len(unranked) == 1 and not common:
            facts.equal(result, unranked[0])
        elif result.ranked:
            broadcast_to(facts, common, result.shape, "an operand must broadcast to the result")
