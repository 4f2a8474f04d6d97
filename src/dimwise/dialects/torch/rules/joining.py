"""Ops that take or give a list of tensors."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import ONE, ZERO, Expr, ceildiv, choice, lift, maximum, product, total
from dimwise.dialects.torch.rules.axes import at_least_1d, axis_of, has_rank, inserted, real_axis, replaced
from dimwise.dialects.torch.rules.schemas import MAX_ITEMS, Pieces, Several, Shape, Sizes, aten
from dimwise.dialects.torch.rules.views import atleast_2d, atleast_3d
from dimwise.rules.arithmetic.slices import python_slice
from dimwise.rules.facts import Facts
from dimwise.rules.op import RankUnknown, Value

SPLITS = """
    split.Tensor split_copy.Tensor unsafe_split.Tensor split.sizes split_with_sizes split_with_sizes_copy chunk
    unsafe_chunk unbind.int unbind_copy.int tensor_split.sections tensor_split.indices
"""
_FEW_CHUNKS = 6


def _joined(facts: Facts, shapes: Sequence[Sizes], dim: int) -> Shape:
    if not shapes or not all(shapes):
        facts.fail("there must be a tensor to join, and none of rank 0")
    # For the sake of old programs, a tensor of shape (0,) can be joined to any other.
    rank = max(map(len, shapes))
    if rank == 1 and dim in (0, -1):
        return [total(length for (length,) in shapes)]
    for shape in shapes:
        if len(shape) == 1:
            facts.equal(shape[0], 0, "the ranks must match, but for tensors of shape (0,)")
    if rank == 1:
        return [0]
    axis, (first, *others) = axis_of(facts, dim, rank), (shape for shape in shapes if len(shape) > 1)
    for other in others:
        facts.equal(replaced(first, axis, 0), replaced(other, axis, 0), "the sizes off the joined axis must match")
    return replaced(first, axis, total(shape[axis] for shape in (first, *others)))


@aten("cat concat concatenate")
def cat(facts: Facts, tensors: list[Value], dim: int) -> Shape:
    return _joined(facts, [x.shape for x in tensors], dim)


@aten("hstack")
def hstack(facts: Facts, tensors: list[Value]) -> Shape:
    return _joined(facts, list(map(at_least_1d, tensors)), int(bool(tensors) and tensors[0].rank > 1))


@aten("vstack row_stack")
def vstack(facts: Facts, tensors: list[Value]) -> Shape:
    return _joined(facts, [atleast_2d(facts, x) for x in tensors], 0)


@aten("dstack")
def dstack(facts: Facts, tensors: list[Value]) -> Shape:
    return _joined(facts, [atleast_3d(facts, x) for x in tensors], 2)


@aten("column_stack")
def column_stack(facts: Facts, tensors: list[Value]) -> Shape:
    return _joined(facts, [x.shape if x.rank > 1 else (product(x), ONE) for x in tensors], 1)


@aten("stack")
def stack(facts: Facts, tensors: list[Value], dim: int) -> Shape:
    if not tensors:
        facts.fail("there must be a tensor to stack")
    for other in tensors[1:]:
        facts.equal(tensors[0], other, "stacked tensors must have one shape")
    return inserted(tensors[0], axis_of(facts, dim, tensors[0].rank + 1), len(tensors))


@aten("diff")
def diff(facts: Facts, x: Value, n: Expr, dim: int, before: Value | None, after: Value | None) -> Shape:
    axis = real_axis(facts, dim, x)
    ends = [end for end in (before, after) if end is not None]
    for end in ends:
        facts.equal(x.without(axis), end.without(axis), "the sizes off the joined axis must match")
    facts.require(n >= 0, "the order cannot be negative")
    return replaced(x, axis, choice(n == 0, x[axis], maximum(total(part[axis] for part in (x, *ends)) - n, 0)))


@aten("broadcast_tensors")
def broadcast_tensors(facts: Facts, tensors: list[Value]) -> Several:
    return Several([facts.broadcast_shapes(*tensors)] * len(tensors))


@aten("meshgrid meshgrid.indexing")
def meshgrid(facts: Facts, tensors: list[Value], indexing: str = "ij") -> Several:
    for x in tensors:
        has_rank(facts, x, 0, 1)
    shape = [product(x) for x in tensors]
    if indexing == "xy":
        shape[:2] = reversed(shape[:2])
    return Several([shape] * len(tensors))


def _pieces(x: Value, axis: int, count: Expr, size: Expr) -> Pieces:
    return Pieces(count, replaced(x, axis, size), replaced(x, axis, x[axis] - (count - 1) * size))


@aten("split.Tensor split_copy.Tensor unsafe_split.Tensor")
def split(facts: Facts, x: Value, size: Expr, dim: int) -> Pieces:
    axis = real_axis(facts, dim, x)
    facts.require((size >= 1) | ((size == 0) & (x[axis] == 0)), "the pieces must have a positive size")
    return _pieces(x, axis, maximum(ceildiv(x[axis], maximum(size, 1)), 1), size)


@aten("chunk unsafe_chunk")
def chunk(facts: Facts, x: Value, chunks: int, dim: int) -> Pieces:
    """Short dimensions give fewer chunks than were asked for: 4 elements in 3 chunks are 2 + 2."""
    axis = real_axis(facts, dim, x)
    if chunks < 1:
        facts.fail("there must be a chunk")
    extent, size = x[axis], ceildiv(x[axis], chunks)
    if chunks > _FEW_CHUNKS:
        return _pieces(x, axis, choice(extent == 0, chunks, ceildiv(extent, maximum(size, 1))), size)
    count = lift(chunks)
    for short in range(1, (chunks - 1) ** 2 + 1):
        if (fewer := ceildiv(short, ceildiv(short, chunks))).value != chunks:
            count = choice(extent == short, fewer, count)
    return _pieces(x, axis, count, size)


@aten("unbind.int unbind_copy.int")
def unbind(facts: Facts, x: Value, dim: int) -> Pieces:
    axis = real_axis(facts, dim, x)
    return Pieces(x[axis], x.without(axis), x.without(axis))


@aten("split.sizes split_with_sizes split_with_sizes_copy")
def split_with_sizes(facts: Facts, x: Value, sizes: Sizes, dim: int) -> Several:
    axis = real_axis(facts, dim, x)
    for size in sizes:
        facts.require(size >= 0, "a size cannot be negative")
    facts.equal(x[axis], total(sizes), "the pieces must add up to the dimension")
    return Several(replaced(x, axis, size) for size in sizes)


@aten("tensor_split.sections")
def tensor_split(facts: Facts, x: Value, sections: int, dim: int) -> Several:
    axis = real_axis(facts, dim, x)
    if sections < 1:
        facts.fail("there must be a section")
    if sections > MAX_ITEMS:
        raise RankUnknown
    return Several(replaced(x, axis, ceildiv(x[axis] - i, sections)) for i in range(sections))


@aten("tensor_split.indices")
def split_at(facts: Facts, x: Value, indices: Sizes, dim: int) -> Several:
    axis = real_axis(facts, dim, x)
    spans = zip((ZERO, *indices), (*indices, x[axis]), strict=True)
    return Several(replaced(x, axis, python_slice(facts, x[axis], *span).length) for span in spans)
