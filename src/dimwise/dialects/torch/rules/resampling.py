"""Padding, and resampling an image at another size."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import partial

from dimwise.algebra import Expr, all_of, choice, lift, minimum
from dimwise.dialects.torch.rules.axes import filled, has_length, has_rank
from dimwise.dialects.torch.rules.schemas import Shape, Sizes, aten, items_of
from dimwise.rules.facts import Facts
from dimwise.rules.floats import exact_number
from dimwise.rules.op import RankUnknown, Value

_NOT_EMPTY = "only the batch may be empty"
_UPSAMPLING = """
    upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d
    _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d
    _upsample_bilinear2d_aa _upsample_bicubic2d_aa
"""
_LARGEST_DENOMINATOR = 1000


@aten("constant_pad_nd")
def constant_pad(facts: Facts, x: Value, padding: Sizes) -> Shape:
    return pad(facts, x, padding, "constant")


@aten("reflection_pad1d reflection_pad2d reflection_pad3d")
def reflection_pad(facts: Facts, x: Value, padding: Sizes) -> Shape:
    return pad(facts, x, padding, "reflect")


@aten("replication_pad1d replication_pad2d replication_pad3d")
def replication_pad(facts: Facts, x: Value, padding: Sizes) -> Shape:
    return pad(facts, x, padding, "replicate")


@aten("_pad_circular")
def circular_pad(facts: Facts, x: Value, padding: Sizes) -> Shape:
    return pad(facts, x, padding, "circular")


@aten("pad")
def pad(facts: Facts, x: Value, padding: Sizes, mode: str) -> Shape:
    """The padding starts with the last axis. Where it is negative, it cuts."""
    count = len(padding) // 2
    has_length(facts, padding, 2 * count, "the padding")
    has_rank(facts, x, *((count,) if mode == "constant" else (count + 1, count + 2)))
    sizes = []
    for extent, low, high in zip(x[::-1], padding[::2], padding[1::2], strict=False):
        sizes.append(extent + low + high)
        if mode == "constant":
            facts.require(extent + minimum(low, 0) + minimum(high, 0) >= 0, "it cannot cut more than there is")
        elif mode == "reflect":
            facts.require((low < extent) & (high < extent), "a reflection must be shorter than the dimension")
        elif mode == "circular":
            facts.require((low <= extent) & (high <= extent), "padding cannot wrap around more than once")
    if mode in ("reflect", "replicate"):
        facts.require(filled(x[-count - 1 :]), _NOT_EMPTY)
        facts.require(~all_of(size <= 0 for size in sizes), "the result cannot be empty")
    return [*x[: x.rank - count], *reversed(sizes)]


@aten(_UPSAMPLING)
def upsample(facts: Facts, x: Value, size: Sizes) -> Shape:
    has_rank(facts, x, len(size) + 2, len(size) + 2)
    facts.require(filled(x[1:]), _NOT_EMPTY)
    facts.require(filled(size), "the result cannot be empty")
    return [*x[:2], *size]


def _sizes(facts: Facts, x: Value, size: Sizes | None, factors: Value | None) -> Sizes:
    if size is not None:
        return size
    if factors is None:
        facts.fail("there must be a size or a scale factor")
    has_rank(facts, x, 3)
    return tuple(map(partial(_scaled, facts), x[2:], items_of(facts, factors, x.rank - 2)))


@aten(" ".join(f"{name}.vec" for name in _UPSAMPLING.split() if "nearest" in name))
def upsample_nearest(facts: Facts, x: Value, size: Sizes | None, factors: Value | None) -> Shape:
    return upsample(facts, x, _sizes(facts, x, size, factors))


@aten(" ".join(f"{name}.vec" for name in _UPSAMPLING.split() if "nearest" not in name))
def upsample_smoothly(facts: Facts, x: Value, size: Sizes | None, align: object, factors: Value | None) -> Shape:
    return upsample_nearest(facts, x, size, factors)


@aten("__interpolate.size_list_scale_list")
def interpolate(facts: Facts, x: Value, size: Sizes | None, factors: Value | None) -> Shape:
    return [*x[:2], *_sizes(facts, x, size, factors)]


def _scaled(facts: Facts, extent: Expr, factor: Value) -> Expr:
    """`floor(extent * factor)`, as f64 computes it.

    A factor such as 0.6 is `p/q * (1 + error)`. The error matters only where `extent * p/q` is whole and the error is
    negative: the product may then be rounded to just below. It is not, if the error is less than 2**-54.
    """
    number = exact_number(factor.known)
    if number is None:
        raise RankUnknown
    if extent.value is not None:
        return lift(math.floor(extent.value * number))
    ratio = Fraction(number).limit_denominator(_LARGEST_DENOMINATOR)
    if float(ratio) != number or number <= 0:
        raise RankUnknown
    above, below = extent * ratio.numerator, ratio.denominator
    if Fraction(number) / ratio - 1 > -Fraction(1, 1 << 54):
        return above // below
    return choice(above % below == 0, facts.unknown(f"f64 may round a multiple of {number} down"), above // below)


@aten("upsample_nearest2d_backward upsample_bilinear2d_backward")
def upsample_backward(facts: Facts, grad: Value, output_size: Sizes, input_size: Sizes) -> Shape:
    facts.equal(grad, [*input_size[:2], *output_size], "the gradient must have the shape of the upsampled image")
    return input_size


@aten("grid_sampler grid_sampler_2d grid_sampler_3d")
def grid_sampler(facts: Facts, x: Value, grid: Value) -> Shape:
    facts.same_rank(x, grid)
    has_rank(facts, x, 4, 5)
    facts.equal(x[0], grid[0], "the batch sizes must match")
    facts.equal(grid[-1], x.rank - 2, "a point of the grid has a coordinate for each spatial axis")
    facts.require(filled(x[2:]), "an empty image cannot be sampled")
    return [*x[:2], *grid[1:-1]]


@aten("affine_grid_generator")
def affine_grid(facts: Facts, theta: Value, size: Sizes) -> Shape:
    count = len(size) - 2
    has_rank(facts, theta, 3, 3)
    facts.equal(theta[1:], [count, count + 1], "theta holds affine maps of the spatial axes")
    return [size[0], *size[2:], count]
