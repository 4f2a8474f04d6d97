"""Ops that reduce over axes."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from dimwise.algebra import ONE, Expr
from dimwise.dialects.torch.rules.axes import at_least_1d, axes_of, axis_of, filled, has_length, has_rank, replaced
from dimwise.dialects.torch.rules.schemas import Shape, Sizes, aten
from dimwise.rules.arithmetic.broadcasts import broadcast_to
from dimwise.rules.facts import Facts
from dimwise.rules.floats import exact_number
from dimwise.rules.op import RankUnknown, Value

WHOLE = "all any mean median nanmedian prod std sum var var_mean std_mean norm.Scalar"
OVER_AXES = "sum.dim_IntList mean.dim nansum nanmean logsumexp frobenius_norm.dim"
OVER_ONE_AXIS = "all.dim any.dim prod.dim_int"
MOMENTS = " ".join(f"{name}.{how}" for name in ("std", "var", "var_mean", "std_mean") for how in ("dim", "correction"))
EXTREMES = "max.dim min.dim argmax argmin aminmax median.dim nanmedian.dim mode"
NORMS = "linalg_vector_norm norm.ScalarOpt_dim"
NO_IDENTITY = "there is no greatest or least of no elements"


def _reduced(x: Value, axes: Sequence[int], keepdim: bool) -> Sizes:
    return tuple(ONE if axis in axes else size for axis, size in enumerate(x) if keepdim or axis not in axes)


def _axes(facts: Facts, x: Value, dims: Sequence[int] | None) -> Sequence[int]:
    """No axes at all stand for every axis."""
    return [axis for axis in axes_of(facts, dims, x.rank) if x.rank] if dims else range(x.rank)


@aten(WHOLE)
def whole(facts: Facts) -> Shape:
    return ()


@aten("max min")
def whole_extreme(facts: Facts, x: Value) -> Shape:
    if x.ranked:
        facts.require(filled(x), NO_IDENTITY)
    return ()


@aten("trace")
def trace(facts: Facts, x: Value) -> Shape:
    has_rank(facts, x, 2, 2)
    return ()


@aten(OVER_AXES)
def over_axes(facts: Facts, x: Value, dims: Sequence[int] | None, keepdim: bool) -> Shape:
    return _reduced(x, _axes(facts, x, dims), keepdim)


@aten(OVER_ONE_AXIS)
@aten("count_nonzero")
def over_one_axis(facts: Facts, x: Value, dim: int | None, keepdim: bool = False) -> Shape:
    return over_axes(facts, x, None if dim is None else [dim], keepdim)


@aten("count_nonzero.dim_IntList")
def count_nonzero(facts: Facts, x: Value, dims: Sequence[int]) -> Shape:
    return over_axes(facts, x, dims, False)


@aten("any.dims all.dims")
def over_listed_axes(facts: Facts, x: Value, dims: Sequence[int] | None, keepdim: bool) -> Shape:
    return x if dims is not None and not dims else over_axes(facts, x, dims, keepdim)


@aten("prims::sum prims::prod prims::var")
def primitive(facts: Facts, x: Value, dims: Sequence[int] | None) -> Shape:
    if dims is not None and not dims and x.rank:
        raise RankUnknown  # PyTorch then reduces every axis, but tells the exporter that it reduces none.
    return over_axes(facts, x, dims, False)


@aten(MOMENTS)
def moments(facts: Facts, x: Value, dims: Sequence[int] | None, correction: object, keepdim: bool) -> Shape:
    return over_axes(facts, x, dims, keepdim)


@aten("amax amin")
def extreme_over_axes(facts: Facts, x: Value, dims: Sequence[int] | None, keepdim: bool) -> Shape:
    axes = _axes(facts, x, dims)
    facts.require(filled(x.at(axes)), NO_IDENTITY)
    return _reduced(x, axes, keepdim)


@aten(EXTREMES)
def extreme(facts: Facts, x: Value, dim: int | None, keepdim: bool) -> Shape:
    return extreme_over_axes(facts, x, None if dim is None else [dim], keepdim)


@aten(NORMS)
def vector_norm(facts: Facts, x: Value, order: Value | None, dims: Sequence[int] | None, keepdim: bool) -> Shape:
    axes = _axes(facts, x, dims)
    if order is not None and (number := number_in(order)) is not None and (number < 0 or number == inf):
        facts.require(filled(x.at(axes)), NO_IDENTITY)
    return _reduced(x, axes, keepdim)


@aten("linalg_norm")
def norm(facts: Facts, x: Value, order: Value | None, dims: Sequence[int] | None, keepdim: bool) -> Shape:
    count = x.rank if dims is None else len(dims)
    if count not in (1, 2) and (dims is not None or order is not None):
        facts.fail("a norm is over one or two dimensions")
    if count == 2 and order is not None:
        return matrix_norm(facts, x, order, dims or (0, 1), keepdim)
    return vector_norm(facts, x, order, dims, keepdim)


@aten("linalg_matrix_norm linalg_matrix_norm.str_ord linalg_norm.ord_str")
def matrix_norm(facts: Facts, x: Value, order: Value, dims: Sequence[int] | None, keepdim: bool) -> Shape:
    """A negative order takes the least sum of a column or of a row, or the least singular value."""
    axes = axes_of(facts, (0, 1) if dims is None else dims, x.rank)
    has_length(facts, axes, 2, "dim")
    if order.type is None or order.type.text != "!torch.str":
        among = {-1.0: axes[1:], -inf: axes[:1], -2.0: axes}.get(number_in(order) or 0, [])
        facts.require(filled(x.at(among)), NO_IDENTITY)
    return _reduced(x, axes, keepdim)


@aten("renorm")
def renorm(facts: Facts, x: Value, order: Value, dim: int) -> Shape:
    has_rank(facts, x, 2)
    vector_norm(facts, x, order, [axis for axis in range(x.rank) if axis != axis_of(facts, dim, x.rank)], True)
    return x


def number_in(value: Value) -> float | None:
    if value.text is not None:
        return float(value.text)
    return value.contents[0].value if value.contents else exact_number(value.known)


@aten("topk")
def topk(facts: Facts, x: Value, k: Expr, dim: int) -> Shape:
    axis = axis_of(facts, dim, x.rank)
    facts.require((k >= 0) & (k <= at_least_1d(x)[axis]), "k cannot be more than there are elements")
    return replaced(x, axis, k) if x.rank else ()


@aten("kthvalue")
def kthvalue(facts: Facts, x: Value, k: Expr, dim: int, keepdim: bool) -> Shape:
    extent = at_least_1d(x)[axis_of(facts, dim, x.rank)]
    facts.require((k >= 1) & (k <= extent), "k must be the position of an element")
    return over_axes(facts, x, [dim], keepdim)


@aten("dist")
def distance(facts: Facts, x: Value, y: Value) -> Shape:
    facts.broadcast_shapes(x, y)
    return ()


@aten("histc")
def histogram(facts: Facts, x: object, bins: Expr) -> Shape:
    facts.require(bins >= 1, "there must be a bin")
    return [bins]


@aten("sum_to_size")
def sum_to_size(facts: Facts, x: Value, size: Sizes) -> Shape:
    broadcast_to(facts, size, x.shape)
    return size


@aten("cosine_similarity linalg_vecdot")
def cosine_similarity(facts: Facts, x: Value, y: Value, dim: int) -> Shape:
    common = facts.broadcast_shapes(x, y)
    return replaced(common, axis_of(facts, dim, len(common)))


@aten("quantized_decomposed::choose_qparams.tensor quantized_decomposed::choose_qparams_symmetric.tensor")
def choose_qparams(facts: Facts) -> Shape:
    return [1]


@aten("quantized_decomposed::choose_qparams_per_token quantized_decomposed::choose_qparams_per_token_asymmetric")
def choose_qparams_per_token(facts: Facts, x: Value) -> Shape:
    return extreme(facts, x, -1, True)
