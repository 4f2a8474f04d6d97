"""Convolution and pooling."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import ONE, Expr, all_of, ceildiv, lift, maximum, minimum, product
from dimwise.dialects.onnx.node import Node, divided, onnx_rule
from dimwise.rules.arithmetic.windows import Rounding, Window
from dimwise.rules.facts import Facts, Size
from dimwise.rules.op import Value

_FITS = "the window must fit in the padded input"
_CHANNELS = "the input's channels must be those of the weights, in each group"


def windows(node: Node, facts: Facts, kernel: Sequence[Size]) -> list[Window]:
    count = len(kernel)
    strides, dilations = (node.ints(name, ()) or [1] * count for name in ("strides", "dilations"))
    pads = (node.attr("auto_pad", "NOTSET") in ("NOTSET", "") and node.ints("pads", ())) or [0] * 2 * count
    if not len(strides) == len(dilations) == count == len(pads) / 2:
        facts.fail(f"the strides, dilations and pads must be for {count} dimensions")
    if min(*strides, *dilations, 1) < 1:
        facts.fail("strides and dilations must be positive")
    return list(map(Window, kernel, strides, dilations, pads[:count], pads[count:]))


def _pads_to_same(node: Node) -> bool:
    return bool(node.attr("auto_pad", "NOTSET").startswith("SAME"))


def _kernel(node: Node, facts: Facts, x: Value, weights: Value) -> list[Window]:
    if node.has("kernel_shape"):
        facts.rank(weights, 2 + len(node.ints("kernel_shape")), "the weights must have the kernel's shape")
        facts.equal(weights[2:], node.ints("kernel_shape"), "the weights must have the kernel's shape")
    if facts.same_rank(x, weights) < 3:
        facts.fail("the input needs a batch, channels and a spatial dimension")
    return windows(node, facts, node.ints("kernel_shape", ()) or weights[2:])


def convolved(node: Node, facts: Facts, x: Value, weights: Value, bias: Value | None) -> list[Expr]:
    kernel, groups = _kernel(node, facts, x, weights), node.int("group", 1)
    facts.equal(x[1], weights[1] * groups, _CHANNELS)
    divided(facts, weights[0], groups, "the output's channels must fill whole groups")
    if bias is not None:
        facts.equal(bias, weights[:1], "there must be a bias for each channel of the output")
    sizes = []
    for window, extent in zip(kernel, x[2:], strict=True):
        sizes.append(ceildiv(extent, lift(window.stride)) if _pads_to_same(node) else window.positions(facts, extent))
        if _pads_to_same(node):
            facts.may_need(extent >= 1, "onnxruntime convolves no empty dimension")
        else:
            facts.require(extent + window.low + window.high >= window.span, _FITS)
    return [x[0], weights[0], *sizes]


@onnx_rule("Conv ConvInteger QLinearConv DeformConv")
def convolution(node: Node, facts: Facts) -> None:
    weights, bias = {"Conv": (1, 2), "ConvInteger": (1, 9), "QLinearConv": (3, 8), "DeformConv": (1, 3)}[node.op_type]
    shape = convolved(node, facts, node.operand, node.operands[weights], node.input(bias))
    node.give(facts, shape)
    if node.op_type == "DeformConv":
        taps = node.int("offset_group", 1) * product(node.operands[1][2:])
        for position, channels in ((2, taps * (len(shape) - 2)), (4, taps)):
            for given in node.inputs(position):
                facts.equal(given, [shape[0], channels, *shape[2:]], "each tap of each window has an offset and a mask")


@onnx_rule("ConvTranspose")
def transposed_convolution(node: Node, facts: Facts) -> None:
    x, weights = node.operands[:2]
    kernel = _kernel(node, facts, x, weights)
    facts.equal(x[1], weights[0], _CHANNELS)
    divided(facts, x[1], node.int("group", 1), "the input's channels must fill whole groups")
    for window in kernel:
        window.validate(facts)
    sizes: Sequence[Size] = node.ints("output_shape", ())[-len(kernel) :]
    if not sizes:
        extras = node.ints("output_padding", ()) or [0] * len(kernel)
        sizes = [w.transposed(facts, n) + extra for w, n, extra in zip(kernel, x[2:], extras, strict=True)]
        if _pads_to_same(node):  # The padding that would give `n * stride` is never negative.
            sizes = [minimum(size, n * w.stride) for w, n, size in zip(kernel, x[2:], sizes, strict=True)]
    for size in sizes:
        facts.require(lift(size) >= 1, "the output cannot be padded away")
    node.give(facts, [x[0], weights[1] * node.int("group", 1), *sizes])


def _pooled(node: Node, facts: Facts, window: Window, extent: Expr) -> Expr:
    if _pads_to_same(node):
        return ceildiv(extent, lift(window.stride))
    if node.int("ceil_mode", 0):
        return window.positions(facts, extent, Rounding.CEIL_INSIDE)
    # onnxruntime and ONNX's inference divide towards zero, so a window that sticks out by less than a stride counts.
    count, room = window.positions(facts, extent), extent + window.low + window.high - window.span
    if window.stride == 1 or facts.surely(room >= 0):
        return count
    overhanging = ceildiv(room, lift(window.stride)) + 1
    return maximum(count, ONE if facts.surely(overhanging >= 1) else minimum(overhanging, 1))


def pooled(node: Node, facts: Facts, x: Value) -> list[Expr]:
    kernel = windows(node, facts, node.ints("kernel_shape"))
    facts.rank(x, 2 + len(kernel), "the input needs a batch, channels and the kernel's dimensions")
    facts.require((x[0] == 0) | all_of(size >= 1 for size in x[2:]), "only the batch can be empty")
    return [*x[:2], *(_pooled(node, facts, window, extent) for window, extent in zip(kernel, x[2:], strict=True))]


@onnx_rule("MaxPool AveragePool LpPool")
def pool(node: Node, facts: Facts) -> None:
    node.give(facts, *[pooled(node, facts, node.operand)] * 2)


@onnx_rule("GlobalAveragePool GlobalMaxPool GlobalLpPool")
def global_pool(node: Node, facts: Facts) -> None:
    x = node.operand
    node.give(facts, [*x[:2], *[ONE] * (x.rank - 2)])
    facts.may_need((x[0] == 0) | all_of(size >= 1 for size in x[1:]), "onnxruntime lets only the batch be empty")


@onnx_rule("MaxUnpool")
def unpool(node: Node, facts: Facts) -> None:
    x, kernel = node.operand, windows(node, facts, node.ints("kernel_shape"))
    facts.rank(x, 2 + len(kernel), "the input needs a batch, channels and the kernel's dimensions")
    facts.equal(x, node.operands[1], "there must be an index for each element")
    if (shape := node.input(2)) is not None:
        node.give(facts, facts.elements(shape, x.rank))
    else:
        node.give(facts, [*x[:2], *(window.transposed(facts, n) for window, n in zip(kernel, x[2:], strict=True))])


@onnx_rule("Col2Im")
def columns_to_image(node: Node, facts: Facts) -> None:
    x, image = node.operand, facts.elements(node.operands[1])
    block = facts.elements(node.operands[2], len(image))
    facts.rank(x, 3, "it takes a batch of columns")
    blocks = [window.positions(facts, n) for window, n in zip(windows(node, facts, block), image, strict=True)]
    facts.equal(x[2], product(blocks), "there must be a column for each block of the image")
    node.give(facts, [x[0], divided(facts, x[1], product(block), "a column must hold whole blocks"), *image])


@onnx_rule("CausalConvWithState")
def causal_convolution(node: Node, facts: Facts) -> None:
    x, weights = node.operands[:2]
    for value in (x, weights):
        facts.rank(value, 3)
    facts.equal(weights[:2], [x[1], 1], "each channel has one kernel")
    state = [*x[:2], (weights[2] - 1) * node.int("dilation", 1)]
    node.give(facts, x, state)
    for position, shape in ((2, x[1:2]), (3, state)):
        for given in node.inputs(position):
            facts.equal(given, shape, "the bias and the past state must fit the channels and the kernel")
