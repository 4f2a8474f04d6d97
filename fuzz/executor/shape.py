"""The shape dialect. A shape is a vector of integers, and a constraint is an assertion where it stands."""

from __future__ import annotations

from math import prod
from typing import Any

from fuzz.executor.machine import Run, op
from fuzz.executor.reading import Array, Node
from fuzz.executor.scalars import broadcast_shape
from fuzz.executor.values import check, need


@op("shape.shape_of")
def shape_of(run: Run, node: Node, value: Array) -> Any:
    return value.shape


@op("shape.const_shape")
def const_shape(run: Run, node: Node) -> Any:
    return node["shape"]


@op("const_size const_witness", "shape")
def constant(run: Run, node: Node) -> Any:
    return node["value" if node.name == "shape.const_size" else "passing"]


@op("to_extent_tensor from_extent_tensor size_to_index index_to_size", "shape")
def same(run: Run, node: Node, value: Array) -> Any:
    return value


@op("shape.broadcast")
def broadcast(run: Run, node: Node, *shapes: Array) -> Any:
    shape = broadcast_shape(*shapes)
    need(shape is not None, "cannot broadcast its operands")
    return shape


@op("shape.rank")
def rank(run: Run, node: Node, shape: Array) -> Any:
    return len(shape)


@op("shape.num_elements")
def num_elements(run: Run, node: Node, shape: Array) -> Any:
    return run.wrap(prod(shape), node.type)


@op("shape.get_extent")
def get_extent(run: Run, node: Node, shape: Array, axis: Array) -> Any:
    need(0 <= axis < len(shape), "names a dimension that is not there")
    return shape[int(axis)]


@op("is_broadcastable shape_eq cstr_broadcastable cstr_eq cstr_require assuming_all", "shape")
def test(run: Run, node: Node, *operands: Array) -> Any:
    if node.name.endswith("broadcastable"):
        holds = broadcast_shape(*operands) is not None
    else:
        holds = len(set(map(tuple, operands))) <= 1 if node.name.endswith("eq") else all(operands)
    check(holds or "cstr" not in node.name)
    return int(holds)


@op("shape.assuming")
def assuming(run: Run, node: Node, witness: Array) -> Any:
    check(witness)
    return run.region(node.regions[0])
