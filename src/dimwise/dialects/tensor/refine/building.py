"""Ops that make, cast or update a tensor."""

from __future__ import annotations

from dimwise.dialects.stablehlo.refine.materializer import is_hlo
from dimwise.dialects.tensor.refine.sizes import (
    Shape,
    drop_settled_sizes,
    read_lists,
    reshape_operand,
    settled,
    shape_of,
    static_part,
    tie,
    write_lists,
)
from dimwise.rules.floats import exact_number
from dimwise.transforms.rewriter import OpRewriter, refiner
from dimwise.transforms.traits import TAKES_ANY_SIZES

TAKES_ANY_SIZES.declare("tensor.extract")


@refiner("tensor.cast")
def cast(rewriter: OpRewriter) -> None:
    # A cast follows anyway if the operand does not have the wanted type.
    rewriter.replace(rewriter.operands)


@refiner("tensor.empty", "tensor.generate")
def sized_by_operands(rewriter: OpRewriter) -> None:
    drop_settled_sizes(rewriter, 0)


@refiner("tensor.splat")
def splat(rewriter: OpRewriter) -> None:
    drop_settled_sizes(rewriter, 1)


@refiner("tensor.from_elements")
def from_elements(rewriter: OpRewriter) -> None:
    """Floats computed from settled sizes become a constant, as integers do, so that plain StableHLO is left."""
    (declared,), numbers = rewriter.types, [exact_number(slot.known) for slot in rewriter.operands]
    # The sign of a zero is not tracked.
    if is_hlo(rewriter, declared) and len(declared.shape or ()) <= 1 and numbers and all(numbers):
        listed = ", ".join(f"{number:.17e}" for number in numbers)
        value = f"dense<{listed if len(numbers) == 1 else f'[{listed}]'}> : {declared}"
        rewriter.replace(rewriter.emit(f"{rewriter.native}.constant", [], [declared], {"value": value}))


@refiner("tensor.insert")
def insert(rewriter: OpRewriter) -> None:
    tie(rewriter, 1)


@refiner("tensor.pad")
def pad(rewriter: OpRewriter) -> None:
    low, high = map(settled, read_lists(rewriter, 1, "static_low", "static_high"))
    write_lists(rewriter, 1, static_low=low, static_high=high)
    shape = shape_of(rewriter.types[0])
    padded = zip(static_part(low), shape_of(rewriter.operands[0].type), static_part(high), strict=True)
    for axis, parts in enumerate(padded):
        if None not in parts:
            shape[axis] = sum(part or 0 for part in parts)
    rewriter.types = [rewriter.types[0].with_shape(shape)]


def _slices_shape(rewriter: OpRewriter, whole: int, rank: int, attribute: str) -> Shape:
    """The one shape of this rank that the verifier takes for the slices. The indices follow operand `whole`."""
    axes, batch = rewriter.ints(attribute), shape_of(rewriter.operands[whole + 1].type)[:-1]
    sizes = shape_of(rewriter.operands[whole].type)
    reduced = rank < len(batch) + len(sizes)
    return batch + [1 if axis in axes else size for axis, size in enumerate(sizes) if not (reduced and axis in axes)]


@refiner("tensor.gather")
def gather(rewriter: OpRewriter) -> None:
    (result,) = rewriter.types
    rewriter.types = [result.with_shape(_slices_shape(rewriter, 0, len(shape_of(result)), "gather_dims"))]


@refiner("tensor.scatter")
def scatter(rewriter: OpRewriter) -> None:
    tie(rewriter, 1)
    reshape_operand(rewriter, 0, _slices_shape(rewriter, 1, len(shape_of(rewriter.operands[0].type)), "scatter_dims"))
