"""Strided slices, which may leave out dimensions of size 1."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import Expr
from dimwise.dialects.tensor.rules.access import like_destination
from dimwise.dialects.tensor.rules.sizes import mixed_lists
from dimwise.rules.facts import Facts
from dimwise.rules.integers import depends_on_data
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import rule
from dimwise.rules.tables import read_slice, write_slice

SLICE_LISTS = ("static_offsets", "static_sizes", "static_strides")
_Placement = tuple[list[Expr], list[Expr], list[int]]


def kept_axes(sizes: Sequence[int], shape: Sequence[int | None] | None) -> list[int]:
    """Which of a slice's static sizes appear in its declared shape. Those left out are 1."""
    if shape is None or len(shape) == len(sizes):
        return list(range(len(sizes)))
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        if size != 1 or (len(kept) < len(shape) and shape[len(kept)] == 1):
            kept.append(axis)
    return kept


def relate_slice(op: Op, facts: Facts, whole: Value, part: Value, operands: Sequence[Value]) -> _Placement:
    """`part` is a slice of `whole`. Returns its offsets, its strides, and the axes that it keeps."""
    offsets, sizes, strides = mixed_lists(op, facts, operands, *SLICE_LISTS)
    facts.rank(whole, len(sizes), "a slice must have an offset, a size and a stride for each dimension")
    kept = kept_axes(op.ints("static_sizes"), part.type.shape if part.type else None)
    facts.equal(part, [sizes[axis] for axis in kept], "a slice must have the sizes given for it")
    facts.element(part, whole)
    for axis, (extent, offset, size, stride) in enumerate(zip(whole, offsets, sizes, strides, strict=True)):
        last = offset + (size - 1) * stride
        if stride.value is not None and stride.value >= 1:
            # An empty slice may start at the very end.
            inside = (offset >= 0) & (last < extent)
            if depends_on_data(offset) and not depends_on_data(size):
                facts.require((size - 1) * stride < extent, f"the slice cannot be longer than dimension {axis}")
        else:
            inside = (size == 0) | ((offset >= 0) & (offset < extent) & (last >= 0) & (last < extent))
        facts.require(inside, f"the slice must lie within dimension {axis}")
        if facts.options.audited:
            facts.may_need((offset >= 0) & (offset <= extent) & (stride >= 1), "a slice starts within its dimension")
    return offsets, strides, kept


@rule("tensor.extract_slice")
def extract_slice(op: Op, facts: Facts) -> None:
    read_slice(facts, op.result, op.operand, *relate_slice(op, facts, op.operand, op.result, op.operands[1:]))


@rule("tensor.insert_slice")
def insert_slice(op: Op, facts: Facts) -> None:
    source, destination, *rest = op.operands
    like_destination(op.result, destination, facts)
    write_slice(facts, op.result, destination, source, *relate_slice(op, facts, destination, source, rest))


@rule("tensor.parallel_insert_slice", pure=False)
def parallel_insert_slice(op: Op, facts: Facts) -> None:
    source, destination, *rest = op.operands
    relate_slice(op, facts, destination, source, rest)
