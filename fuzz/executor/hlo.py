"""StableHLO's ops that move elements, from its specification."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from fuzz.executor.machine import Run, op
from fuzz.executor.reading import Array, Node
from fuzz.executor.tensor import concatenated, reshaped
from fuzz.executor.values import Outcome, Stop, grid, need, sized


def _shape(node: Node, given: Sequence[Array]) -> tuple[int, ...]:
    """From the operand of a dynamic op, or from the type of a static one."""
    return sized(given[0] if given else node.type.shape or ())


def lists(node: Node, given: Sequence[Array], *names: str) -> list[list[int]]:
    return [list(entries) for entries in given or [node[name] for name in names]]


def field(text: str, name: str) -> list[int]:
    found = re.search(rf"\b{name} = (\[.*?\]|\d+)", text)
    return list(map(int, re.findall(r"\d+", found[1]))) if found else []


@op("stablehlo.get_dimension_size")
def get_dimension_size(run: Run, node: Node, value: Array) -> Any:
    return run.wrap(value.shape[node["dimension"]], node.type)


@op("stablehlo.set_dimension_size")
def set_dimension_size(run: Run, node: Node, value: Array, size: Array) -> Any:
    """A bounded dimension has room for its bound. What lies beyond its old size is taken to be 0."""
    axis, bounds = node["dimension"], node.operand_types[0].bounds
    need(0 <= size <= max(value.shape[axis], (bounds and bounds[axis]) or 0), "has no room for that size")
    none, more = [0] * value.ndim, [int(size) - old if i == axis else 0 for i, old in enumerate(value.shape)]
    if more[axis] > 0 and any(value is cut for cut in run.shortened):
        raise Stop(Outcome.UNSPECIFIED)  # XLA brings back the old elements, but nothing promises that.
    if node.type.shape is not None and size < (node.type.shape[axis] or 0):
        raise Stop(Outcome.UNSPECIFIED)  # XLA takes a static size of the result for its bound.
    result = padded(value, 0, none, more, none)
    if more[axis] < 0 or any(value is cut for cut in run.shortened):
        run.shortened.append(result)
    return result


@op("iota dynamic_iota", "stablehlo")
def iota(run: Run, node: Node, *given: Array) -> Any:
    return grid(_shape(node, given))[node["iota_dimension"]]


@op("chlo.constant_like")
def constant_like(run: Run, node: Node, value: Array) -> Any:
    return np.full(value.shape, node["value"])


@op("reshape dynamic_reshape", "stablehlo")
def reshape(run: Run, node: Node, value: Array, *given: Array) -> Any:
    return reshaped(value, _shape(node, given))


@op("broadcast_in_dim dynamic_broadcast_in_dim", "stablehlo")
def broadcast_in_dim(run: Run, node: Node, value: Array, *given: Array) -> Any:
    shape, axes = _shape(node, given), node["broadcast_dimensions"]
    need(all(size in (1, shape[axis]) for size, axis in zip(value.shape, axes, strict=True)), "cannot broadcast")
    for own in node.attributes.get("known_nonexpanding_dimensions", ()):
        need(value.shape[own] == shape[axes[own]], "expands a dimension that is known not to")
    spread = [value.shape[axes.index(axis)] if axis in axes else 1 for axis in range(len(shape))]
    return np.broadcast_to(value.transpose(np.argsort(axes).astype(int)).reshape(spread), shape)


@op("stablehlo.concatenate")
def concatenate(run: Run, node: Node, *values: Array) -> Any:
    return concatenated(values, node["dimension"])


@op("stablehlo.transpose")
def transpose(run: Run, node: Node, value: Array) -> Any:
    return value.transpose(node["permutation"])


@op("stablehlo.reverse")
def reverse(run: Run, node: Node, value: Array) -> Any:
    return np.flip(value, node["dimensions"])


@op("slice real_dynamic_slice", "stablehlo")
def slice_(run: Run, node: Node, value: Array, *given: Array) -> Any:
    ranges = list(zip(*lists(node, given, "start_indices", "limit_indices", "strides"), strict=True))
    for (start, limit, stride), size in zip(ranges, value.shape, strict=True):
        need(0 <= start <= limit <= size and stride > 0, "is out of bounds")
    return value[tuple(slice(*entry) for entry in ranges)]


def clamped(value: Array, starts: Sequence[Any], sizes: Sequence[int]) -> tuple[slice, ...]:
    need(all(0 <= size <= room for size, room in zip(sizes, value.shape, strict=True)), "has a slice that is too long")
    corner = [min(max(int(at), 0), room - size) for at, size, room in zip(starts, sizes, value.shape, strict=True)]
    return tuple(slice(at, at + size) for at, size in zip(corner, sizes, strict=True))


@op("stablehlo.dynamic_slice")
def dynamic_slice(run: Run, node: Node, value: Array, *starts: Array) -> Any:
    return value[clamped(value, starts, node["slice_sizes"])]


@op("stablehlo.dynamic_update_slice")
def dynamic_update_slice(run: Run, node: Node, value: Array, update: Array, *starts: Array) -> Any:
    result = value.copy()
    result[clamped(value, starts, update.shape)] = update
    return result


def padded(value: Array, filler: Any, lows: Sequence[int], highs: Sequence[int], gaps: Sequence[int]) -> Array:
    need(min(gaps, default=0) >= 0, "has negative interior padding")
    amounts = list(zip(value.shape, lows, highs, gaps, strict=True))
    shape = sized(low + size + max(size - 1, 0) * gap + high for size, low, high, gap in amounts)
    result = np.full(shape, filler, value.dtype)
    if result.size and value.size:
        places = [low + at * (gap + 1) for at, (_, low, _, gap) in zip(grid(value.shape), amounts, strict=True)]
        inside = np.all([(at >= 0) & (at < size) for at, size in zip(places, shape, strict=True)], axis=0)
        result[tuple(at[inside].astype(int) for at in places)] = value[inside]
    return result


@op("pad dynamic_pad", "stablehlo")
def pad(run: Run, node: Node, value: Array, filler: Array, *given: Array) -> Any:
    amounts = lists(node, given, "edge_padding_low", "edge_padding_high", "interior_padding")
    return padded(value, filler.item(), *amounts)


@op("stablehlo.dot_general")
def dot_general(run: Run, node: Node, left: Array, right: Array) -> Any:
    numbers = node["dot_dimension_numbers"]
    ours, theirs = list(range(left.ndim)), list(range(left.ndim, left.ndim + right.ndim))
    for kind in ("batching", "contracting"):
        for a, b in zip(*(field(numbers, f"{side}_{kind}_dimensions") for side in ("lhs", "rhs")), strict=True):
            need(left.shape[a] == right.shape[b], "pairs different sizes")
            theirs[b] = a
    kept = field(numbers, "lhs_batching_dimensions") + [a for a in ours + theirs if (a in ours) != (a in theirs)]
    size_of = dict(zip(ours + theirs, left.shape + right.shape, strict=True))
    sized(size_of[label] for label in kept)
    return np.einsum(left, ours, right, theirs, kept)
