"""StableHLO's gathers, scatters and sorts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from fuzz.executor.hlo import clamped, field, lists
from fuzz.executor.hlo_windows import reducers, windows
from fuzz.executor.machine import Run, op
from fuzz.executor.reading import Array, Node
from fuzz.executor.values import need, sized

Point = tuple[int, ...]


def _starts(
    value: Array, indices: Array, numbers: str, *names: str
) -> tuple[tuple[int, ...], Iterator[tuple[Point, list[int]]]]:
    """The shape of the batch of index vectors, and for each of them its place there and its start in the operand."""
    mapped, ours, theirs = (field(numbers, name) for name in names)
    (vector_axis,) = field(numbers, "index_vector_dim") or [0]
    vectors = indices[..., None] if vector_axis == indices.ndim else np.moveaxis(indices, vector_axis, -1)
    need(vectors.shape[-1] == len(mapped), "has index vectors of another length")
    need([value.shape[a] for a in ours] == [indices.shape[a] for a in theirs], "pairs different batch sizes")

    def start(batch: Point) -> list[int]:
        at = dict(zip(mapped, vectors[batch], strict=True))
        at |= {a: batch[b - (b > vector_axis)] for a, b in zip(ours, theirs, strict=True)}
        return [at.get(axis, 0) for axis in range(value.ndim)]

    def each() -> Iterator[tuple[Point, list[int]]]:
        yield from ((batch, start(batch)) for batch in np.ndindex(*vectors.shape[:-1]))

    return vectors.shape[:-1], each()


@op("gather dynamic_gather", "stablehlo")
def gather(run: Run, node: Node, value: Array, indices: Array, *given: Array) -> Any:
    (sizes,), numbers = lists(node, given, "slice_sizes"), node["dimension_numbers"]
    names = "start_index_map", "operand_batching_dims", "start_indices_batching_dims"
    batches, starts = _starts(value, indices, numbers, *names)
    dropped = field(numbers, "collapsed_slice_dims") + field(numbers, "operand_batching_dims")
    clamped(value, [0] * value.ndim, sizes)
    kept = [size for axis, size in enumerate(sizes) if axis not in dropped]
    result = np.zeros(sized([*batches, *kept]), value.dtype)
    need(all(sizes[axis] == 1 or sizes[axis] == result.size == 0 for axis in dropped), "drops a size other than 1")
    for batch, start in starts if result.size else ():
        place: Any = (*batch, ...)
        result[place] = value[clamped(value, start, sizes)].reshape(kept)
    return np.moveaxis(result, range(len(batches), result.ndim), field(numbers, "offset_dims"))


@op("stablehlo.scatter")
def scatter(run: Run, node: Node, *operands: Array) -> Any:
    count, numbers = len(node.results), node["scatter_dimension_numbers"]
    values, indices, updates = operands[:count], operands[count], operands[count + 1 :]
    need(all(len({each.shape for each in group}) == 1 for group in (values, updates)), "has unlike operands")
    names = "scatter_dims_to_operand_dims", "input_batching_dims", "scatter_indices_batching_dims"
    batches, starts = _starts(values[0], indices, numbers, *names)
    dropped = field(numbers, "inserted_window_dims") + field(numbers, "input_batching_dims")
    shape, spanned = values[0].shape, [axis for axis in range(values[0].ndim) if axis not in dropped]
    last = range(len(batches), updates[0].ndim)
    moved = [np.moveaxis(update, field(numbers, "update_window_dims"), last) for update in updates]
    window = moved[0].shape[len(batches) :]
    need(moved[0].shape[: len(batches)] == batches, "has updates that do not match the indices")
    need(all(size <= shape[axis] for size, axis in zip(window, spanned, strict=True)), "has a window that is too long")
    results = [value.copy() for value in values]
    for batch, start in starts if updates[0].size else ():
        for within in np.ndindex(*window):
            offsets = dict(zip(spanned, within, strict=True))
            at = tuple(corner + offsets.get(axis, 0) for axis, corner in enumerate(start))
            if all(0 <= index < size for index, size in zip(at, shape, strict=True)):
                for result, update, reducer in zip(results, moved, reducers(run, node.regions[0]), strict=True):
                    result[at] = reducer(result[at], update[batch + within], dtype=result.dtype)
    return results


@op("stablehlo.select_and_scatter")
def select_and_scatter(run: Run, node: Node, value: Array, source: Array, initial: Array) -> Any:
    """For a `select` of GE, which keeps the first of the greatest."""
    given, numbered = node.attributes.get, np.arange(value.size).reshape(value.shape)
    places = windows(numbered, -1, node["window_dimensions"], given("padding"), given("window_strides", ()), (), ())
    need(places.shape[: value.ndim] == source.shape, "has a source that does not match the windows")
    (reducer,), flat = reducers(run, node.regions[1]), value.ravel()
    result = np.full(value.size, initial.item(), value.dtype)
    for at in np.ndindex(*source.shape) if source.size else ():
        if inside := [place for place in places[at].ravel() if place >= 0]:
            chosen = max(inside, key=flat.__getitem__)
            result[chosen] = reducer(result[chosen], source[at])
    return result.reshape(value.shape)


@op("stablehlo.sort")
def sort(run: Run, node: Node, *values: Array) -> Any:
    """Stable, and for a comparator of LT or GT on the first operand."""
    need(len({value.shape for value in values}) == 1, "has operands of different shapes")
    keys = values[0] if "LT" in node.regions[0][0].ops[0]["comparison_direction"] else -values[0]
    axis = node.attributes.get("dimension", -1)
    order = np.argsort(keys, axis, kind="stable")
    return [np.take_along_axis(value, order, axis) if value.size else value for value in values]
