"""How shardings pass through StableHLO's ops, and XLA's own way to write them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dimwise.algebra import ONE, product
from dimwise.costs.hooks import (
    Definitions,
    Link,
    MeshAxis,
    Role,
    Sharding,
    aligned_dimensions,
    device_attributes,
    dimension_links,
    roles,
    sharding_attributes,
)
from dimwise.dialects.stablehlo.rules.common import fields, twins
from dimwise.dialects.stablehlo.rules.linear import dot_dimensions
from dimwise.dialects.stablehlo.rules.windows import convolution_layouts
from dimwise.rules.op import Op

_ONE_SHARDING = re.compile(r"\{(?:devices=\[([0-9,]+)\]((?:[^{}]|\{[^{}]*\})*)|(replicated)|[a-z][^{}]*)\}")

roles(*twins("get_dimension_size"))(Role.SIZE_QUERY)
device_attributes("mhlo.num_partitions")(lambda count: (count if isinstance(count, int) else 1, 1))
device_attributes("mhlo.num_replicas")(lambda count: (1, count if isinstance(count, int) else 1))


@sharding_attributes("mhlo.sharding")
def _tiled(text: str, definitions: Definitions) -> list[Sharding | None]:
    """Such as `{devices=[4,1]<=[4]}`. Its axes have no names, so they are told apart by where they stand."""

    def read(tiles: str, rest: str, replicated: str) -> Sharding | None:
        if not tiles:
            return [] if replicated else None
        counts = [int(count) for count in tiles.split(",") if count]
        # Further dimensions of the tiling count the devices that have the same tile.
        extra = rest.partition("last_tile_dims")[2].count(",") + ("last_tile_dim" in rest)
        return [(MeshAxis(f"{tiles} {i}", n),) if n > 1 else () for i, n in enumerate(counts[: len(counts) - extra])]

    return [read(*found) for found in _ONE_SHARDING.findall(text)]


def _from_operand(op: Op, axes: dict[int, int], operand: int = 0) -> Iterator[Link]:
    """`axes` maps dimensions of an operand to those of the first result."""
    return ([(operand, source), (len(op.operands), target)] for source, target in axes.items())


@dimension_links(*twins("broadcast_in_dim dynamic_broadcast_in_dim"))
def _broadcast(op: Op) -> Iterator[Link]:
    sources = {target: source for source, target in enumerate(op.ints("broadcast_dimensions"))}
    for axis in range(op.result.rank):
        yield [*([(0, sources[axis])] if axis in sources else []), (len(op.operands), axis)]


@dimension_links(*twins("transpose"))
def _transpose(op: Op) -> Iterator[Link]:
    return _from_operand(op, {source: target for target, source in enumerate(op.ints("permutation"))})


@dimension_links(*twins("reshape dynamic_reshape"))
def _reshape(op: Op) -> Iterator[Link]:
    """A dimension goes to the one that has as many elements before it: its leading part, or a group that it leads."""
    before, after = (
        {product(value[:axis]): axis for axis, size in enumerate(value) if size is not ONE}
        for value in (op.operand, op.result)
    )
    return _from_operand(op, {axis: after[start] for start, axis in before.items() if start in after})


@dimension_links(*twins("reduce"))
def _reduce(op: Op) -> Iterator[Link]:
    count, kept = len(op.results), [axis for axis in range(op.operand.rank) if axis not in op.ints("dimensions")]
    for target, source in enumerate(kept):
        yield [(i, source) for i in range(count)] + [(2 * count + i, target) for i in range(count)]
    yield from ([(i, axis)] for i in range(count) for axis in op.ints("dimensions"))


dimension_links(*twins("dynamic_update_slice"))(aligned_dimensions)


@dimension_links(*twins("sort"))
def _sort(op: Op) -> Iterator[Link]:
    along = op.attr("dimension", -1) % op.result.rank
    return (link for axis, link in enumerate(aligned_dimensions(op)) if axis != along)


@dimension_links(*twins("dot_general"))
def _dot_general(op: Op) -> Iterator[Link]:
    lists = dot_dimensions(op)
    batch, summed = lists[::2], lists[1::2]
    kept = [[(0, left), (1, right)] for left, right in zip(*batch, strict=True)]
    kept += [[(i, axis)] for i in (0, 1) for axis in range(op.operands[i].rank) if axis not in (*batch[i], *summed[i])]
    yield from ([*link, (2, target)] for target, link in enumerate(kept))
    yield from ([(0, left), (1, right)] for left, right in zip(*summed, strict=True))


@dimension_links(*twins("convolution dynamic_conv"))
def _convolution(op: Op) -> Iterator[Link]:
    ins, weights, outs = convolution_layouts(op)
    yield from _from_operand(op, {ins.outer: outs.outer})
    yield from _from_operand(op, {weights.outer: outs.feature}, 1)


@dimension_links(*twins("gather dynamic_gather"))
def _gather(op: Op) -> Iterator[Link]:
    numbers = fields(op, "dimension_numbers")
    offsets = numbers.get("offset_dims", ())
    batch = (axis for axis in range(op.operands[1].rank) if axis != numbers.get("index_vector_dim", 0))
    targets = (axis for axis in range(op.result.rank) if axis not in offsets)
    yield from _from_operand(op, dict(zip(batch, targets, strict=True)), 1)
    dropped = [*numbers.get("collapsed_slice_dims", ()), *numbers.get("operand_batching_dims", ())]
    sliced = zip((axis for axis in range(op.operand.rank) if axis not in dropped), offsets, strict=True)
    yield from _from_operand(op, {source: at for source, at in sliced if op.operand[source] is op.result[at]})
