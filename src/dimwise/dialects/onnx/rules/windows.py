"""Convolution and pooling."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Cond,
    Expr,
    ceildiv,
    choice,
    lift,
    maximum,
    minimum,
    product,
)
from dimwise.dialects.onnx.node import Node, divided, has_elements, onnx_rule
from dimwise.rules.arithmetic.windows import Rounding, Window
from dimwise.rules.facts import Facts, Size
from dimwise.rules.op import Value

_NOT_EMPTY = "no convolution gives an empty dimension and no pooling takes one, as onnxruntime needs"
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


def _not_empty(facts: Facts, size: Expr, filled: Cond, reason: str) -> None:
    """The specification gives a convolution's `size` a meaning at 0, but onnxruntime needs `filled`."""
    if facts.presumes(filled, _NOT_EMPTY):
        return facts.require(filled, reason)
    facts.require(size >= 0, reason)
    facts.may_need(filled, reason)
    facts.unportable = "onnxruntime refuses a convolution that gives an empty dimension"
    return None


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
        # onnxruntime runs the integer convolutions with an empty kernel too.
        if not _pads_to_same(node) and node.op_type not in ("ConvInteger", "QLinearConv"):
            window.validate(facts)
        room = extent + window.low + window.high - window.span
        sizes.append(ceildiv(extent, lift(window.stride)) if _pads_to_same(node) else room // window.stride + 1)
        if not _pads_to_same(node):
            _not_empty(facts, sizes[-1], room >= 0, _FITS)
        elif extent is ZERO:
            _not_empty(facts, ZERO, FALSE, _FITS)
        else:
            facts.may_need(extent >= 1, _FITS)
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
    for size in map(lift, sizes):
        _not_empty(facts, size, size >= 1, "the output cannot be padded away")
    node.give(facts, [x[0], weights[1] * node.int("group", 1), *sizes])


def _pooled(node: Node, facts: Facts, window: Window, extent: Expr, in_onnxruntime: Cond) -> Expr:
    if _pads_to_same(node):
        return ceildiv(extent, lift(window.stride))
    if node.int("ceil_mode", 0):
        return window.positions(facts, extent, Rounding.CEIL_INSIDE)
    # onnxruntime and ONNX's inference divide towards zero, so a window that sticks out by less than a stride counts.
    count, room = window.positions(facts, extent), extent + window.low + window.high - window.span
    if window.stride == 1 or facts.surely(room >= 0):
        return count
    overhanging = ceildiv(room, lift(window.stride)) + 1
    least = ONE if facts.surely(overhanging >= 1) else minimum(overhanging, 1)
    return choice(in_onnxruntime, maximum(count, least), count)


def pooled(node: Node, facts: Facts, x: Value) -> list[Expr]:
    kernel = windows(node, facts, node.ints("kernel_shape"))
    facts.rank(x, 2 + len(kernel), "the input needs a batch, channels and the kernel's dimensions")
    filled, reason = has_elements(x[2:]), "only the batch can be empty"
    runs = (x[0] == 0) | filled  # in onnxruntime
    usual = facts.surely(runs) or facts.presumes(filled, _NOT_EMPTY)
    sizes = [_pooled(node, facts, w, n, TRUE if usual else runs) for w, n in zip(kernel, x[2:], strict=True)]
    if usual:
        facts.require(runs, reason)
        # ONNX's inference rounds a negative room towards zero, and onnxruntime loads a model by that inference.
        if node.int("ceil_mode", 0) and any(n is ZERO and w.stride != 1 for w, n in zip(kernel, sizes, strict=True)):
            facts.unportable = "onnxruntime may not load a model with these sizes, as it expects 1 of an empty pooling"
    else:
        facts.may_need(runs, reason)
        facts.unportable = "onnxruntime pools no empty dimension, unless the batch is empty"
        if node.op_type != "LpPool" and not node.int("count_include_pad", 0):
            valued = filled | ~has_elements([*x[:2], *sizes])
            facts.require(valued, "a window that holds only padding has no maximum and no mean")
    return [*x[:2], *sizes]


@onnx_rule("MaxPool AveragePool LpPool")
def pool(node: Node, facts: Facts) -> None:
    node.give(facts, *[pooled(node, facts, node.operand)] * 2)


@onnx_rule("GlobalAveragePool GlobalMaxPool GlobalLpPool")
def global_pool(node: Node, facts: Facts) -> None:
    x = node.operand
    node.give(facts, [*x[:2], *[ONE] * (x.rank - 2)])
    facts.may_need((x[0] == 0) | has_elements(x[1:]), "onnxruntime lets only the batch be empty")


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
