"""Structured ops, run from the indexing maps and bodies that MLIR gives them, and packing."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from fuzz.executor.machine import Run, op
from fuzz.executor.reading import Array, Node
from fuzz.executor.tensor import mixed
from fuzz.executor.values import Buffer, contents, grid, need, sized


@op("generic fill copy map transpose broadcast reduce matmul batch_matmul matvec", "linalg")
@op("conv_1d conv_2d conv_1d_nwc_wcf conv_1d_ncw_fcw depthwise_conv_1d_nwc_wc", "linalg")
@op("pooling_nwc_sum pooling_nwc_max pooling_ncw_max", "linalg")
def structured(run: Run, node: Node, *operands: Any) -> Any:
    return _delivered(_computed(run, node, [contents(operand) for operand in operands]), operands[-1])


def _delivered(result: Array, destination: Array | Buffer) -> Any:
    if not isinstance(destination, Buffer):
        return result
    destination.write(result)
    return []


def _computed(run: Run, node: Node, operands: list[Array]) -> Array:
    maps, trips = node["indexing_maps"], dict[int, int]()
    for value, indexing in zip(operands, maps, strict=True):
        for size, loop in zip(value.shape, indexing.loops, strict=True):
            need(loop is None or trips.setdefault(loop, size) == size, "has sizes that disagree on a loop")
    result = operands[-1].copy()
    if not prod(trips.values()):
        return result
    sized(trips.values())
    # The loops that index the result run all at once; the others, in order.
    parallel = dict(zip(maps[-1].loops, grid(result.shape), strict=True))
    serial = [loop for loop in sorted(trips) if loop not in parallel]
    body = node.regions[0]
    for step in np.ndindex(*(trips[loop] for loop in serial)):
        at = parallel | dict(zip(serial, step, strict=True))
        run.indices = [at[loop] for loop in sorted(at)]
        elements = []
        for value, indexing in zip(operands[:-1], maps, strict=False):
            indices = tuple(index(run.indices) for index in indexing.results)
            for index, size, loop in zip(indices, value.shape, indexing.loops, strict=True):
                need(loop is not None or np.all((index >= 0) & (index < size)), "reads out of bounds")
            elements.append(value[indices])
        result[...] = run.region(body, [*elements, result][: len(body[0].arguments)])[0]
    return result


@op("linalg.index")
def index(run: Run, node: Node) -> Any:
    return run.indices[node["dim"]]


def _tiling(node: Node, plain: Array, packed: Array, tiles: list[int]) -> tuple[Array, ...]:
    """For each element of the plain tensor, its indices in the packed one."""
    need(min(tiles, default=1) > 0, "has a tile that is not positive")
    tile_of = dict(zip(node["inner_dims_pos"], tiles, strict=True))
    order = node.attributes.get("outer_dims_perm") or range(plain.ndim)
    outer = [-(-plain.shape[axis] // tile_of.get(axis, 1)) for axis in order]
    need(packed.shape == (*outer, *tiles), "has a packed shape that does not fit the plain one")
    at = grid(plain.shape)
    return (*(at[axis] // tile_of.get(axis, 1) for axis in order), *(at[a] % tile for a, tile in tile_of.items()))


@op("linalg.pack")
def pack(run: Run, node: Node, plain: Array, packed: Array, *rest: Array) -> Any:
    pads = bool(rest) and node.operand_types[2].element != "index"
    (tiles,) = mixed(node, rest[pads:], "static_inner_tiles")
    places = _tiling(node, plain, packed, tiles)
    whole = all(plain.shape[axis] % tile == 0 for axis, tile in zip(node["inner_dims_pos"], tiles, strict=True))
    need(pads or whole, "has a partial tile and no padding value")
    result = np.full(packed.shape, rest[0] if pads else 0, contents(plain).dtype)
    result[places] = contents(plain)
    return _delivered(result, packed)


@op("linalg.unpack")
def unpack(run: Run, node: Node, packed: Array, plain: Array, *rest: Array) -> Any:
    places = _tiling(node, plain, packed, *mixed(node, rest, "static_inner_tiles"))
    return _delivered(contents(packed)[places], plain)
