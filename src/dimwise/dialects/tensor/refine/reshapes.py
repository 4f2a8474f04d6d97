"""Reshapes. The verifier wants a collapsed size to be static just when all the sizes in its group are."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.ir.types import element_count
from dimwise.transforms.mixed_lists import Shape, fold_lists, shape_of
from dimwise.transforms.rewriter import OpRewriter, refiner


def collapsed(shape: Shape, groups: Sequence[Sequence[int]]) -> Shape:
    return [element_count(tuple(shape[axis] for axis in group)) for group in groups]


@refiner("tensor.reshape")
def reshape(rewriter: OpRewriter) -> None:
    if (shape := rewriter.types[0].shape) is not None:
        rewriter.reshape_operand(1, [len(shape)])


@refiner("tensor.collapse_shape")
def collapse_shape(rewriter: OpRewriter) -> None:
    shape = collapsed(shape_of(rewriter.operands[0].type), rewriter.attr("reassociation"))
    rewriter.types = [rewriter.types[0].with_shape(shape)]


@refiner("tensor.expand_shape")
def expand_shape(rewriter: OpRewriter) -> None:
    (shape,) = fold_lists(rewriter, 1, "static_output_shape", equal_to=shape_of(rewriter.types[0]))
    rewriter.types = [rewriter.types[0].with_shape(shape)]
    rewriter.reshape_operand(0, collapsed(shape, rewriter.attr("reassociation")))
