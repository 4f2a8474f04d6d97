"""Refiners for linalg. A result always has the type of its destination."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import ZERO, lift
from dimwise.dialects.linalg.rules.indexing import STRUCTURED_OPS, indexing_maps, loop_of
from dimwise.ir.affine import AffineMap
from dimwise.rules.affine_maps import apply_map
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import DYNAMIC
from dimwise.transforms.mixed_lists import Shape, fold_lists, shape_of
from dimwise.transforms.rewriter import OpRewriter, refiner, ties_destination


@refiner(*STRUCTURED_OPS)
def structured(rewriter: OpRewriter) -> None:
    op_key = rewriter.key
    if not any(declared.dynamic for declared in op_key.operand_types):
        return
    maps = indexing_maps(Op(op_key, [Value(declared, None, (0,)) for declared in op_key.operand_types], []))
    first_output = len(maps) - len(rewriter.types)
    types = [slot.type for slot in rewriter.operands] + rewriter.types
    ranges: dict[int | None, int] = {}
    for declared, indexing in zip(types, maps + maps[first_output:], strict=True):
        for expr, size in zip(indexing.results, shape_of(declared), strict=False):
            if size is not None and (loop := loop_of(expr)) is not None:
                ranges[loop] = size
    shapes = [
        [ranges.get(loop_of(expr), size) for expr, size in zip(indexing.results, shape_of(slot.type), strict=False)]
        for slot, indexing in zip(rewriter.operands, maps, strict=True)
    ]
    if len(ranges) == maps[0].dims and not _verifies(maps, shapes, [ranges[loop] for loop in range(len(ranges))]):
        # The verifier finds an index out of bounds even in loops that never run.
        return rewriter.replace(rewriter.operands[first_output:]) if 0 in ranges.values() else rewriter.keep_declared()
    for index, shape in enumerate(shapes):
        if shape:
            rewriter.reshape_operand(index, shape)
    rewriter.types = [slot.type for slot in rewriter.operands[first_output:]]


def _verifies(maps: Sequence[AffineMap], shapes: Sequence[Shape], ranges: Sequence[int]) -> bool:
    """The verifier's test of static loops: it looks at the first and the last index."""
    for point in ([ZERO] * len(ranges), [lift(count - 1) for count in ranges]):
        for indexing, shape in zip(maps, shapes, strict=True):
            for index, size in zip(apply_map(indexing, point), shape, strict=True):
                if size and not 0 <= index.offset < size:
                    return False
    return True


refiner("linalg.softmax", "linalg.winograd_filter_transform", "linalg.winograd_output_transform")(ties_destination)


@refiner("linalg.winograd_input_transform")
def winograd_input_transform(rewriter: OpRewriter) -> None:
    rewriter.tie(1)
    image, tiles = (shape_of(slot.type) for slot in rewriter.operands)
    for size, tile, count in zip(image[1:3], tiles[:2], tiles[2:4], strict=True):
        # Short of static sizes, the verifier takes the axis to be transformed.
        if (size is None and tile == 1) or (tile is None and None not in (size, count)):
            return rewriter.keep_declared()


@refiner("linalg.pack", "linalg.unpack")
def packing(rewriter: OpRewriter) -> None:
    rewriter.tie(1)
    packed = int(rewriter.name == "linalg.pack")
    stated, shape = rewriter.ints("static_inner_tiles"), shape_of(rewriter.operands[packed].type)
    start, rank = len(rewriter.operands) - stated.count(DYNAMIC), len(shape) - len(stated)
    (shape[rank:],) = fold_lists(rewriter, start, "static_inner_tiles", equal_to=shape[rank:])
    order = rewriter.ints("outer_dims_perm") or list(range(rank))
    for axis, tile in zip(rewriter.ints("inner_dims_pos"), shape[rank:], strict=True):
        if packed and tile is None and shape[order.index(axis)] == 0:
            shape[order.index(axis)] = None  # The verifier would divide by it.
    rewriter.reshape_operand(packed, shape)
    rewriter.types = [rewriter.operands[1].type for _ in rewriter.types]
