"""StableHLO's reductions and convolutions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from fuzz.executor.hlo import padded
from fuzz.executor.machine import Run, op
from fuzz.executor.reading import Array, Block, Node
from fuzz.executor.values import need, sized

_REDUCERS: dict[str, np.ufunc] = {
    "stablehlo.add": np.add,
    "stablehlo.multiply": np.multiply,
    "stablehlo.maximum": np.maximum,
}


def reducers(run: Run, body: Sequence[Block]) -> list[np.ufunc]:
    """For a body with one op for each result, or the call of such a function."""
    *ops, _ = body[0].ops
    if ops[0].name == "func.call":
        return reducers(run, run.module[ops[0]["callee"]].regions[0])
    return [_REDUCERS[each.name] for each in ops]


def reduced(reducer: np.ufunc, value: Array, axes: Sequence[int], initial: Array) -> Any:
    """The initial value is the reducer's identity."""
    for axis in sorted(axes, reverse=True):
        value = reducer.reduce(value, axis, initial=initial.item())
    return value


@op("stablehlo.reduce")
def reduce(run: Run, node: Node, *operands: Array) -> Any:
    values, initials = operands[: len(node.results)], operands[len(node.results) :]
    need(len({value.shape for value in values}) == 1, "has operands of different shapes")
    triples = zip(reducers(run, node.regions[0]), values, initials, strict=True)
    results = [reduced(reducer, value, node["dimensions"], initial) for reducer, value, initial in triples]
    return [run.wrap(r, declared) if declared.width else r for r, declared in zip(results, node.types, strict=True)]


def windows(value: Array, filler: Any, sizes: Sequence[int], padding: Any, *lists: Sequence[int]) -> Any:
    """Indexed by the window's position and then the place within it. Windows slide along the leading axes."""
    strides, spacings, dilations = (entries or [1] * len(sizes) for entries in lists)
    need(min(sizes, default=1) > 0, "has an empty window")
    amounts = [(0, 0)] * len(sizes) if padding is None else [tuple(row) for row in padding]
    counts = []
    for axis, (low, high) in enumerate(amounts):
        room = low + max((value.shape[axis] - 1) * spacings[axis] + 1, 0) + high
        reach = (sizes[axis] - 1) * dilations[axis] + 1
        counts.append(0 if reach > room else (room - reach) // strides[axis] + 1)
    shape = sized([*counts, *sizes, *value.shape[len(sizes) :]])
    if 0 in shape:
        return np.zeros(shape, value.dtype)
    rest = [0] * (value.ndim - len(sizes))
    lows, highs = zip(*amounts, strict=True)
    whole = padded(value, filler, [*lows, *rest], [*highs, *rest], [*(spacing - 1 for spacing in spacings), *rest])
    at = np.indices([*counts, *sizes])
    return whole[tuple(at[i] * strides[i] + at[len(sizes) + i] * dilations[i] for i in range(len(sizes)))]


@op("stablehlo.reduce_window")
def reduce_window(run: Run, node: Node, value: Array, initial: Array) -> Any:
    given = node.attributes.get
    lists = (given(name, ()) for name in ("window_strides", "base_dilations", "window_dilations"))
    found = windows(value, initial.item(), node["window_dimensions"], given("padding"), *lists)
    return reduced(reducers(run, node.regions[0])[0], found, range(value.ndim, found.ndim), initial)


@op("convolution dynamic_conv", "stablehlo")
def convolution(run: Run, node: Node, image: Array, kernel: Array, *dynamic: Array) -> Any:
    given = node.attributes.get
    ins, weights, outs = (labels.split(", ") for labels in re.findall(r"\[(.*?)\]", node["dimension_numbers"]))
    spatial = [str(axis) for axis in range(image.ndim - 2)]
    image = image.transpose([ins.index(label) for label in [*spatial, "b", "f"]])
    kernel = kernel.transpose([weights.index(label) for label in [*spatial, "i", "o"]])
    feature_groups, batch_groups = node["feature_group_count"], node["batch_group_count"]
    groups = feature_groups * batch_groups
    need(image.shape[-1] == kernel.shape[-2] * feature_groups, "has features that the kernel does not take")
    need(image.shape[-2] % batch_groups == 0 and kernel.shape[-1] % groups == 0, "cannot be split into its groups")
    lists = (given(name, ()) for name in ("window_strides", "lhs_dilation", "rhs_dilation"))
    found = windows(image, 0, kernel.shape[:-2], dynamic[0] if dynamic else given("padding"), *lists)
    count = len(spatial)
    sized([*found.shape[:count], image.shape[-2], kernel.shape[-1]])
    summed = [*range(count, 2 * count), -1], list(range(count + 1))
    parts = zip(np.split(found, groups, -2 if batch_groups > 1 else -1), np.split(kernel, groups, -1), strict=True)
    result = np.concatenate([np.tensordot(a, b, summed) for a, b in parts], -1)
    return result.transpose([[*spatial, "b", "f"].index(label) for label in outs])
