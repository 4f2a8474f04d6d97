"""StableHLO's custom calls, composites and tuples."""

from __future__ import annotations

from typing import Any

import numpy as np

from fuzz.executor import foreign
from fuzz.executor.hlo_windows import reduced, reducers, windows
from fuzz.executor.machine import Run, op
from fuzz.executor.reading import Array, Node
from fuzz.executor.values import Bundle, check, need


@op("chlo.top_k")
def top_k(run: Run, node: Node, value: Array, *given: Array) -> Any:
    k = int(given[0]) if given else node["k"]
    need(0 <= k <= value.shape[-1], "asks for more elements than there are")
    order = np.argsort(-value, axis=-1, kind="stable")[..., :k]
    return [np.take_along_axis(value, order, -1) if value.size else value[..., :k], order]


def _dynamic_reduce_window(run: Run, node: Node, value: Array, initial: Array, *given: Array) -> Any:
    sizes, *steps, padding = (entries.tolist() for entries in given)
    need(min(min(entries) for entries in steps) > 0, "has a stride or a dilation that is not positive")
    (reducer,) = reducers(run, run.module[node["called_computations"][0]].regions[0])
    found = windows(value, initial.item(), sizes, padding, *steps)
    return reduced(reducer, found, range(value.ndim, found.ndim), initial)


@op("stablehlo.custom_call")
def custom_call(run: Run, node: Node, *operands: Array) -> Any:
    match node["call_target_name"]:
        case "stablehlo.dynamic_top_k":
            return top_k(run, node, *operands)
        case "stablehlo.dynamic_reduce_window":
            return _dynamic_reduce_window(run, node, *operands)
        case "shape_assertion":
            check(operands[0])
            return []
        case name:
            return foreign.outside(run, node, name, operands)


@op("stablehlo.composite")
def composite(run: Run, node: Node, *operands: Array) -> Any:
    return run.call(node["decomposition"], operands)


@op("stablehlo.tuple")
def tuple_(run: Run, node: Node, *members: Any) -> Any:
    return Bundle(members)


@op("stablehlo.get_tuple_element")
def get_tuple_element(run: Run, node: Node, bundle: Bundle) -> Any:
    return bundle.members[node["index"]]


@op("stablehlo.optimization_barrier")
def optimization_barrier(run: Run, node: Node, *operands: Any) -> Any:
    return list(operands)
