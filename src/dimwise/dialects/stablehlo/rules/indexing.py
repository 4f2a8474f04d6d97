"""Gather and scatter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from dimwise.algebra import ZERO, Expr, lift
from dimwise.dialects.stablehlo.rules.common import check_axes, check_count, fields, halves, hlo_rule, vector
from dimwise.dialects.stablehlo.rules.traits import accumulates, keeps_elements
from dimwise.rules.arithmetic.slices import clamped_start
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.tables import Cell, Index, fill, table
from dimwise.rules.traits import same_shape

_GATHER = (
    "offset_dims",
    "collapsed_slice_dims",
    "operand_batching_dims",
    "start_indices_batching_dims",
    "start_index_map",
)
_SCATTER = (
    "update_window_dims",
    "inserted_window_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
    "scatter_dims_to_operand_dims",
)


class _Numbers(NamedTuple):
    """The dimension numbers. A scatter's mirror a gather's, with the updates in the place of the result."""

    window: list[int]  # the dimensions of the result that run along a slice
    dropped: list[int]  # the dimensions of the operand that a slice lacks
    batching: list[int]  # of the operand
    index_batching: list[int]  # of the indices
    indexed: list[int]  # the dimension of the operand that each element of an index is for
    vector_axis: int  # the dimension of the indices along which one index lies

    def kept(self, rank: int) -> list[int]:
        return [axis for axis in range(rank) if axis not in self.dropped + self.batching]


def _numbers(op: Op, facts: Facts, attribute: str, names: Sequence[str], operand: Value, indices: Value) -> _Numbers:
    """Reads the numbers, and states what a gather and a scatter both ask of the operand and the indices."""
    given = fields(op, attribute)
    window, dropped, batching, index_batching, indexed = (list(given.get(name, ())) for name in names)
    axis = given.get("index_vector_dim", 0)
    rank = len(window) + len(dropped) + len(batching)
    facts.rank(operand, rank, f"each dimension of the operand is in {names[0]}, {names[1]} or {names[2]}")
    check_axes(facts, dropped, rank, names[1], ascending=True)
    check_axes(facts, batching, rank, names[2], ascending=True)
    check_axes(facts, dropped + batching, rank, f"{names[1]} with {names[2]}")
    check_axes(facts, indexed + batching, rank, f"{names[4]} with {names[2]}")
    check_count(facts, index_batching, len(batching), names[3])
    if not 0 <= axis <= indices.rank:
        facts.fail(f"index_vector_dim is {axis}, but the indices have rank {indices.rank}")
    check_axes(facts, index_batching, indices.rank, names[3])
    facts.require(axis not in index_batching, f"index_vector_dim cannot be in {names[3]}")
    length = indices[axis] if axis < indices.rank else 1
    facts.equal(length, len(indexed), f"an index has an element for each entry of {names[4]}")
    facts.equal(operand.at(batching), indices.at(index_batching), "the batch sizes of operand and indices must match")
    check_axes(facts, window, len(indices.without(axis)) + len(window), names[0], ascending=True)
    return _Numbers(window, dropped, batching, index_batching, indexed, axis)


@hlo_rule("gather dynamic_gather", keeps_elements)
def gather(op: Op, facts: Facts) -> None:
    operand, indices, *given = op.operands
    numbers = _numbers(op, facts, "dimension_numbers", _GATHER, operand, indices)
    sizes = vector(facts, given[0], "slice_sizes", operand.rank) if given else tuple(map(lift, op.ints("slice_sizes")))
    check_count(facts, sizes, operand.rank, "slice_sizes")  # (C20)
    for axis, (size, room) in enumerate(zip(sizes, operand, strict=True)):
        facts.require(size >= 0, "a slice size cannot be negative")  # (C21)
        facts.require(size <= room, "a gathered slice cannot be longer than the operand")
        if axis in numbers.dropped + numbers.batching:
            facts.require(size <= 1, "a slice has size 1 at most in a collapsed or batching dimension")  # (C9), (C12)
            facts.may_need(size >= 1, "a slice of size 0 has no element to give")
    shape = list(indices.without(numbers.vector_axis))
    for place, axis in zip(numbers.window, numbers.kept(operand.rank), strict=True):
        shape.insert(place, sizes[axis])
    facts.equal(op.result, shape, "the result has a slice for each index")  # (C22)
    if not numbers.batching and all(sizes[axis].value == 1 for axis in numbers.dropped):
        _gather_contents(op, facts, numbers, sizes)


def _gather_contents(op: Op, facts: Facts, numbers: _Numbers, sizes: Sequence[Expr]) -> None:
    cells, starts = table(facts, op.operand), table(facts, op.operands[1])
    if not cells or not starts:
        return

    def cell_at(index: Index) -> Cell | None:
        batch = [i for axis, i in enumerate(index) if axis not in numbers.window]
        at = [ZERO] * len(sizes)
        for element, axis in enumerate(numbers.indexed):
            where = [*batch[: numbers.vector_axis], element, *batch[numbers.vector_axis :]][: len(starts.shape)]
            if not starts.holds(where):
                return None
            at[axis] = clamped_start(starts[where][0], sizes[axis], op.operand[axis])
        for place, axis in zip(numbers.window, numbers.kept(len(sizes)), strict=True):
            at[axis] += index[place]
        return cells.pick(at)

    fill(facts, op.result, cell_at)


@hlo_rule("scatter", accumulates)
def scatter(op: Op, facts: Facts) -> None:
    count = len(op.operands) // 2
    inputs, updates = halves(facts, op.operands[:count] + op.operands[count + 1 :], op.results)  # (C5)
    operand, indices, update = inputs[0], op.operands[count], updates[0]
    same_shape([*inputs, *op.results], facts, "the inputs and results of a scatter must have one shape")  # (C1), (C24)
    same_shape(updates, facts, "the updates must have one shape")  # (C3)
    numbers = _numbers(op, facts, "scatter_dimension_numbers", _SCATTER, operand, indices)
    same_shape([*inputs, *op.results], facts)  # their rank may be known only now
    places = indices.without(numbers.vector_axis)
    facts.rank(update, len(places) + len(numbers.window), "the updates have a window for each index")  # (C4)
    facts.equal(update.without(*numbers.window), places, "there must be one update for each index")
    for size, room in zip(update.at(numbers.window), operand.at(numbers.kept(operand.rank)), strict=True):
        facts.require(size <= room, "an update's window must fit within the input")


@hlo_rule("torch_index_select", keeps_elements)
def torch_index_select(op: Op, facts: Facts) -> None:
    operand, index = op.operands
    axis, batch = op.int("dim"), op.int("batch_dims")
    axis, batch = axis + operand.rank * (axis < 0), batch + index.rank * (batch < 0)
    check_axes(facts, [axis], operand.rank, "dim")
    facts.require(0 <= batch <= min(axis, index.rank), "batch_dims cannot exceed dim or the rank of the index")
    # The batch sizes are meant to match. Where they do not, XLA still runs the op, with those of the index.
    shape = [*index[:batch], *operand[batch:axis], *index[batch:], *operand[axis + 1 :]]
    facts.equal(op.result, shape, "the index's dimensions take the place of the selected one")
