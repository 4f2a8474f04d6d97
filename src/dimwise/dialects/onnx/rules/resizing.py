"""Ops that resample images."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from dimwise.algebra import ZERO, Expr, all_of, choice, floordiv_nonzero, lift
from dimwise.dialects.onnx.node import Node, axes_in, onnx_rule, ratios, replaced
from dimwise.dialects.onnx.rules.contents import as_f32
from dimwise.rules.facts import Facts
from dimwise.rules.op import Value
from dimwise.rules.tables import constants

_ROUNDS = "it is a size times a scale, which floats round"
_SHORT = 1 << 10  # the largest denominator of a fraction that a scale may be meant as
_PLAIN = 16  # A whole scale, or one whose numerator is no larger, is taken to multiply any size exactly.
_PRECISE = 1 << 21  # Below this, two roundings in f32 move a product by less than the gap to the next fraction.


def _scaled(facts: Facts, size: Expr, above: Expr, below: int) -> Expr:
    """`floor(size * scale)`. onnxruntime multiplies in f32, so 10 * 0.7f is 7 although 0.7f is just under 0.7."""
    facts.require(above >= 1, "a scale must be positive")
    if below == 1 or (below <= _SHORT and (above.value or 0) <= _PLAIN):
        return size * above // below
    if (known := constants(facts, [size, above])) is not None:
        return lift(int(as_f32(as_f32(known[0]) * Fraction(known[1], below))))
    facts.stuck = True
    if above.value is None:
        return facts.unknown(_ROUNDS)
    scale = Fraction(above.value, below)
    meant = scale.limit_denominator(_SHORT)
    if as_f32(meant) != scale:
        # The product is rounded by at most one part in 2**24.
        low, high = (size * above * ((1 << 24) + error) // (below << 24) for error in (0, 1))
        return choice((low == high) & (size < _PRECISE), low, facts.unknown(_ROUNDS))
    # Only where the true product is whole can rounding matter, and only for a scale well below what was meant.
    exact = size * meant.numerator < _PRECISE
    if (meant - scale) * (1 << 25) > meant:
        exact &= size % meant.denominator != 0
    return choice(exact, size * meant.numerator // meant.denominator, facts.unknown(_ROUNDS))


def _keeping_aspect(facts: Facts, old: Sequence[Expr], wanted: Sequence[Expr], not_larger: bool) -> list[Expr]:
    """Every size is scaled by the least or the greatest of `wanted / old`, and rounded to the nearest."""
    for size in old:
        facts.require(size >= 1, "an empty image has no aspect ratio")
    if (known := constants(facts, [*old, *wanted])) is not None:
        sizes = known[: len(old)]
        scales = [as_f32(Fraction(new, max(size, 1))) for size, new in zip(sizes, known[len(old) :], strict=True)]
        return [lift(int(as_f32((min if not_larger else max)(scales) * size) + Fraction(1, 2))) for size in sizes]
    facts.stuck = True

    def scaled(size: Expr, above: Expr, below: Expr, otherwise: Expr) -> Expr:
        if size is below:
            return above
        # A product that ends in exactly one half may be rounded either way, unless f32 holds the scale as it is.
        twice = 2 * size * above + below
        rounded = floordiv_nonzero(twice, 2 * below)
        clear = (twice != rounded * 2 * below) | (floordiv_nonzero(above * _SHORT, below) * below == above * _SHORT)
        return choice(clear & (size * above < _PRECISE), rounded, otherwise)

    found = []
    for size in old:
        result = unknown = facts.unknown(_ROUNDS)
        for i, (below, above) in reversed(list(enumerate(zip(old, wanted, strict=True)))):
            gaps = [new * below - above * other for other, new in zip(old[i + 1 :], wanted[i + 1 :], strict=True)]
            decides = all_of(gap >= 0 if not_larger else gap <= 0 for gap in gaps)
            result = choice(decides, scaled(size, above, below, unknown), result)
        found.append(result)
    return found


def _is_used(value: Value | None) -> bool:
    """Before opset 13, an empty tensor stands for an input that is left out."""
    return value is not None and value.dims != (ZERO,)


@onnx_rule("Resize Upsample")
def resize(node: Node, facts: Facts) -> None:
    x, sizes = node.operand, node.input(3)
    facts.same_rank(x, node.result)
    axes = axes_in(facts, map(lift, node.ints("axes", range(x.rank))), x.rank)
    scales = node.input(1 if len(node.operands) == 2 else 2)
    if sizes is not None and _is_used(sizes):
        new = list(facts.elements(sizes, len(axes)))
        if (policy := node.attr("keep_aspect_ratio_policy", "stretch")) != "stretch":
            new = _keeping_aspect(facts, x.at(axes), new, policy == "not_larger")
    else:
        if scales is not None:
            facts.equal(scales, [len(axes)], "there must be a scale for each axis")
            factors = ratios(scales)
        else:
            factors = [(lift(above), below) for above, below in map(float.as_integer_ratio, node.attr("scales"))]
        if factors is None:
            facts.stuck = True
            new = [facts.unknown("the scales of a resize are not known") for _ in axes]
        else:
            new = [_scaled(facts, x[axis], *factor) for axis, factor in zip(axes, factors, strict=False)]
    for before, after in zip(x.at(axes), new, strict=True) if _is_used(sizes) else ():
        facts.may_need((before >= 1) | (after == 0), "an empty dimension has no elements to resize")
    node.give(facts, replaced(x, dict(zip(axes, new, strict=True))))


@onnx_rule("GridSample")
def grid_sample(node: Node, facts: Facts) -> None:
    x, grid = node.operands
    if (rank := facts.same_rank(x, grid)) < 3:
        facts.fail("the input needs a batch, channels and a spatial dimension")
    facts.equal([grid[0], grid[-1]], [x[0], rank - 2], "each image has a grid, with a coordinate for each dimension")
    node.give(facts, [*x[:2], *grid[1:-1]])


@onnx_rule("AffineGrid")
def affine_grid(node: Node, facts: Facts) -> None:
    theta, size = node.operand, facts.elements(node.operands[1])
    if len(size) not in (4, 5):
        facts.fail("the size must be that of a batch of images or of volumes")
    facts.equal(theta, [size[0], len(size) - 2, len(size) - 1], "there must be an affine matrix for each image")
    node.give(facts, [size[0], *size[2:], len(size) - 2])


@onnx_rule("RoiAlign MaxRoiPool")
def regions_of_interest(node: Node, facts: Facts) -> None:
    x, regions = node.operands[:2]
    facts.rank(x, 4, "it takes a batch of images")
    facts.rank(regions, 2)
    aligns = node.op_type == "RoiAlign"
    facts.equal(regions[1], 4 if aligns else 5, "a region has four coordinates, and the index of its image")
    if aligns:
        facts.equal(node.operands[2], regions[:1], "each region must have the index of its image")
    pooled = [node.int("output_height", 1), node.int("output_width", 1)] if aligns else node.ints("pooled_shape")
    node.give(facts, [regions[0], x[1], *pooled])
