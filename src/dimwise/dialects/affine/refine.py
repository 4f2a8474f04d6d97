"""The affine dialect's loop, branch and accesses."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import TRUE, Expr, lift, maximum, minimum
from dimwise.dialects.memref.refine.buffers import load, store
from dimwise.dialects.scf.refine import branch, carry
from dimwise.rules.affine_maps import apply_map, in_set
from dimwise.transforms.building import Slot
from dimwise.transforms.rewriter import OpRewriter, refiner

refiner("affine.load")(load)
refiner("affine.store")(store)


def _point(slots: Sequence[Slot], dims: int) -> tuple[list[Expr], list[Expr]] | None:
    """The dimensions and symbols of a map or set, if all are settled."""
    values = [lift(slot.constant[0]) for slot in slots if slot.constant]
    return (values[:dims], values[dims:]) if len(values) == len(slots) else None


@refiner("affine.if")
def if_(rewriter: OpRewriter) -> None:
    points = rewriter.attr("condition")
    point = _point(rewriter.operands, points.dims)
    branch(rewriter, None if point is None else int(in_set(points, *point) is not TRUE))


@refiner("affine.for")
def for_(rewriter: OpRewriter) -> None:
    lower, upper = rewriter.attr("lowerBoundMap"), rewriter.attr("upperBoundMap")
    first, second, _ = rewriter.ints("operandSegmentSizes")
    start, end = _point(rewriter.operands[:first], lower.dims), _point(rewriter.operands[first:][:second], upper.dims)
    empty = start and end and (maximum(*apply_map(lower, *start)) >= minimum(*apply_map(upper, *end))) is TRUE
    carry(rewriter, never_runs=bool(empty))
