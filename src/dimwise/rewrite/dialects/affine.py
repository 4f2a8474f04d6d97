"""The affine dialect's loop, branch and accesses."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import TRUE, Expr, lift, maximum, minimum
from dimwise.rewrite.building import Slot
from dimwise.rewrite.dialects.memref.buffers import load, store
from dimwise.rewrite.dialects.scf import branch, carry
from dimwise.rewrite.draft import Draft, refiner
from dimwise.rules.affine_maps import apply_map, in_set

refiner("affine.load")(load)
refiner("affine.store")(store)


def _point(slots: Sequence[Slot], dims: int) -> tuple[list[Expr], list[Expr]] | None:
    """The dimensions and symbols of a map or set, if all are settled."""
    values = [lift(slot.constant[0]) for slot in slots if slot.constant]
    return (values[:dims], values[dims:]) if len(values) == len(slots) else None


@refiner("affine.if")
def if_(draft: Draft) -> None:
    points = draft.attr("condition")
    point = _point(draft.operands, points.dims)
    branch(draft, None if point is None else int(in_set(points, *point) is not TRUE))


@refiner("affine.for")
def for_(draft: Draft) -> None:
    lower, upper = draft.attr("lowerBoundMap"), draft.attr("upperBoundMap")
    first, second, _ = draft.ints("operandSegmentSizes")
    start, end = _point(draft.operands[:first], lower.dims), _point(draft.operands[first:][:second], upper.dims)
    empty = start and end and (maximum(*apply_map(lower, *start)) >= minimum(*apply_map(upper, *end))) is TRUE
    carry(draft, never_runs=bool(empty))
