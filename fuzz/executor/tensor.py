"""The tensor dialect."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from fuzz.executor.machine import Run, op
from fuzz.executor.reading import Array, Node
from fuzz.executor.values import grid, need, sized

_DYNAMIC = -(1 << 63)


def mixed(node: Node, operands: Sequence[Array], *names: str) -> list[list[int]]:
    """Lists of static entries, with the operands in the places that are marked as dynamic."""
    rest = iter(operands)
    return [[int(next(rest)) if entry == _DYNAMIC else entry for entry in node[name]] for name in names]


def result_shape(node: Node, sizes: Sequence[Array]) -> tuple[int, ...]:
    rest = iter(sizes)
    return sized(next(rest) if size is None else size for size in node.type.shape or ())


def reshaped(value: Array, sizes: Any) -> Array:
    shape = sized(sizes)
    need(prod(shape) == value.size, "changes the number of elements")
    return value.reshape(shape)


def concatenated(values: Sequence[Array], axis: int) -> Array:
    need(len({value.shape[:axis] + value.shape[axis + 1 :] for value in values}) == 1, "joins unlike shapes")
    return np.concatenate(values, axis)


@op("tensor.cast memref.cast builtin.unrealized_conversion_cast")
def cast(run: Run, node: Node, value: Array) -> Any:
    return value


@op("tensor.dim memref.dim shape.dim")
def dim(run: Run, node: Node, value: Array, axis: Array) -> Any:
    need(0 <= axis < value.ndim, "names a dimension that is not there")
    return value.shape[int(axis)]


@op("tensor.rank memref.rank")
def rank(run: Run, node: Node, value: Array) -> Any:
    return value.ndim


@op("tensor.empty")
def empty(run: Run, node: Node, *sizes: Array) -> Any:
    return np.zeros(result_shape(node, sizes), int)


@op("tensor.splat")
def splat(run: Run, node: Node, value: Array, *sizes: Array) -> Any:
    return np.broadcast_to(value, result_shape(node, sizes))


@op("tensor.generate")
def generate(run: Run, node: Node, *sizes: Array) -> Any:
    shape = result_shape(node, sizes)
    return np.broadcast_to(run.region(node.regions[0], grid(shape))[0] if prod(shape) else 0, shape)


@op("tensor.from_elements")
def from_elements(run: Run, node: Node, *elements: Array) -> Any:
    return node.type.array([element.item() for element in elements]).reshape(result_shape(node, ()))


def _position(value: Array, indices: Sequence[Array]) -> tuple[Array, ...]:
    for index, size in zip(indices, value.shape, strict=True):
        need(np.all((index >= 0) & (index < size)), "is out of bounds")
    return tuple(index.astype(int) for index in indices)


@op("tensor.extract")
def extract(run: Run, node: Node, value: Array, *indices: Array) -> Any:
    return value[_position(value, indices)]


@op("tensor.insert")
def insert(run: Run, node: Node, element: Array, value: Array, *indices: Array) -> Any:
    result = value.copy()
    result[_position(value, indices)] = element.item()
    return result


@op("tensor.concat")
def concat(run: Run, node: Node, *values: Array) -> Any:
    return concatenated(values, node["dim"])


@op("tensor.reshape")
def reshape(run: Run, node: Node, value: Array, shape: Array) -> Any:
    return reshaped(value, shape)


@op("tensor.collapse_shape")
def collapse_shape(run: Run, node: Node, value: Array) -> Any:
    return reshaped(value, [prod(value.shape[axis] for axis in group) for group in node["reassociation"]])


@op("tensor.expand_shape")
def expand_shape(run: Run, node: Node, value: Array, *operands: Array) -> Any:
    (sizes,) = mixed(node, operands, "static_output_shape")
    groups = tuple(prod(sizes[axis] for axis in group) for group in node["reassociation"])
    need(groups == value.shape, "splits a size into others that do not multiply to it")
    return reshaped(value, sizes)


def window(node: Node, whole: Sequence[int], operands: Sequence[Array]) -> tuple[tuple[slice, ...], tuple[int, ...]]:
    offsets, sizes, strides = mixed(node, operands, "static_offsets", "static_sizes", "static_strides")
    slices = []
    for extent, offset, size, stride in zip(whole, offsets, sizes, strides, strict=True):
        need(size >= 0 and stride > 0 and 0 <= offset <= extent, "is out of bounds")
        need(size == 0 or offset + (size - 1) * stride < extent, "is out of bounds")
        slices.append(slice(offset, offset + size * stride, stride))
    return tuple(slices), tuple(sizes)


def kept_axes(node: Node, declared: Sequence[int | None]) -> list[int]:
    """The axes of a slice, without those of static size 1 that the type leaves out."""
    kept, sizes = list[int](), node["static_sizes"]
    for axis, static in enumerate(sizes):
        if static != 1 or len(declared) == len(sizes) or (len(kept) < len(declared) and declared[len(kept)] == 1):
            kept.append(axis)
    return kept


@op("tensor.extract_slice")
def extract_slice(run: Run, node: Node, whole: Array, *operands: Array) -> Any:
    slices, sizes = window(node, whole.shape, operands)
    return np.reshape(whole[slices], [sizes[axis] for axis in kept_axes(node, node.type.shape or ())])


@op("tensor.insert_slice")
def insert_slice(run: Run, node: Node, part: Array, whole: Array, *operands: Array) -> Any:
    slices, sizes = window(node, whole.shape, operands)
    kept = kept_axes(node, node.operand_types[0].shape or ())
    need(part.shape == tuple(sizes[axis] for axis in kept), "has a source of another shape")
    result = whole.copy()
    result[slices] = part.reshape(sizes)
    return result


@op("tensor.pad")
def pad(run: Run, node: Node, value: Array, *operands: Array) -> Any:
    lows, highs = mixed(node, operands, "static_low", "static_high")
    need(min(lows + highs, default=0) >= 0, "pads by a negative amount")
    shape = sized(map(sum, zip(lows, value.shape, highs, strict=True)))
    result = np.zeros(shape, value.dtype)
    if result.size > value.size:
        result[...] = run.region(node.regions[0], grid(shape))[0]
    result[tuple(slice(low, low + size) for low, size in zip(lows, value.shape, strict=True))] = value
    return result
