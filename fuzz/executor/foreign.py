"""Invented ops, custom calls and declared functions: `ruled.glue`, `@opaque_glue` and `@ruled_glue_3` do the same."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fuzz.executor.machine import SEMANTICS, Run, Semantics, op
from fuzz.executor.reading import Array, Node
from fuzz.executor.scalars import broadcast_shape
from fuzz.executor.tensor import concatenated
from fuzz.executor.values import Buffer, leaves, need, sized


def outside(run: Run, node: Node, name: str, operands: Sequence[Array]) -> Any:
    """A custom call, or the call of a function without a body."""
    return SEMANTICS[f"opaque.{name.split('_')[1]}"](run, node, *operands)


def _logged(function: Semantics) -> Semantics:
    """Each use is an effect, so no rewrite may drop, repeat or move one."""

    @op(f"ruled.{function.__name__} opaque.{function.__name__}")
    def logging(run: Run, node: Node, *operands: Array) -> Any:
        run.effects.append((function.__name__, leaves(operands)))
        return function(run, node, *operands)

    return logging


@_logged
def glue(run: Run, node: Node, a: Array, b: Array) -> Any:
    return concatenated([a, b], a.ndim - 1)


@_logged
def halve(run: Run, node: Node, value: Array) -> Any:
    need(len(value) % 2 == 0, "has an odd size")
    return value[::2]


@_logged
def trim(run: Run, node: Node, value: Array) -> Any:
    return value[2:][1::2]


@_logged
def blend(run: Run, node: Node, a: Array, b: Array) -> Any:
    need(a.shape == b.shape, "has operands of different shapes")
    return a - b


@_logged
def spread(run: Run, node: Node, a: Array, b: Array) -> Any:
    shape = broadcast_shape(a.shape, b.shape)
    need(shape is not None, "cannot broadcast its operands")
    sized(shape or ())
    return a + b


@_logged
def positives(run: Run, node: Node, value: Array) -> Any:
    return [value[value > 0], -value[value > 0]]


@_logged
def draw(run: Run, node: Node, value: Array) -> Any:
    """Another size each time, whatever the operand."""
    return np.ones(len(run.effects) % 4)


@op("ruled.tile opaque.tile")
def tile(run: Run, node: Node, value: Array, times: Array) -> Any:
    """The one that has no effect."""
    axis = node["axis"]
    need(times >= 0, "repeats a negative number of times")
    sized([*value.shape, times])
    if not value.size:  # NumPy would take a step for each of billions of repeats.
        return np.zeros([size * int(times) if i == axis else size for i, size in enumerate(value.shape)], value.dtype)
    return np.repeat(value, int(times), axis)


@_logged
def note(run: Run, node: Node, value: Array) -> Any:
    return []


@_logged
def bump(run: Run, node: Node, buffer: Buffer) -> Any:
    buffer.write(np.asarray(buffer.read() + 1, buffer.allocation.cells.dtype))
    return []


@_logged
def repeat(run: Run, node: Node, times: Array, *initial: Array) -> Any:
    """Runs its region up to twice."""
    carried = list(initial)
    for _ in range(int(times) % 3):
        carried = run.region(node.regions[0], carried)
    return carried


@_logged
def fork(run: Run, node: Node, test: Array, *passed: Array) -> Any:
    """Runs its region for its results, and then jumps."""
    results = run.region(node.regions[0])
    return (0, passed, *results) if test else (1, (), *results)


@_logged
def graph(run: Run, node: Node) -> Any:
    """Its `opaque.yield` takes effect at `opaque.end`, wherever it stands."""
    (last,) = (inner for block in node.regions[0] for inner in block.ops if inner.name == "opaque.yield")

    def in_order(ops: list[Node]) -> list[Node]:
        return [last if inner.name == "opaque.end" else inner for inner in ops if inner is not last]

    return run.region([replace(block, ops=in_order(block.ops)) for block in node.regions[0]])


@_logged
def invoke(run: Run, node: Node, *operands: Array) -> Any:
    with run.unseen():
        return run.call(node["callee"], operands)
