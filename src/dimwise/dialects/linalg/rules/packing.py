"""Pack and unpack. One relation between the plain and the tiled shape serves both, in both directions."""

from __future__ import annotations

from dimwise.algebra import Expr, ceildiv
from dimwise.dialects.linalg.rules.destinations import destination_of, is_container, pure_on_tensors
from dimwise.dialects.tensor.rules.sizes import mixed_lists
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import DYNAMIC
from dimwise.rules.registry import adapts, rule


def _split_operands(op: Op) -> tuple[list[Value], list[Value]]:
    """The operands before the tiles, and the tiles."""
    start = len(op.operands) - op.ints("static_inner_tiles").count(DYNAMIC)
    return op.operands[:start], op.operands[start:]


def _layout(op: Op, facts: Facts, plain: Value, packed: Value) -> list[tuple[Expr, Expr | None]]:
    """Relates the ranks and the tile sizes. Returns, for each plain axis, its outer size and its tile."""
    (tiles,) = mixed_lists(op, facts, _split_operands(op)[1], "static_inner_tiles")
    reason = "the packed value has one more dimension for each tile"
    if plain.ranked:
        facts.rank(packed, plain.rank + len(tiles), reason)
    else:
        facts.rank(plain, packed.rank - len(tiles), reason)
    axes = list(range(plain.rank))
    order, tiled = op.ints("outer_dims_perm", []) or axes, op.ints("inner_dims_pos")
    if sorted(order) != axes:
        raise ValueError("outer_dims_perm is not a permutation of the dimensions")
    if len(set(tiled) & set(axes)) != len(tiled) or len(tiled) != len(tiles):
        raise ValueError("inner_dims_pos must name a different dimension for each tile")
    for tile in tiles:
        facts.require(tile >= 1, "a tile size must be positive")
    facts.equal(packed[plain.rank :], tiles, "the inner sizes of the packed value must be the tile sizes")
    tile_of = dict(zip(tiled, tiles, strict=True))
    return [(packed[order.index(axis)], tile_of.get(axis)) for axis in axes]


def _count_tiles(facts: Facts, axis: int, size: Expr, outer: Expr, tile: Expr | None) -> None:
    if tile is None:
        facts.equal(outer, size, f"dimension {axis} is not tiled, so it must keep its size")
    else:
        facts.equal(outer, ceildiv(size, tile), f"there must be just enough tiles to cover dimension {axis}")


@rule("linalg.pack", pure=False)
def pack(op: Op, facts: Facts) -> None:
    packed = destination_of(op, facts)
    pads = not all(map(is_container, _split_operands(op)[0]))
    for axis, (outer, tile) in enumerate(_layout(op, facts, op.operand, packed)):
        size = op.operand[axis]
        if pads or tile is None:
            _count_tiles(facts, axis, size, outer, tile)
            continue
        whole_tiles = f"with no padding value, dimension {axis} must be a multiple of its tile"
        facts.require(size % tile == 0, whole_tiles)
        facts.equal(outer, size // tile, f"there must be just enough tiles to cover dimension {axis}")
        facts.equal(size, outer * tile, whole_tiles)


@rule("linalg.unpack", pure=False)
def unpack(op: Op, facts: Facts) -> None:
    plain = destination_of(op, facts)
    for axis, (outer, tile) in enumerate(_layout(op, facts, plain, op.operand)):
        if tile is not None and plain.type is None:
            # With no destination to say how much was padding, none is dropped.
            facts.equal(plain[axis], outer * tile)
        else:
            _count_tiles(facts, axis, plain[axis], outer, tile)


adapts("linalg.pack", "linalg.unpack")(pure_on_tensors)
