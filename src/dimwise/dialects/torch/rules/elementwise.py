"""Ops that keep a shape, or broadcast several."""

from __future__ import annotations

from dimwise.algebra import ONE, product
from dimwise.dialects.torch.rules.axes import (
    at_least_1d,
    axis_of,
    has_rank,
    real_axis,
    replaced,
)
from dimwise.dialects.torch.rules.schemas import Several, Shape, aten, present
from dimwise.rules.arithmetic.broadcasts import broadcast_to, broadcast_values
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value

# Each gives the same elements again, though perhaps of another type.
ALIASES = """
    alias alias_copy contiguous cpu cuda detach detach_copy lift_fresh positive resolve_conj resolve_neg prims::view_of
"""
CONVERSIONS = """
    _cast_Float _cast_Long _to_copy clone lift_fresh_copy to.device to.dtype to.dtype_layout to.other to.prim_Device
    type_as prims::convert_element_type
"""
UNARY = """
    abs absolute acos acosh angle asin asinh atan atanh bitwise_not ceil celu conj_physical _conj cos cosh deg2rad
    digamma elu erf erfc erfinv exp exp2 expm1 fix floor frac gelu hardshrink hardsigmoid hardswish hardtanh i0 imag
    isfinite isinf isnan isneginf isposinf leaky_relu lgamma log log10 log1p log2 log_sigmoid logical_not logit mish
    nan_to_num neg rad2deg real reciprocal relu relu6 round round.decimals rsqrt selu sgn sigmoid sign signbit silu sin
    sinc sinh softplus softshrink special_expm1 sqrt square tan tanh threshold trunc zero prims::sqrt

    arccos arccosh arcsin arcsinh arctan arctanh clip conj _conj_physical fft_fftshift fft_ifftshift frexp.Tensor isreal
    msort mvlgamma negative special_digamma special_entr special_erf special_erfc special_erfcx special_erfinv
    special_exp2 special_expit special_gammaln special_i0 special_i0e special_i1 special_i1e special_log1p
    special_log_ndtr special_logit special_ndtr special_ndtri special_sinc copysign.Scalar divide.Scalar multiply.Scalar
    subtract.Scalar true_divide.Scalar greater.Scalar greater_equal.Scalar less.Scalar less_equal.Scalar
    not_equal.Scalar xlogy.Scalar_Other float_power.Tensor_Scalar

    add.Scalar sub.Scalar rsub.Scalar mul.Scalar div.Scalar div.Scalar_mode floor_divide.Scalar fmod.Scalar
    remainder.Scalar pow.Tensor_Scalar eq.Scalar ne.Scalar lt.Scalar le.Scalar gt.Scalar ge.Scalar __and__.Scalar
    __or__.Scalar __xor__.Scalar __lshift__.Scalar __rshift__.Scalar bitwise_and.Scalar bitwise_or.Scalar
    bitwise_xor.Scalar bitwise_left_shift.Tensor_Scalar bitwise_right_shift.Tensor_Scalar clamp clamp_max clamp_min
    fill.Scalar where.Scalar isin.Tensor_Scalar isin.Tensor_Tensor empty_like full_like ones_like zeros_like

    dequantize.self dequantize.tensor int_repr quantize_per_tensor _make_per_tensor_quantized_tensor
    fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine.tensor_qparams
    fake_quantize_per_tensor_affine_cachemask _fake_quantize_per_tensor_affine_cachemask_tensor_qparams
    per_tensor_affine::create torchao::quantize_affine torchao::dequantize_affine
""" + " ".join(
    f"quantized_decomposed::{way}_per_{unit}"
    for way in ("quantize", "dequantize")
    for unit in ("tensor", "tensor.tensor", "tensor.tensor2", "channel", "channel_group", "token")
)
RANDOM = """
    alpha_dropout bernoulli bernoulli.float bernoulli.p dropout exponential feature_dropout native_dropout
    normal_functional rand_like randint_like randn_like random random.from rrelu rrelu_with_noise uniform
    cauchy feature_alpha_dropout geometric log_normal normal.Tensor_float poisson randint_like.low_dtype
    valsem::aten.bernoulli.float
"""
BROADCASTING = """
    add.Tensor sub.Tensor rsub.Tensor mul.Tensor div.Tensor div.Tensor_mode true_divide.Tensor floor_divide fmod.Tensor
    remainder.Tensor pow.Scalar pow.Tensor_Tensor float_power.Tensor_Tensor eq.Tensor ne.Tensor lt.Tensor le.Tensor
    gt.Tensor ge.Tensor __and__.Tensor __or__.Tensor __xor__.Tensor bitwise_and.Tensor bitwise_or.Tensor
    bitwise_xor.Tensor bitwise_left_shift.Tensor bitwise_right_shift.Tensor logical_and logical_or logical_xor
    maximum minimum max.other min.other fmax fmin clamp.Tensor clamp_max.Tensor clamp_min.Tensor addcdiv addcmul atan2
    complex copysign.Tensor heaviside hypot isclose ldexp.Tensor lerp.Scalar lerp.Tensor logaddexp logaddexp2 nextafter
    polar xlogy.Tensor masked_fill.Scalar where.self where.ScalarOther where.ScalarSelf
    clip.Tensor divide.Tensor divide.Tensor_mode multiply.Tensor subtract.Tensor greater.Tensor greater_equal.Tensor
    less.Tensor less_equal.Tensor not_equal.Tensor gcd lcm igamma igammac polygamma special_xlog1py special_zeta
    __lshift__.Tensor __rshift__.Tensor remainder.Scalar_Tensor xlogy.Scalar_Self _prelu_kernel

    elu_backward gelu_backward hardtanh_backward leaky_relu_backward native_dropout_backward sigmoid_backward
    silu_backward softplus_backward tanh_backward threshold_backward
"""
SOFTMAX = "softmax.int log_softmax.int _softmax _log_softmax _safe_softmax"


