"""Ops that rearrange or repeat elements."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import ONE, Expr, choice, maximum, minimum, product, total
from dimwise.dialects.torch.rules.axes import (
    at_least_1d,
    axes_of,
    axis_of,
    filled,
    has_length,
    has_rank,
    inserted,
    replaced,
    unless_empty,
)
from dimwise.dialects.torch.rules.schemas import Shape, Sizes, aten
from dimwise.rules.arithmetic.broadcasts import broadcast_to
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.op import Value


@aten("permute permute_copy")
def permute(facts: Facts, x: Value, dims: Sequence[int]) -> Shape:
    facts.rank(x, len(dims), "a permutation names each dimension")
    return x.at(axes_of(facts, dims, x.rank))


@aten("transpose.int transpose_copy.int swapaxes swapdims")
def transpose(facts: Facts, x: Value, dim0: int, dim1: int) -> Shape:
    a, b = axis_of(facts, dim0, x.rank), axis_of(facts, dim1, x.rank)
    return [x[{a: b, b: a}.get(axis, axis)] for axis in range(x.rank)]


@aten("t t_copy")
def t(facts: Facts, x: Value) -> Shape:
    has_rank(facts, x, 0, 2)
    return x[::-1]


@aten("numpy_T")
def reverse_axes(facts: Facts, x: Value) -> Shape:
    return x[::-1]


@aten("mT mH")
def matrix_transpose(facts: Facts, x: Value) -> Shape:
    has_rank(facts, x, 2 if x.rank else 0)
    return transpose(facts, x, -1, -2) if x.rank else x


@aten("movedim.int moveaxis.int")
def move_one(facts: Facts, x: Value, source: int, destination: int) -> Shape:
    return move(facts, x, [source], [destination])


@aten("movedim.intlist moveaxis.intlist")
def move(facts: Facts, x: Value, source: Sequence[int], destination: Sequence[int]) -> Shape:
    has_length(facts, destination, len(source), "destination")
    moved = dict(zip(axes_of(facts, destination, x.rank), axes_of(facts, source, x.rank), strict=True))
    rest = iter(x.without(*moved.values()))
    return [x[moved[axis]] if axis in moved else next(rest) for axis in range(x.rank)]


@aten("expand expand_copy broadcast_to")
def expand(facts: Facts, x: Value, size: Sizes) -> Shape:
    if not x.ranked and all(facts.surely(entry >= 0) for entry in size):
        facts.stuck = True
        return size
    new = max(len(size) - x.rank, 0)
    kept = (s if facts.surely(s >= 0) else choice(s == -1, old, s) for s, old in zip(size[new:], x, strict=False))
    shape = [*size[:new], *kept]
    broadcast_to(facts, x.shape, shape)
    return shape


@aten("expand_as")
def expand_as(facts: Facts, x: Value, other: Value) -> Shape:
    return expand(facts, x, other.shape)


@aten("repeat")
def repeat(facts: Facts, x: Value, repeats: Sizes) -> Shape:
    has_rank(facts, x, 0, len(repeats))
    return tile(facts, x, repeats)


@aten("tile")
def tile(facts: Facts, x: Value, repeats: Sizes) -> Shape:
    shape, repeats = (ONE,) * (len(repeats) - x.rank) + x.shape, (ONE,) * (x.rank - len(repeats)) + repeats
    return [size * times for size, times in zip(shape, repeats, strict=True)]


@aten("repeat_interleave.self_int")
def repeat_interleave(facts: Facts, x: Value, repeats: Expr, dim: int | None, output_size: Expr | None) -> Shape:
    shape = (product(x),) if dim is None else x.shape
    has_rank(facts, x, 0 if dim is None else 1)
    axis = axis_of(facts, dim or 0, len(shape))
    facts.require(repeats >= 0, "repeats cannot be negative")
    if output_size is not None:
        facts.equal(shape[axis] * repeats, output_size, "output_size must be the repeated size")
    return replaced(shape, axis, shape[axis] * repeats)


@aten("flip")
def flip(facts: Facts, x: Value, dims: Sequence[int]) -> Shape:
    axes_of(facts, dims, x.rank)
    return x


@aten("flipud")
def flipud(facts: Facts, x: Value) -> Shape:
    has_rank(facts, x, 1)
    return x


@aten("fliplr")
def fliplr(facts: Facts, x: Value) -> Shape:
    has_rank(facts, x, 2)
    return x


@aten("roll")
def roll(facts: Facts, x: Value, shifts: Sizes, dims: Sequence[int]) -> Shape:
    has_length(facts, shifts, len(dims) or 1, "shifts")
    unless_empty(facts, x, all(-x.rank <= dim < x.rank for dim in dims), "it rolls a dimension that is not there")
    return x


@aten("rot90")
def rot90(facts: Facts, x: Value, turns: Expr, dims: Sequence[int]) -> Shape:
    has_length(facts, axes_of(facts, dims, x.rank), 2, "dims")
    turned = transpose(facts, x, *dims)
    return [choice(turns % 2 == 0, size, other) for size, other in zip(x, turned, strict=True)]


@aten("diagonal diagonal_copy")
def diagonal(facts: Facts, x: Value, offset: Expr, dim1: int = 0, dim2: int = 1) -> Sizes:
    rows, columns = axes_of(facts, [dim1, dim2], x.rank)
    length = minimum(x[rows] + minimum(offset, 0), x[columns] - maximum(offset, 0))
    return (*x.without(rows, columns), maximum(length, 0))


@aten("diagonal_scatter")
def diagonal_scatter(facts: Facts, x: Value, source: Value, offset: Expr, dim1: int, dim2: int) -> Shape:
    facts.equal(source, diagonal(facts, x, offset, dim1, dim2), "the source must have the shape of the diagonal")
    return x


@aten("diag_embed")
def diag_embed(facts: Facts, x: Value, offset: Expr, dim1: int = 0, dim2: int = 1) -> Shape:
    has_rank(facts, x, 1)
    shape, side = x[:-1], x[-1] + maximum(offset, -offset)
    for axis in sorted(axes_of(facts, [dim1, dim2], x.rank + 1)):
        shape = inserted(shape, axis, side)
    return shape


@aten("diag")
def diag(facts: Facts, x: Value, offset: Expr) -> Shape:
    has_rank(facts, x, 1, 2)
    return diag_embed(facts, x, offset) if x.rank == 1 else diagonal(facts, x, offset)


@aten("unfold unfold_copy")
def unfold(facts: Facts, x: Value, dim: int, size: Expr, step: Expr) -> Shape:
    axis = axis_of(facts, dim, x.rank)
    extent = at_least_1d(x)[axis]
    facts.require(size <= extent, "the window cannot be longer than the dimension")
    facts.require(step >= 1, "the step must be positive")
    return [*(replaced(x, axis, (extent - size) // step + 1) if x.rank else ()), size]


@aten("pixel_shuffle")
def pixel_shuffle(facts: Facts, x: Value, factor: Expr) -> Shape:
    has_rank(facts, x, 3)
    facts.require(factor >= 1, "the factor must be positive")
    facts.require(x[-3] % (factor * factor) == 0, "the square of the factor must divide the channels")
    return [*x[:-3], x[-3] // (factor * factor), x[-2] * factor, x[-1] * factor]


@aten("pixel_unshuffle")
def pixel_unshuffle(facts: Facts, x: Value, factor: Expr) -> Shape:
    has_rank(facts, x, 3)
    facts.require(factor >= 1, "the factor must be positive")
    for size in x[-2:]:
        facts.require(size % factor == 0, "the factor must divide the height and the width")
    return [*x[:-3], x[-3] * factor * factor, x[-2] // factor, x[-1] // factor]


@aten("channel_shuffle")
def channel_shuffle(facts: Facts, x: Value, groups: Expr) -> Shape:
    has_rank(facts, x, 3)
    facts.require(groups >= 1, "there must be a group")
    facts.require(x[1] % groups == 0, "the groups must divide the channels")
    return x


@aten("_reshape_alias _reshape_alias_copy")
def reshape_alias(facts: Facts, x: Value, size: Sizes) -> Shape:
    return size


@aten("as_strided as_strided_copy")
def as_strided(facts: Facts, x: Value, size: Sizes, stride: Sizes, offset: Expr | None, *, flow: Flow) -> Shape:
    has_length(facts, stride, len(size), "stride")
    # It reads the operand's storage. An input has its own, but any other value may be a view of a larger one.
    function = flow.enclosing()
    is_input = function.public and flow.operand_names()[0] in function.body[0].arguments
    if x.ranked:
        last = total((n - 1) * step for n, step in zip(size, stride, strict=True)) + (0 if offset is None else offset)
        state = facts.require if is_input else facts.may_need
        state(~filled(size) | (last < product(x)), "the view must lie within the tensor")
    return size


@aten("as_strided_scatter")
def as_strided_scatter(
    facts: Facts, x: Value, source: Value, size: Sizes, stride: Sizes, offset: Expr | None, *, flow: Flow
) -> Shape:
    facts.equal(source, as_strided(facts, x, size, stride, offset, flow=flow), "the source must have the given size")
    return x
