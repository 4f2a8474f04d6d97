"""Slices, and reading or writing at indices. For the limit that counted indices put on a table, see `lookups`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from dimwise.algebra import ONE, Expr, all_of, product
from dimwise.dialects.torch.rules.axes import (
    at_least_1d,
    axis_of,
    filled,
    has_rank,
    real_axis,
    replaced,
    unless_empty,
)
from dimwise.dialects.torch.rules.data_dependent import how_many
from dimwise.dialects.torch.rules.schemas import Several, Shape, Sizes, aten, present
from dimwise.dialects.torch.types import UNKNOWN_DTYPE
from dimwise.rules.arithmetic.broadcasts import broadcast_to
from dimwise.rules.arithmetic.slices import element_index, from_end, python_slice
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, RankUnknown, Value

INDEX = "index.Tensor index.Tensor_hacked_twin _unsafe_index.Tensor"
INDEX_PUT = "index_put index_put.hacked_twin _index_put_impl _unsafe_index_put _unsafe_index_put.hacked_twin"
INDEX_UPDATE = "index_add index_copy index_reduce"
INDEX_FILL = "index_fill.int_Scalar index_fill.int_Tensor"
SCATTER = "scatter.src scatter.value scatter.reduce scatter.value_reduce scatter_add scatter_reduce.two"
_NO_ROWS = "an empty dimension cannot be indexed"


@aten("slice.Tensor slice_copy.Tensor")
def slice_(facts: Facts, x: Value, dim: int, start: Expr | None, end: Expr | None, step: Expr) -> Sizes:
    axis = real_axis(facts, dim, x)
    facts.require(step >= 1, "a slice's step must be positive")
    return replaced(x, axis, python_slice(facts, x[axis], start, end, step).length)


@aten("slice_scatter")
def slice_scatter(
    facts: Facts, x: Value, source: Value, dim: int, start: Expr | None, end: Expr | None, step: Expr
) -> Shape:
    facts.equal(source, slice_(facts, x, dim, start, end, step), "the source must have the shape of the slice")
    return x


@aten("narrow narrow_copy")
def narrow(facts: Facts, x: Value, dim: int, start: Expr, length: Expr) -> Shape:
    axis = real_axis(facts, dim, x)
    inside = (start >= -x[axis]) & (from_end(facts, start, x[axis]) + length <= x[axis])
    facts.require(inside, "the narrowed part must lie within the dimension")
    return replaced(x, axis, length)


@aten("narrow.Tensor")
def narrow_from(facts: Facts, x: Value, dim: int, start: Value, length: Expr) -> Shape:
    has_rank(facts, start, 0, 0)
    facts.require(length <= x[real_axis(facts, dim, x)], "the narrowed part must lie within the dimension")
    return narrow(facts, x, dim, facts.scalar(start), length)


@aten("select.int select_copy.int")
def select(facts: Facts, x: Value, dim: int, index: Expr) -> Sizes:
    axis = real_axis(facts, dim, x)
    element_index(facts, index, x[axis])
    return x.without(axis)


@aten("select_scatter")
def select_scatter(facts: Facts, x: Value, source: Value, dim: int, index: Expr) -> Shape:
    facts.equal(source, select(facts, x, dim, index), "the source must have the shape of the selected part")
    return x


@aten("index_select")
def index_select(facts: Facts, x: Value, dim: int, index: Value) -> Sizes:
    axis = axis_of(facts, dim, x.rank)
    has_rank(facts, index, 0, 1)
    if not x.rank:
        facts.equal(product(index), 1, "a tensor of rank 0 takes one index")
        return ()
    unless_empty(facts, index, x[axis] >= 1, _NO_ROWS)
    return replaced(x, axis, product(index))


@aten(INDEX_UPDATE)
def index_update(facts: Facts, x: Value, dim: int, index: Value, source: Value) -> Shape:
    axis, reason = axis_of(facts, dim, x.rank), "the source must have a slice for each index"
    has_rank(facts, index, 0, 1)
    if x.rank and source.rank:
        facts.equal(source, replaced(x, axis, product(index)), reason)
    else:
        facts.may_need(x.rank == source.rank and product(index) == 1, reason)
    return x


@aten(INDEX_FILL)
def index_fill(facts: Facts, x: Value, dim: int, index: Value) -> Shape:
    axis_of(facts, dim, x.rank)
    has_rank(facts, index, 0, 1)
    return x


@aten("take")
def take(facts: Facts, x: Value, index: Value) -> Shape:
    unless_empty(facts, index, filled(x), _NO_ROWS)
    return index


@aten("embedding")
def embedding(facts: Facts, weight: Value, indices: Value) -> Shape:
    has_rank(facts, weight, 2, 2)
    unless_empty(facts, indices, weight[0] >= 1, _NO_ROWS)
    return [*indices, weight[1]]


@aten("embedding_dense_backward")
def embedding_backward(facts: Facts, grad: Value, indices: Value, rows: Expr) -> Shape:
    has_rank(facts, grad, 1)
    return [rows, grad[-1]]


@aten("_embedding_bag _embedding_bag_forward_only embedding_bag embedding_bag.padding_idx")
def embedding_bag(facts: Facts, weight: Value, indices: Value, offsets: Value, *, op: Op) -> Several:
    """The sizes of its other results differ between devices."""
    has_rank(facts, weight, 2, 2)
    has_rank(facts, offsets, 1, 1)
    includes_last_offset = facts.scalar(op.operands[7])
    if (scales := present(op.operands[6])) is not None:
        facts.equal(product(scales), product(indices), "there must be a weight for each index")
    return Several([[offsets[0] - includes_last_offset, weight[1]]])


def _reaches(facts: Facts, index: Value, x: Value, skipped: int | None, what: str) -> None:
    """For gather and scatter, whose index must be no larger than the tensor along the other axes."""
    ours, theirs = at_least_1d(index), at_least_1d(x)
    unless_empty(facts, index, index.element in ("si32", "si64", UNKNOWN_DTYPE), "an index must have 32 or 64 bits")
    unless_empty(facts, index, len(ours) == len(theirs), f"the index must have the rank of {what}")
    for axis, (size, limit) in enumerate(zip(ours, theirs, strict=False)):
        if axis == skipped:
            unless_empty(facts, index, limit >= 1, _NO_ROWS)
        else:
            unless_empty(facts, index, size <= limit, f"the index cannot be larger than {what}")


@aten("gather")
def gather(facts: Facts, x: Value, dim: int, index: Value) -> Shape:
    _reaches(facts, index, x, axis_of(facts, dim, x.rank), "the tensor")
    return index


@aten("take_along_dim")
def take_along_dim(facts: Facts, x: Value, index: Value, dim: int | None) -> Shape:
    if dim is None:
        return [product(index)]
    axis = axis_of(facts, dim, facts.same_rank(x, index))
    return facts.broadcast_shapes(replaced(x, axis, 1), index) if x.rank else ()


@aten(SCATTER)
def scatter(facts: Facts, x: Value, dim: int, index: Value, source: Value) -> Shape:
    _reaches(facts, index, x, axis_of(facts, dim, x.rank), "the tensor")
    if source.shaped:
        _reaches(facts, index, source, None, "the source")
    return x


def indexed_axes(indices: Sequence[Value | None]) -> Iterator[tuple[int, Value, bool]]:
    """For each tensor among the indices: the first axis that it indexes, itself, and whether it is a mask."""
    axis = 0
    for index in indices:
        if index is not None and index.element == UNKNOWN_DTYPE:
            raise RankUnknown
        is_mask = index is not None and index.element in ("i1", "ui8")
        if index is not None:
            yield axis, index, is_mask
        axis += index.rank if index is not None and is_mask else 1


@aten(INDEX)
def advanced_index(facts: Facts, x: Value, indices: list[Value | None]) -> Sizes:
    """As in NumPy: the indices broadcast. Their shape takes the place of adjacent axes, and otherwise goes first."""
    axes: list[int] = []
    shapes: list[Sizes] = []
    for axis, index, is_mask in indexed_axes(indices):
        if is_mask and not index.rank:
            raise RankUnknown
        axes += range(axis, axis + (index.rank if is_mask else 1))
        has_rank(facts, x, max(axes[-1] + 1, len(indices)))
        if is_mask:
            facts.equal(index, x[axis : axis + index.rank], "a mask must have the sizes of the axes that it indexes")
        shapes.append((how_many(facts, product(index), "it counts what a mask selects"),) if is_mask else index.shape)
    if not axes:
        return x.shape
    # How many elements a mask selects is no size of the exporter's, so what it assumes of those does not apply.
    facts.strict_broadcasts &= not any(is_mask for _, _, is_mask in indexed_axes(indices))
    common, rest = facts.broadcast_shapes(*shapes), x.without(*axes)
    unless_empty(facts, common, filled(x.at(axes)), _NO_ROWS)
    place = axes[0] if axes[-1] - axes[0] + 1 == len(axes) else 0
    return (*rest[:place], *common, *rest[place:])


@aten(INDEX_PUT)
def index_put(facts: Facts, x: Value, indices: list[Value | None], values: Value, *, op: Op) -> None:
    facts.equal(op.result, x)
    target = advanced_index(facts, x, indices)
    extra = max(values.rank - len(target), 0)
    facts.require(all_of(size == ONE for size in values[:extra]), "the values have more dimensions than their place")
    broadcast_to(facts, values[extra:], target, "the values must broadcast to the indexed shape")
