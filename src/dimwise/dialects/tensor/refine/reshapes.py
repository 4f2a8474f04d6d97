"""Reshapes. The verifier wants a collapsed size to be static just when all the sizes in its group are."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from dimwise.dialects.tensor.refine.sizes import (
    Shape,
    informed,
    read_lists,
    reshape_operand,
    settled,
    shape_of,
    static_part,
    write_lists,
)
from dimwise.transforms.rewriter import OpRewriter, refiner


def collapsed(shape: Shape, groups: Sequence[Sequence[int]]) -> Shape:
    members = [[shape[axis] for axis in group] for group in groups]
    return [None if None in sizes else prod(size or 0 for size in sizes) for sizes in members]


@refiner("tensor.reshape")
def reshape(rewriter: OpRewriter) -> None:
    if (shape := rewriter.types[0].shape) is not None:
        reshape_operand(rewriter, 1, [len(shape)])


@refiner("tensor.collapse_shape")
def collapse_shape(rewriter: OpRewriter) -> None:
    shape = collapsed(shape_of(rewriter.operands[0].type), rewriter.attr("reassociation"))
    rewriter.types = [rewriter.types[0].with_shape(shape)]


@refiner("tensor.expand_shape")
def expand_shape(rewriter: OpRewriter) -> None:
    (sizes,) = read_lists(rewriter, 1, "static_output_shape")
    sizes = informed(settled(sizes), shape_of(rewriter.types[0]))
    write_lists(rewriter, 1, static_output_shape=sizes)
    rewriter.types = [rewriter.types[0].with_shape(static_part(sizes))]
    reshape_operand(rewriter, 0, collapsed(static_part(sizes), rewriter.attr("reassociation")))
