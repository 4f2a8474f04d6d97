"""Strided slices, which may leave out dimensions of size 1."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from dimwise.algebra import Expr, SymbolKind
from dimwise.dialects.tensor.rules.access import like_destination
from dimwise.dialects.tensor.rules.contents import constants, flat_index, has_contents, points, rearrange, small_shape
from dimwise.dialects.tensor.rules.sizes import mixed_lists
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import rule
from dimwise.rules.values import MAX_CONTENTS

SLICE_LISTS = ("static_offsets", "static_sizes", "static_strides")


def kept_axes(sizes: Sequence[int], shape: Sequence[int | None] | None) -> list[int]:
    """Which of a slice's static sizes appear in its declared shape. Those left out are 1."""
    if shape is None or len(shape) == len(sizes):
        return list(range(len(sizes)))
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        if size != 1 or (len(kept) < len(shape) and shape[len(kept)] == 1):
            kept.append(axis)
    return kept


def _relate(op: Op, facts: Facts, whole: Value, part: Value, operands: Sequence[Value]) -> list[int] | None:
    """`part` is a slice of `whole`. Returns the row-major positions that it covers, if `whole` has contents."""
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
            if _from_data(offset) and not _from_data(size):
                facts.require((size - 1) * stride < extent, f"the slice cannot be longer than dimension {axis}")
        else:
            inside = (size == 0) | ((offset >= 0) & (offset < extent) & (last >= 0) & (last < extent))
        facts.require(inside, f"the slice must lie within dimension {axis}")
    return _positions(facts, whole, offsets, sizes, strides) if has_contents(whole) else None


def _from_data(value: Expr) -> bool:
    return any(symbol.kind == SymbolKind.DATA for symbol in value.symbols)


def _positions(facts: Facts, whole: Value, *lists: Sequence[Expr]) -> list[int] | None:
    shape = small_shape(facts, whole)
    offsets, sizes, strides = (constants(facts, entries) for entries in lists)
    if shape is None or offsets is None or sizes is None or strides is None:
        return None
    if any(not 0 <= size <= MAX_CONTENTS for size in sizes) or prod(sizes) > MAX_CONTENTS:
        return None
    covered = [[o + i * s for o, i, s in zip(offsets, point, strides, strict=True)] for point in points(sizes)]
    positions = [flat_index(shape, point).offset for point in covered]
    return positions if all(0 <= position < prod(shape) for position in positions) else None


@rule("tensor.extract_slice")
def extract_slice(op: Op, facts: Facts) -> None:
    positions = _relate(op, facts, op.operand, op.result, op.operands[1:])
    if positions is not None:
        rearrange(op.result, [op.operand], lambda elements: [elements[position] for position in positions])


@rule("tensor.insert_slice")
def insert_slice(op: Op, facts: Facts) -> None:
    source, destination, *rest = op.operands
    like_destination(op.result, destination, facts)
    positions = _relate(op, facts, destination, source, rest)
    if positions is not None and len(set(positions)) == len(positions):

        def overwrite(new: Sequence[Expr], old: Sequence[Expr]) -> list[Expr]:
            written = dict(zip(positions, new, strict=False))
            return [written.get(position, element) for position, element in enumerate(old)]

        rearrange(op.result, [source, destination], overwrite)


@rule("tensor.parallel_insert_slice", pure=False)
def parallel_insert_slice(op: Op, facts: Facts) -> None:
    source, destination, *rest = op.operands
    _relate(op, facts, destination, source, rest)
