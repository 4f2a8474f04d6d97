"""Ops that pick or replace elements by position."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import ONE, ZERO, Expr, lift, minimum, product
from dimwise.dialects.onnx.node import Node, axis_in, distinct_axes, onnx_rule, replaced, settled, whole
from dimwise.rules.arithmetic.slices import Slice, element_index, from_end, python_slice
from dimwise.rules.facts import Facts
from dimwise.rules.integers import depends_on_data
from dimwise.rules.op import Value
from dimwise.rules.tables import Cell, Index, constants, fill, has_contents, read_slice, table

# As an end, onnxruntime takes these for "all the way", whichever way the step goes.
_TO_THE_END = ((1 << 31) - 1, (1 << 63) - 1)


def slices(node: Node, facts: Facts) -> list[Slice]:
    """One for each axis."""
    x = node.operand
    starts, ends = node.integers(facts, "starts", 1) or (), node.integers(facts, "ends", 2) or ()
    axes = distinct_axes(facts, node.integers(facts, "axes", 3) or map(lift, range(len(starts))), x.rank)
    steps = node.integers(facts, "steps", 4) or [ONE] * len(starts)
    if not len(starts) == len(ends) == len(steps) == len(axes):
        facts.fail("there must be one start, end and step for each axis")
    found = [Slice(ZERO, ONE, size) for size in x]
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        if depends_on_data(step) or any(_is_any_integer(facts, index) for index in (start, end)):
            length = facts.unknown("the ends of a slice are run-time data")
            facts.given(length <= x[axis], "a slice is no longer than its input")
            found[axis] = Slice(facts.unknown("the ends of a slice are run-time data"), step, length)
        else:
            stop = None if end.value in _TO_THE_END else end
            found[axis] = python_slice(facts, x[axis], start, stop, step, keeps_first=True)
    return found


def _is_any_integer(facts: Facts, index: Expr) -> bool:
    """Run-time data of either sign, whose formula would have many cases and say nothing."""
    return depends_on_data(index) and facts.decide(index >= 0) is None


@onnx_rule("Slice")
def slice_(node: Node, facts: Facts) -> None:
    rank = facts.same_rank(node.operand, node.result)
    found = slices(node, facts)
    node.give(facts, [piece.length for piece in found])
    if has_contents(node.operand):
        starts, steps = [piece.start for piece in found], [piece.step for piece in found]
        read_slice(facts, node.result, node.operand, starts, steps, range(rank))


def _position(facts: Facts, index: Expr, extent: Expr) -> Expr:
    """An index that is run-time data rules out no input."""
    return from_end(facts, index, extent) if depends_on_data(index) else element_index(facts, index, extent)


def _check_positions(facts: Facts, indices: Value, extent: Expr) -> None:
    for index in dict.fromkeys(indices.contents or ()):
        _position(facts, index, extent)


@onnx_rule("Gather")
def gather(node: Node, facts: Facts) -> None:
    x, indices = node.operands
    axis = node.axis(facts, x.rank, 0)
    node.give(facts, [*x[:axis], *indices, *x[axis + 1 :]])
    _check_positions(facts, indices, x[axis])
    if (cells := table(facts, x)) and (picks := table(facts, indices)):
        end = axis + indices.rank

        def cell_at(index: Index) -> Cell | None:
            picked = from_end(facts, picks[index[axis:end]][0], x[axis])
            return (
                None
                if depends_on_data(picked)
                else cells.pick([*map(lift, index[:axis]), picked, *map(lift, index[end:])])
            )

        fill(facts, node.result, cell_at)


def _within(facts: Facts, indices: Value, x: Value, axis: int) -> None:
    facts.same_rank(x, indices)
    for count, size in zip(indices.without(axis), x.without(axis), strict=True):
        facts.require(count <= size, "off the indexed axis, the indices cannot be larger than the data")
    _check_positions(facts, indices, x[axis])


@onnx_rule("GatherElements")
def gather_elements(node: Node, facts: Facts) -> None:
    x, indices = node.operands
    node.give(facts, indices)
    axis = node.axis(facts, facts.same_rank(x, indices), 0)
    _within(facts, indices, x, axis)
    if (cells := table(facts, x)) and (picks := table(facts, indices)):

        def cell_at(index: Index) -> Cell | None:
            return cells.pick(replaced(map(lift, index), {axis: from_end(facts, picks[index][0], x[axis])}))

        fill(facts, node.result, cell_at)


@onnx_rule("Scatter ScatterElements")
def scatter_elements(node: Node, facts: Facts) -> None:
    x, indices, updates = node.operands
    node.give(facts, x)
    facts.equal(indices, updates, "there must be an update for each index")
    _within(facts, indices, x, node.axis(facts, facts.same_rank(x, indices), 0))


def _indexed_axes(facts: Facts, x: Value, indices: Value, batch: int) -> int:
    """How many leading axes of the data a row of the indices, and the batch, stand for."""
    if indices.rank <= batch:
        facts.fail("the indices need an axis for their coordinates")
    facts.require(indices[-1] + batch <= x.rank, "an index cannot have more coordinates than the data has axes")
    return batch + settled(facts, indices[-1:])[0]


@onnx_rule("GatherND")
def gather_nd(node: Node, facts: Facts) -> None:
    (x, indices), batch = node.operands, node.int("batch_dims", 0)
    for size, other in zip(x[:batch], indices[:batch], strict=False):
        facts.may_need(size == other, "the data and the indices must have one batch")
    node.give(facts, [*indices[:-1], *x[_indexed_axes(facts, x, indices, batch) :]])


@onnx_rule("ScatterND")
def scatter_nd(node: Node, facts: Facts) -> None:
    x, indices, updates = node.operands
    node.give(facts, x)
    if indices.rank:
        facts.equal(indices[-1], x.rank + indices.rank - 1 - updates.rank, "there must be an update for each index")
    indexed = x.rank + indices.rank - 1 - updates.rank
    facts.equal(updates, [*indices[:-1], *x[indexed:]], "there must be an update for each index")
    # PyTorch's exporter writes `shape[i] = n` in this way.
    if x.rank == 1 and x.contents and updates.contents and node.attr("reduction", "none") == "none":
        places = indices.contents and constants(facts, indices.contents)
        if places and len({place % len(x.contents) for place in places}) == len(updates.contents):
            changes = {place % len(x.contents): new for place, new in zip(places, updates.contents, strict=False)}
            facts.contents(node.result, replaced(x.contents, changes))


@onnx_rule("TensorScatter")
def tensor_scatter(node: Node, facts: Facts) -> None:
    cache, update = node.operands[:2]
    node.give(facts, cache)
    axis = node.axis(facts, facts.same_rank(cache, update), -2)
    facts.equal(cache.without(axis), update.without(axis), "an update differs from the cache only in its length")
    facts.require(update[axis] <= cache[axis], "an update must fit in the cache")
    for starts in node.inputs(2):
        facts.equal(starts, cache[:1], "there must be a start for each sequence of the batch")


@onnx_rule("OneHot")
def one_hot(node: Node, facts: Facts) -> None:
    indices, depth, values = node.operands
    facts.equal(values, [2], "there must be an off value and an on value")
    axis = node.axis(facts, indices.rank + 1, -1)
    node.give(facts, [*indices[:axis], whole(facts, depth), *indices[axis:]])


def _count(facts: Facts, why: str, *limits: Expr) -> Expr:
    count = facts.unknown(why)
    facts.given(count <= minimum(*limits), "no more can be picked than there are")
    return count


@onnx_rule("NonZero")
def non_zero(node: Node, facts: Facts) -> None:
    """For a scalar, the specification gives no row and onnxruntime gives one."""
    x = node.operand
    facts.rank(node.result, 2)
    elements = x.contents and constants(facts, x.contents)
    if elements and x.rank == 1:
        places = [place for place, element in enumerate(elements) if element]
        node.give(facts, [1, len(places)])
        facts.contents(node.result, places)
    else:
        node.give(facts, [max(x.rank, 1), _count(facts, "it counts the elements that are not zero", product(x))])


@onnx_rule("Compress")
def compress(node: Node, facts: Facts) -> None:
    x, condition = node.operands
    shape: Sequence[Expr] = x.shape if node.has("axis") else [product(x)]
    axis = node.axis(facts, len(shape), 0)
    chosen = condition.contents and constants(facts, condition.contents)
    if chosen and facts.decide(shape[axis] >= len(chosen)):
        count = lift(sum(chosen))
    else:
        count = _count(facts, "it counts the conditions that are true", shape[axis], product(condition))
    node.give(facts, replaced(shape, {axis: count}))


@onnx_rule("Unique")
def unique(node: Node, facts: Facts) -> None:
    x = node.operand
    shape: Sequence[Expr] = x.shape if node.has("axis") else [product(x)]
    axis = axis_in(facts, node.int("axis", 0), len(shape))
    count = _count(facts, "it counts the distinct elements", shape[axis])
    node.give(facts, replaced(shape, {axis: count}), [count], [shape[axis]], [count])


@onnx_rule("NonMaxSuppression")
def non_max_suppression(node: Node, facts: Facts) -> None:
    boxes, scores = node.operands[:2]
    facts.rank(scores, 3)
    batch, classes, count = scores
    facts.equal(boxes, [batch, count, 4], "each box has four coordinates and a score for each class")
    limits = [batch * classes * count]
    for most in node.inputs(2):
        limits += [batch * classes * n for n in most.contents or () if not depends_on_data(n) and facts.surely(n >= 0)]
    node.give(facts, [_count(facts, "it counts the boxes that are kept", *limits), 3])


@onnx_rule("TopK")
def top_k(node: Node, facts: Facts) -> None:
    x = node.operand
    axis, k = node.axis(facts, x.rank, -1), lift(node.int("k")) if node.has("k") else facts.scalar(node.operands[1])
    facts.require(k <= x[axis], "there must be at least k elements")
    node.give(facts, *[replaced(x, {axis: k})] * 2)
