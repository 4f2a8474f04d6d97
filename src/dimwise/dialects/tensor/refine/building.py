"""Ops that make, cast or update a tensor."""

from __future__ import annotations

from dimwise.dialects.stablehlo.refine.materializer import is_hlo
from dimwise.rules.floats import exact_number
from dimwise.transforms.mixed_lists import Shape, drop_settled_sizes, fold_lists, shape_of
from dimwise.transforms.rewriter import OpRewriter, is_cast, refiner, ties_destination
from dimwise.transforms.traits import TAKES_ANY_SIZES

TAKES_ANY_SIZES.declare("tensor.extract")
refiner("tensor.cast")(is_cast)
refiner("tensor.empty", "tensor.generate")(lambda rewriter: drop_settled_sizes(rewriter, 0))
refiner("tensor.splat")(lambda rewriter: drop_settled_sizes(rewriter, 1))
refiner("tensor.insert")(ties_destination)


@refiner("tensor.from_elements")
def from_elements(rewriter: OpRewriter) -> None:
    """Floats computed from settled sizes become a constant, as integers do, so that plain StableHLO is left."""
    (declared,), numbers = rewriter.types, [exact_number(slot.known) for slot in rewriter.operands]
    # The sign of a zero is not tracked.
    if is_hlo(rewriter, declared) and len(declared.shape or ()) <= 1 and numbers and all(numbers):
        listed = ", ".join(f"{number:.17e}" for number in numbers)
        value = f"dense<{listed if len(numbers) == 1 else f'[{listed}]'}> : {declared}"
        rewriter.replace(rewriter.emit(f"{rewriter.native}.constant", [], [declared], {"value": value}))


@refiner("tensor.pad")
def pad(rewriter: OpRewriter) -> None:
    low, high = fold_lists(rewriter, 1, "static_low", "static_high")
    shape = shape_of(rewriter.types[0])
    for axis, parts in enumerate(zip(low, shape_of(rewriter.operands[0].type), high, strict=True)):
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
    rewriter.tie(1)
    rewriter.reshape_operand(0, _slices_shape(rewriter, 1, len(shape_of(rewriter.operands[0].type)), "scatter_dims"))
