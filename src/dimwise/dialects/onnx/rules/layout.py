"""Ops that rearrange, repeat, split or pad elements."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from dimwise.algebra import (
    ONE,
    ZERO,
    Expr,
    all_of,
    ceildiv,
    choice,
    floordiv_nonzero,
    implies,
    lift,
    maximum,
    product,
    total,
)
from dimwise.dialects.onnx.node import Node, axes_in, distinct_axes, divided, onnx_rule, replaced, settled
from dimwise.rules.arithmetic.reshapes import SAME_COUNT, reshaped, same_count
from dimwise.rules.facts import Facts, Size
from dimwise.rules.integers import depends_on_data
from dimwise.rules.op import RankUnknown
from dimwise.rules.tables import fill, move, read_slice, spread, table


def _give_same_elements(node: Node, facts: Facts, shape: Sequence[Size]) -> None:
    node.give(facts, shape)
    node.result.contents, node.result.fractions = node.operand.contents, node.operand.fractions


def _with_leftover(facts: Facts, before: Sequence[Expr], entries: Sequence[Expr]) -> Sequence[Expr] | None:
    """The new shape, if a -1 may stand beside a 0. The specification forbids that. onnxruntime then leaves out the
    zeros on both sides: (2, 0, 3) as (-1, 0) is (6, 0)."""
    places = [axis for axis, entry in enumerate(entries) if entry.value == -1]
    places = places or [axis for axis, entry in enumerate(entries) if not facts.surely(entry >= 0)]
    old, others = list(before), [entry for axis, entry in enumerate(entries) if axis not in places]
    positive = all_of(other >= 1 for other in others)
    if len(places) != 1 or facts.surely(positive) or depends_on_data(entry := entries[places[0]]):
        return None
    for other in tuple(others):  # Sizes that are on both sides cancel, whether or not they are 0.
        if (twin := next((i for i, size in enumerate(old) if size is other), None)) is not None:
            del old[twin], others[next(i for i, size in enumerate(others) if size is other)]
    above, below = (product(n if facts.surely(n >= 1) else maximum(n, 1) for n in side) for side in (old, others))
    usual = positive | all_of(size >= 1 for size in (*old, *others))
    leftover = choice(usual, floordiv_nonzero(product(old), product(others)), above // below)
    facts.require(entry >= -1, "a new size cannot be less than -1")
    facts.require((entry >= 0) | positive | (above % below == 0), SAME_COUNT)
    after = replaced(entries, {places[0]: choice(entry >= 0, entry, leftover)})
    same_count(facts, before, after)
    return after


@onnx_rule("Reshape")
def reshape(node: Node, facts: Facts) -> None:
    entries, zero_copies = node.integers(facts, "shape", 1) or (), not node.int("allowzero", 0)
    if node.operand.ranked:
        shape = None if zero_copies else _with_leftover(facts, node.operand.shape, entries)
        _give_same_elements(node, facts, shape or reshaped(facts, node.operand.shape, entries, zero_copies=zero_copies))
        return
    facts.rank(node.result, len(entries))
    facts.stuck = True
    for size, entry in zip(node.result, entries, strict=True):
        if facts.surely(entry >= int(zero_copies)):
            facts.equal(size, entry)


@onnx_rule("Flatten")
def flatten(node: Node, facts: Facts) -> None:
    facts.rank(node.result, 2)
    x, axis = node.operand, node.int("axis", 1)
    if abs(axis) > x.rank:
        facts.fail(f"there is no axis {axis} at rank {x.rank}")
    _give_same_elements(node, facts, [product(x[:axis]), product(x[axis:])])


@onnx_rule("Squeeze")
def squeeze(node: Node, facts: Facts) -> None:
    x = node.operand
    if listed := node.integers(facts, "axes", 1):
        if len(listed) == 1:
            facts.rank(node.result, x.rank - 1)
        axes = axes_in(facts, listed, x.rank)
        facts.equal(x.at(axes), [1] * len(axes), "only a size of 1 can be squeezed")
    else:
        ones = [facts.decide(size == 1) for size in x]
        if None in ones:
            raise RankUnknown
        axes = [axis for axis, is_one in enumerate(ones) if is_one]
    _give_same_elements(node, facts, x.without(*axes))


@onnx_rule("Unsqueeze")
def unsqueeze(node: Node, facts: Facts) -> None:
    listed = node.integers(facts, "axes", 1) or ()
    rank, sizes = node.operand.rank + len(listed), iter(node.operand)
    facts.rank(node.result, rank)
    axes = distinct_axes(facts, listed, rank)
    _give_same_elements(node, facts, [ONE if axis in axes else next(sizes) for axis in range(rank)])


def permutation(node: Node) -> list[int]:
    return node.ints("perm") if node.has("perm") else list(range(node.operand.rank))[::-1]


@onnx_rule("Transpose")
def transpose(node: Node, facts: Facts) -> None:
    order = permutation(node)
    facts.rank(node.operand, len(order), "a permutation has an entry for each axis")
    if sorted(order) != list(range(len(order))):
        facts.fail(f"{order} is no permutation")
    node.give(facts, node.operand.at(order))
    move(facts, node.result, node.operand, lambda index: [index[order.index(axis)] for axis in range(len(order))])


@onnx_rule("Expand")
def expand(node: Node, facts: Facts) -> None:
    x, sizes = node.operand, facts.elements(node.operands[1])
    for size in sizes:
        facts.require(size >= 0, "a size cannot be negative")
    node.give(facts, facts.broadcast_shapes(x, sizes))
    spread(facts, node.result, x, range(node.result.rank - x.rank, node.result.rank))


@onnx_rule("Tile")
def tile(node: Node, facts: Facts) -> None:
    x = node.operand
    repeats = facts.elements(node.operands[1], x.rank)
    node.give(facts, [size * times for size, times in zip(x, repeats, strict=True)])
    if cells := table(facts, x):
        move(facts, node.result, x, lambda index: [i % size for i, size in zip(index, cells.shape, strict=True)])


def split_sizes(node: Node, facts: Facts, extent: Expr) -> Sequence[Expr]:
    count, listed = len(node.results), node.input(1)
    if node.has("split") or (listed is not None and listed.dims != (ZERO,)):
        sizes = facts.elements(listed, count) if listed else [*map(lift, node.ints("split"))]
        if len(sizes) != count:
            facts.fail(f"{len(sizes)} sizes are given for {count} outputs")
        facts.equal(total(sizes), extent, "the parts must add up to the whole")
        return sizes
    if node.has("num_outputs"):
        part = ceildiv(extent, lift(count))
        return [*[part] * (count - 1), extent - part * (count - 1)]
    return [divided(facts, extent, count, "the parts must be equal")] * count


@onnx_rule("Split")
def split(node: Node, facts: Facts) -> None:
    x = node.operand
    axis = node.axis(facts, x.rank, 0)
    sizes = split_sizes(node, facts, x[axis])
    node.give(facts, *(replaced(x, {axis: size}) for size in sizes))
    for result, start in zip(node.results, accumulate(sizes, initial=ZERO), strict=False):
        if result.rank == x.rank:
            read_slice(facts, result, x, replaced([ZERO] * x.rank, {axis: start}), [1] * x.rank, range(x.rank))


@onnx_rule("Pad")
def pad(node: Node, facts: Facts) -> None:
    x, listed = node.operand, node.input(3)
    facts.same_rank(x, node.result)
    axes = distinct_axes(facts, facts.elements(listed), x.rank) if listed else list(range(x.rank))
    pads = [*map(lift, node.ints("pads"))] if node.has("pads") else facts.elements(node.operands[1], 2 * len(axes))
    if len(pads) != 2 * len(axes):
        facts.fail("there must be two pads for each axis")
    added = {axis: pads[i] + pads[i + len(axes)] for i, axis in enumerate(axes)}
    node.give(facts, [size + added.get(axis, 0) for axis, size in enumerate(x)])
    if node.attr("mode", "constant") != "constant":
        for axis, more in added.items():
            if not depends_on_data(more):
                facts.require(implies(more > 0, x[axis] >= 1), "an empty dimension has no elements to pad with")
        for axis, width in zip(axes * 2, pads, strict=True) if node.attr("mode") == "reflect" else ():
            facts.may_need((width <= 0) | (width < x[axis]), "onnxruntime reflects a dimension only once")
    elif x.rank == 1 and x.contents and added and (filler := given.contents if (given := node.input(2)) else [ZERO]):
        elements = dict(enumerate(x.contents, *settled(facts, pads[:1])))
        fill(facts, node.result, lambda index: (elements.get(index[0], filler[0]), ONE))


@onnx_rule("CenterCropPad")
def center_crop_pad(node: Node, facts: Facts) -> None:
    x = node.operand
    axes = axes_in(facts, map(lift, node.ints("axes", range(x.rank))), x.rank)
    node.give(facts, replaced(x, dict(zip(axes, facts.elements(node.operands[1], len(axes)), strict=True))))


@onnx_rule("DepthToSpace SpaceToDepth")
def depth_and_space(node: Node, facts: Facts) -> None:
    facts.rank(node.operand, 4, "it takes a batch of images")
    (batch, channels, *space), block = node.operand, node.int("blocksize")
    if node.op_type == "DepthToSpace":
        channels = divided(facts, channels, block * block, "the channels must fill whole blocks")
        node.give(facts, [batch, channels, *(size * block for size in space)])
    else:
        space = [divided(facts, size, block, "the image must be made of whole blocks") for size in space]
        node.give(facts, [batch, channels * block * block, *space])