@aten(RANDOM, pure=False)
@aten(f"{ALIASES} {CONVERSIONS} {UNARY}")
def same_shape(facts: Facts, x: Value) -> Shape:
    return x


@aten(BROADCASTING)
def broadcasting(facts: Facts, *, op: Op) -> None:
    broadcast_values(facts, [x for x in map(present, op.operands) if x is not None and x.shaped], op.results)


@aten("log_sigmoid_backward rrelu_with_noise_backward")
def gradient(facts: Facts, grad: Value, x: Value, *, op: Op) -> None:
    broadcast_values(facts, [grad, x], op.results)


@aten("log_sigmoid_forward")
def log_sigmoid_forward(facts: Facts, x: Value, *, op: Op) -> Several:
    return Several([x, None if x.rank == 1 else x if op.results[1].rank == x.rank else [0]])  # (0,) is a GPU's buffer.


@aten("rrelu_with_noise_functional", pure=False)
def rrelu_with_noise(facts: Facts, x: Value, noise: Value) -> Several:
    return Several([x, noise])


@aten("bernoulli.Tensor", pure=False)
@aten("copy")
def copy(facts: Facts, x: Value, source: Value, *, op: Op) -> None:
    facts.equal(op.result, x)
    broadcast_to(facts, source.shape, x.shape)


@aten("fill.Tensor")
def fill(facts: Facts, x: Value, value: Value) -> Shape:
    has_rank(facts, value, 0, 0)
    return x


@aten("masked_fill.Tensor")
def masked_fill(facts: Facts, x: Value, mask: Value, value: Value, *, op: Op) -> None:
    has_rank(facts, value, 0, 0)
    broadcast_values(facts, [x, mask], op.results)


@aten("masked_scatter")
def masked_scatter(facts: Facts, x: Value, mask: Value, *, op: Op) -> None:
    broadcast_values(facts, [x, mask], op.results)


@aten("bucketize.Tensor")
def bucketize(facts: Facts, x: Value, boundaries: Value) -> Shape:
    has_rank(facts, boundaries, 1, 1)
    return x


@aten("searchsorted.Tensor")
def searchsorted(facts: Facts, rows: Value, x: Value) -> Shape:
    has_rank(facts, rows, 1)
    if rows.rank > 1:
        facts.equal(rows[:-1], x[:-1], "there must be a sorted sequence for each row of values")
    return x


@aten("prelu")
def prelu(facts: Facts, x: Value, weight: Value) -> Shape:
    has_rank(facts, weight, 0, 1)
    count, channels = product(weight), x[1] if x.rank > 1 else ONE
    facts.require((count == 1) | (count == channels), "there must be one weight, or one for each channel")
    return x


@aten("quantize_per_channel _make_per_channel_quantized_tensor")
@aten("fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask")
def per_channel(facts: Facts, x: Value, scale: Value, zero_point: Value, axis: int) -> Shape:
    facts.equal(scale, zero_point, "there must be a zero point for each scale")
    facts.equal(scale, [x[real_axis(facts, axis, x)]], "there must be a scale for each channel")
    return x


@aten(f"{SOFTMAX} cumsum cumprod cummax cummin logcumsumexp sort argsort")
def along(facts: Facts, x: Value, dim: int, *, op: Op) -> None:
    for result in op.results:
        facts.equal(result, x)
    axis_of(facts, dim, x.rank)


@aten("sort.stable argsort.stable")
def stable_sort(facts: Facts, x: Value, stable: object, dim: int, *, op: Op) -> None:
    along(facts, x, dim, op=op)


@aten("_softmax_backward_data _log_softmax_backward_data")
def softmax_backward(facts: Facts, grad: Value, output: Value, dim: int) -> Shape:
    axis_of(facts, dim, grad.rank)
    facts.equal(at_least_1d(grad), at_least_1d(output))
    return grad


@aten("tril triu")
def triangle(facts: Facts, x: Value) -> Shape:
    has_rank(facts, x, 2)
    return x


@aten("glu")
def glu(facts: Facts, x: Value, dim: int) -> Shape:
    axis = real_axis(facts, dim, x)
    facts.require(x[axis] % 2 == 0, "the halved dimension must be even")
    return replaced(x, axis, x[axis] // 2)
