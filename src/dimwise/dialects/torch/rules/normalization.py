"""Normalization layers."""

from __future__ import annotations

from collections.abc import Iterable

from dimwise.algebra import ONE, Expr, product
from dimwise.dialects.torch.rules.axes import filled, has_rank, has_shape, real_axis, unless_empty
from dimwise.dialects.torch.rules.schemas import Several, Shape, Sizes, aten
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value

NORMS = """
    layer_norm native_layer_norm rms_norm _fused_rms_norm batch_norm instance_norm native_batch_norm
    _native_batch_norm_legit _native_batch_norm_legit_functional _native_batch_norm_legit_no_training
    _native_batch_norm_legit.no_stats group_norm native_group_norm
"""
_PER_CHANNEL = "there must be a parameter for each channel"


@aten("layer_norm native_layer_norm")
def layer_norm(facts: Facts, x: Value, normalized: Sizes, weight: Value | None, bias: Value | None) -> Several:
    if not normalized:
        facts.fail("there must be a dimension to normalize")
    has_rank(facts, x, len(normalized))
    facts.equal(x[-len(normalized) :], normalized, "the input must end in the normalized shape")
    has_shape(facts, weight, normalized, "the weight")
    has_shape(facts, bias, normalized, "the bias")
    statistics = [*x[: -len(normalized)], *[ONE] * len(normalized)]
    return Several([x, statistics, statistics])


@aten("rms_norm")
def rms_norm(facts: Facts, x: Value, normalized: Sizes, weight: Value | None) -> Several:
    return layer_norm(facts, x, normalized, weight, None)


@aten("_fused_rms_norm")
def fused_rms_norm(facts: Facts, x: Value, normalized: Sizes, weight: Value | None) -> Several:
    """The kernel leaves it to `rms_norm` to check the sizes."""
    _, statistics, _ = layer_norm(facts, x, x[-len(normalized) :], None, None)
    return Several([x if weight is None else facts.broadcast_shapes(x, weight), statistics])


@aten("native_layer_norm_backward")
def layer_norm_backward(facts: Facts, grad: object, x: Value, normalized: Sizes) -> Several:
    return Several([x, normalized, normalized])


def _per_channel(facts: Facts, x: Value, parameters: Iterable[Value | None]) -> None:
    unless_empty(facts, x, x.rank >= 2, "there must be a dimension for the channels")
    for parameter in parameters:
        if parameter is not None and x.rank >= 2:
            unless_empty(facts, x, product(parameter) == x[1], _PER_CHANNEL)


@aten("batch_norm")
def batch_norm(
    facts: Facts, x: Value, weight: Value | None, bias: Value | None, mean: Value | None, variance: Value | None
) -> Shape:
    _per_channel(facts, x, [weight, bias, mean, variance])
    for parameter in (weight, bias):
        if parameter is not None:
            facts.require(filled(parameter), "a weight or a bias cannot be empty")
    return x


@aten("instance_norm")
def instance_norm(
    facts: Facts, x: Value, weight: Value | None, bias: Value | None, mean: Value | None, variance: Value | None
) -> Shape:
    """It repeats the parameters for each sample, and normalizes all samples' channels as one batch."""
    has_rank(facts, x, 2)
    if weight is not None or bias is not None:
        facts.require(x[0] >= 1, "with a weight or a bias, the batch cannot be empty")
    return batch_norm(facts, x, weight, bias, mean, variance)


@aten("native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional")
def native_batch_norm(
    facts: Facts,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value | None,
    variance: Value | None,
    training: bool,
    *,
    op: Op,
) -> Several:
    """The kernel leaves it to `batch_norm` to check the parameters."""
    has_rank(facts, x, 2)
    for parameter in (weight, bias, mean, variance):
        facts.may_need(parameter is None or product(parameter) == x[1], _PER_CHANNEL)
    if training:
        facts.require(filled(x), "there are no statistics of an empty tensor")
    # Outside training the statistics are empty, except on a GPU. The types tell which it was exported for.
    declared = op.results[1].type if len(op.results) > 1 else None
    on_gpu = declared is not None and bool(declared.shape and declared.shape[0])
    statistics = [x[1] if training or on_gpu else 0]
    return Several([x, statistics, statistics, mean, variance])


@aten("_native_batch_norm_legit_no_training")
def batch_norm_inference(
    facts: Facts, x: Value, weight: Value | None, bias: Value | None, mean: Value, variance: Value, *, op: Op
) -> Several:
    _per_channel(facts, x, [weight, bias, mean, variance])
    return native_batch_norm(facts, x, weight, bias, mean, variance, False, op=op)


@aten("_native_batch_norm_legit.no_stats")
def batch_norm_without_statistics(
    facts: Facts, x: Value, weight: Value | None, bias: Value | None, training: bool, *, op: Op
) -> Several:
    return native_batch_norm(facts, x, weight, bias, None, None, training, op=op)


@aten("native_batch_norm_backward native_group_norm_backward")
def channel_norm_backward(facts: Facts, grad: object, x: Value) -> Several:
    has_rank(facts, x, 2)
    return Several([x, x[1:2], x[1:2]])


@aten("group_norm")
def group_norm(facts: Facts, x: Value, groups: Expr, weight: Value | None, bias: Value | None) -> Shape:
    has_rank(facts, x, 2)
    _grouped(facts, x[1], groups, weight, bias)
    return x


@aten("native_group_norm")
def native_group_norm(
    facts: Facts, x: Value, weight: Value | None, bias: Value | None, n: Expr, c: Expr, area: Expr, groups: Expr
) -> Several:
    _grouped(facts, c, groups, weight, bias)
    facts.equal(product(x), n * c * area, "the input must have N * C * HxW elements")
    return Several([x, [n, groups], [n, groups]])


def _grouped(facts: Facts, channels: Expr, groups: Expr, weight: Value | None, bias: Value | None) -> None:
    facts.require(groups >= 1, "there must be a group")
    facts.require(channels % groups == 0, "the groups must divide the channels")
    has_shape(facts, weight, [channels], "the weight")
    has_shape(facts, bias, [channels], "the bias")


@aten("_weight_norm _weight_norm_interface")
def weight_norm(facts: Facts, v: Value, g: Value, dim: int) -> Several:
    real_axis(facts, dim, v)
    return Several([v, g])
