"""The memref and bufferization dialects. New memory holds zeros."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from fuzz.executor.machine import Run, op
from fuzz.executor.reading import Array, Node
from fuzz.executor.tensor import extract, kept_axes, mixed, result_shape, window
from fuzz.executor.values import Buffer, need, row_major, sized


@op("alloc alloca", "memref")
def alloc(run: Run, node: Node, *sizes: Array) -> Any:
    return Buffer.holding(node.type.array(np.zeros(result_shape(node, sizes), int)), node.type)


@op("memref.realloc")
def realloc(run: Run, node: Node, old: Buffer, *sizes: Array) -> Any:
    held = node.type.array(np.zeros(result_shape(node, sizes), int))
    held[: old.shape[0]] = old.read()[: len(held)]
    dealloc(run, node, old)
    return Buffer.holding(held, node.type)


@op("memref.dealloc")
def dealloc(run: Run, node: Node, buffer: Buffer) -> Any:
    need(not buffer.allocation.freed, "frees memory twice")
    buffer.allocation.freed = True
    return []


@op("memref.get_global")
def get_global(run: Run, node: Node) -> Any:
    name = node["name"]
    if name not in run.globals:
        run.globals[name] = Buffer.holding(run.module[name]["initial_value"], node.type)
        run.globals[name].allocation.writable = "constant" not in run.module[name].attributes
    return run.globals[name]


def _element(node: Node, buffer: Buffer, indices: tuple[Array, ...]) -> Buffer:
    if "map" in node.attributes:
        return buffer.element([result([int(index) for index in indices]) for result in node["map"].results])
    return buffer.element(indices)


@op("memref.load affine.load")
def load(run: Run, node: Node, buffer: Buffer, *indices: Array) -> Any:
    if any(index.ndim for index in indices):
        # The body of a structured op runs for many points at once.
        return extract(run, node, buffer.read(), *indices)
    return _element(node, buffer, indices).read()


@op("memref.store affine.store")
def store(run: Run, node: Node, value: Array, buffer: Buffer, *indices: Array) -> Any:
    _element(node, buffer, indices).write(value)
    return []


@op("memref.copy")
def copy(run: Run, node: Node, source: Buffer, target: Buffer) -> Any:
    target.write(source.read())
    return []


@op("memref.subview")
def subview(run: Run, node: Node, whole: Buffer, *operands: Array) -> Any:
    slices, sizes = window(node, whole.shape, operands)
    offset = whole.offset + sum(part.start * stride for part, stride in zip(slices, whole.strides, strict=True))
    kept = kept_axes(node, node.type.shape or ())
    strides = tuple(slices[axis].step * whole.strides[axis] for axis in kept)
    return Buffer(whole.allocation, offset, tuple(sizes[axis] for axis in kept), strides)


@op("memref.reinterpret_cast")
def reinterpret_cast(run: Run, node: Node, base: Buffer, *operands: Array) -> Any:
    (offset,), sizes, strides = mixed(node, operands, "static_offsets", "static_sizes", "static_strides")
    return Buffer(base.allocation, offset, sized(sizes), tuple(strides))


@op("memref.extract_strided_metadata")
def extract_strided_metadata(run: Run, node: Node, buffer: Buffer) -> Any:
    return [Buffer(buffer.allocation, 0, (), ()), buffer.offset, *buffer.shape, *buffer.strides]


@op("memref.transpose")
def transpose(run: Run, node: Node, buffer: Buffer) -> Any:
    order = node["permutation"].loops
    return buffer._replace(shape=tuple(buffer.shape[i] for i in order), strides=tuple(buffer.strides[i] for i in order))


@op("memref.collapse_shape")
def collapse_shape(run: Run, node: Node, buffer: Buffer) -> Any:
    shape, strides = [], []
    for group in node["reassociation"]:
        moving = [axis for axis in group if buffer.shape[axis] != 1] or group[:1]
        inner = buffer.strides[moving[-1]]
        dense = [inner * stride for stride in row_major([buffer.shape[axis] for axis in moving])]
        need(0 in buffer.shape or dense == [buffer.strides[axis] for axis in moving], "joins axes with gaps")
        shape.append(prod(buffer.shape[axis] for axis in group))
        strides.append(inner)
    return buffer._replace(shape=tuple(shape), strides=tuple(strides))


@op("memref.expand_shape")
def expand_shape(run: Run, node: Node, buffer: Buffer, *operands: Array) -> Any:
    shape, strides = sized(mixed(node, operands, "static_output_shape")[0]), []
    for group, size, stride in zip(node["reassociation"], buffer.shape, buffer.strides, strict=True):
        parts = [shape[axis] for axis in group]
        need(prod(parts) == size, "splits a size into others that do not multiply to it")
        strides += [stride * inner for inner in row_major(parts)]
    return buffer._replace(shape=shape, strides=tuple(strides))


@op("memref.reshape")
def reshape(run: Run, node: Node, buffer: Buffer, sizes: Buffer) -> Any:
    shape = sized(sizes.read())
    need(prod(shape) == prod(buffer.shape), "changes the number of elements")
    return buffer._replace(shape=shape, strides=row_major(shape))


@op("bufferization.to_tensor")
def to_tensor(run: Run, node: Node, buffer: Buffer) -> Any:
    return buffer.read()


@op("bufferization.to_buffer")
def to_buffer(run: Run, node: Node, value: Array) -> Any:
    """A write to the buffer does not change the tensor: bufferization makes a copy where it would."""
    buffer = Buffer.holding(value, node.type)
    buffer.allocation.writable = "read_only" not in node.attributes
    return buffer


@op("bufferization.clone")
def clone(run: Run, node: Node, source: Buffer) -> Any:
    """The two may share memory, so neither may change afterwards."""
    buffer = Buffer.holding(source.read(), node.type)
    source.allocation.writable = buffer.allocation.writable = False
    return buffer


@op("bufferization.alloc_tensor")
def alloc_tensor(run: Run, node: Node, *operands: Array) -> Any:
    return operands[0] if node["operandSegmentSizes"][1] else np.zeros(result_shape(node, operands), int)


@op("bufferization.materialize_in_destination")
def materialize_in_destination(run: Run, node: Node, value: Array, target: Array | Buffer) -> Any:
    if isinstance(target, Buffer):
        target.write(value)
        return []
    need(value.shape == target.shape, "has a destination of another shape")
    return value
