"""Slices. The type of the slice must have just the sizes that the op states as attributes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from dimwise.dialects.tensor.rules.slices import SLICE_LISTS, kept_axes
from dimwise.ir.types import Type
from dimwise.transforms.building import INDEX
from dimwise.transforms.mixed_lists import Member, Shape, read_lists, settled, shape_of, static_part, write_lists
from dimwise.transforms.rewriter import OpRewriter, refiner


class SliceLists(NamedTuple):
    offsets: list[Member]
    sizes: list[Member]
    strides: list[Member]

    @classmethod
    def of(cls, rewriter: OpRewriter, start: int) -> SliceLists:
        return cls(*read_lists(rewriter, start, *SLICE_LISTS))

    def settled(self) -> SliceLists:
        return SliceLists(*map(settled, self))

    def write(self, rewriter: OpRewriter, start: int) -> None:
        write_lists(rewriter, start, **dict(zip(SLICE_LISTS, self, strict=True)))

    def take_sizes(self, kept: Sequence[int], part: Type) -> Shape:
        """Takes over the static sizes of the slice's type, and returns the shape that the slice then has."""
        for axis, size in zip(kept, shape_of(part), strict=True):
            if size is not None:
                self.sizes[axis] = size
        return static_part(self.sizes[axis] for axis in kept)

    def refused_axes(self, whole: Type) -> list[int]:
        """Where the verifier would object. It has no exception for an empty slice, which can run."""
        axes = []
        rows = zip(shape_of(whole), *map(static_part, self), strict=True)
        for axis, (extent, offset, size, stride) in enumerate(rows):
            if offset is not None:
                last = offset if size is None or stride is None else offset + (size - 1) * stride
                if offset < 0 or (extent is not None and max(offset, last) >= extent):
                    axes.append(axis)
        return axes

    def hide_refused_offsets(self, rewriter: OpRewriter, whole: Type) -> None:
        for axis in self.refused_axes(whole):
            if isinstance(offset := self.offsets[axis], int):
                self.offsets[axis] = rewriter.constant([offset], INDEX)


def _kept(rewriter: OpRewriter, declared: Type) -> list[int]:
    return kept_axes(rewriter.ints("static_sizes"), declared.shape)


@refiner("tensor.extract_slice")
def extract_slice(rewriter: OpRewriter) -> None:
    window, (result,) = SliceLists.of(rewriter, 1).settled(), rewriter.types
    rewriter.types = [result.with_shape(window.take_sizes(_kept(rewriter, rewriter.key.result_types[0]), result))]
    window.hide_refused_offsets(rewriter, rewriter.operands[0].type)
    window.write(rewriter, 1)


@refiner("tensor.insert_slice")
def insert_slice(rewriter: OpRewriter) -> None:
    window = SliceLists.of(rewriter, 2).settled()
    rewriter.tie(1)
    kept = _kept(rewriter, rewriter.key.operand_types[0])
    rewriter.reshape_operand(0, window.take_sizes(kept, rewriter.operands[0].type))
    window.hide_refused_offsets(rewriter, rewriter.operands[1].type)
    window.write(rewriter, 2)


@refiner("tensor.parallel_insert_slice")
def parallel_insert_slice(rewriter: OpRewriter) -> None:
    # No cast or constant may stand beside this op, so the sizes follow the source's type alone.
    stated = SliceLists.of(rewriter, 2)
    window = stated.settled()._replace(sizes=stated.sizes)
    window.take_sizes(_kept(rewriter, rewriter.key.operand_types[0]), rewriter.operands[0].type)
    if window.refused_axes(rewriter.operands[1].type):
        rewriter.replace([])  # Only an empty slice can lie there.
    else:
        window.write(rewriter, 2)
