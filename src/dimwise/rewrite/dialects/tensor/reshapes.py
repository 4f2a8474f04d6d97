"""Reshapes. The verifier wants a collapsed size to be static just when all the sizes in its group are."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from dimwise.rewrite.dialects.tensor.sizes import (
    Shape,
    informed,
    read_lists,
    reshape_operand,
    settled,
    shape_of,
    static_part,
    write_lists,
)
from dimwise.rewrite.draft import Draft, refiner


def collapsed(shape: Shape, groups: Sequence[Sequence[int]]) -> Shape:
    members = [[shape[axis] for axis in group] for group in groups]
    return [None if None in sizes else prod(size or 0 for size in sizes) for sizes in members]


@refiner("tensor.reshape")
def reshape(draft: Draft) -> None:
    if (shape := draft.types[0].shape) is not None:
        reshape_operand(draft, 1, [len(shape)])


@refiner("tensor.collapse_shape")
def collapse_shape(draft: Draft) -> None:
    shape = collapsed(shape_of(draft.operands[0].type), draft.attr("reassociation"))
    draft.types = [draft.types[0].with_shape(shape)]


@refiner("tensor.expand_shape")
def expand_shape(draft: Draft) -> None:
    (sizes,) = read_lists(draft, 1, "static_output_shape")
    sizes = informed(settled(sizes), shape_of(draft.types[0]))
    write_lists(draft, 1, static_output_shape=sizes)
    draft.types = [draft.types[0].with_shape(static_part(sizes))]
    reshape_operand(draft, 0, collapsed(static_part(sizes), draft.attr("reassociation")))
