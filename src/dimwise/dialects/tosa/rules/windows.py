"""Convolution, pooling and resizing. The layout is batch, space, channels; a stride must divide exactly."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import Expr, lift
from dimwise.dialects.tosa.rules.common import has_scales, keeps_element, tosa_rule
from dimwise.rules.arithmetic.broadcasts import expands_to
from dimwise.rules.arithmetic.windows import Rounding, Window
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value

_SIZES = "the result has a size for each place of the window"
_CHANNELS = "the input and the weights must have the same number of channels"


def _listed(op: Op, facts: Facts, *names: str) -> list[Sequence[Expr]]:
    """Attributes, which some ops have as their last operands."""
    if op.has(names[0]):
        return [[lift(entry) for entry in op.ints(name)] for name in names]
    return [facts.elements(operand) for operand in op.operands[-len(names) :]]


def _slide(
    facts: Facts,
    source: Value,
    kernel: Sequence[Expr],
    pad: Sequence[Expr],
    stride: Sequence[Expr],
    dilation: Sequence[Expr | int] = (1, 1),
) -> list[Expr]:
    for amount in pad:
        facts.require(amount >= 0, "padding cannot be negative")
    windows = map(Window, kernel, stride, dilation, pad[::2], pad[1::2])
    return [window.positions(facts, size, Rounding.EXACT) for window, size in zip(windows, source[1:-1], strict=True)]


def _convolved(op: Op, facts: Facts, bias: Value, space: Sequence[Expr], channels: Expr) -> None:
    facts.rank(bias, 1)
    expands_to(facts, bias[0], channels, "the bias must have one element, or one for each output channel")
    facts.equal(op.result, [op.operand[0], *space, channels], _SIZES)


@tosa_rule("conv2d conv3d conv2d_block_scaled depthwise_conv2d")
def convolution(op: Op, facts: Facts) -> None:
    scaled = op.name == "tosa.conv2d_block_scaled"
    source, weights, bias = op.operands[0:5:2] if scaled else op.operands[:3]
    pad, stride, dilation = _listed(op, facts, "pad", "stride", "dilation")
    for value in (source, weights):
        facts.rank(value, len(stride) + 2)
    if scaled:
        has_scales(op, facts, source, op.operands[1])
        has_scales(op, facts, weights, op.operands[3])
    if op.name == "tosa.depthwise_conv2d":
        *kernel, inputs, multiplier = weights
        outputs = source[-1] * multiplier if inputs.value is None else inputs * multiplier
    else:
        outputs, *kernel, inputs = weights
    facts.equal(source[-1], inputs, _CHANNELS)
    _convolved(op, facts, bias, _slide(facts, source, kernel, pad, stride, dilation), outputs)


@tosa_rule("transpose_conv2d")
def transposed_convolution(op: Op, facts: Facts) -> None:
    source, weights, bias = op.operands[:3]
    for value in (source, weights):
        facts.rank(value, 4)
    facts.equal(source[-1], weights[-1], _CHANNELS)
    pad, space = op.ints("out_pad"), []
    for size, kernel, stride, low, high in zip(
        source[1:3], weights[1:3], op.ints("stride"), pad[::2], pad[1::2], strict=True
    ):
        facts.require(kernel + min(low, high) >= 1, "negative padding must be less than the kernel")
        space.append(Window(kernel, stride, low=-low, high=-high).transposed(facts, size))
    _convolved(op, facts, bias, space, weights[0])


@tosa_rule("avg_pool2d avg_pool2d_adaptive max_pool2d max_pool2d_adaptive", keeps_element)
def pool(op: Op, facts: Facts) -> None:
    facts.rank(op.operand, 4)
    kernel, stride, pad = _listed(op, facts, "kernel", "stride", "pad")
    for side, amount in enumerate(pad):
        facts.require(amount < kernel[side // 2], "padding must be less than the kernel")
    facts.equal(op.result, [op.operand[0], *_slide(facts, op.operand, kernel, pad, stride), op.operand[3]], _SIZES)


@tosa_rule("resize")
def resize(op: Op, facts: Facts) -> None:
    source, result = op.operand, op.result
    for value in (source, result):
        facts.rank(value, 4)
    facts.equal(result.at([0, 3]), source.at([0, 3]), "resizing keeps the batch and the channels")
    scale, offsets, borders = (facts.elements(operand) for operand in op.operands[1:])
    for axis, up, down, offset, border in zip((1, 2), scale[::2], scale[1::2], offsets, borders, strict=True):
        facts.require((up >= 1) & (down >= 1), "a scale must be positive")
        # MLIR lets one row be broadcast to any height that the result's type gives.
        if _declared(source, axis) != 1 or _declared(result, axis) is None:
            reach = (source[axis] - 1) * up - offset + border
            facts.require(reach % down == 0, "the scale's denominator must divide the scaled input")
            facts.equal(result[axis], reach // down + 1, "the result has the scaled size")


def _declared(value: Value, axis: int) -> int | None:
    return value.type.shape[axis] if value.type and value.type.shape else None
