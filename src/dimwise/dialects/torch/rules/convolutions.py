"""Convolutions, and the ops that lay out their windows."""

from __future__ import annotations

from dimwise.algebra import ONE, ZERO, Expr, all_of, any_of, choice, floordiv_nonzero, maximum, product
from dimwise.dialects.torch.rules.axes import filled, has_length, has_rank, has_shape, per_axis
from dimwise.dialects.torch.rules.schemas import Several, Shape, Sizes, aten
from dimwise.rules.arithmetic.windows import Window
from dimwise.rules.facts import Facts
from dimwise.rules.op import Value

GENERAL = "convolution _convolution _convolution.deprecated"
FORWARD = "conv1d conv2d conv3d"
PADDED_BY_NAME = "conv1d.padding conv2d.padding conv3d.padding _convolution_mode"
TRANSPOSED = "conv_transpose1d conv_transpose2d.input conv_transpose3d.input"
FITS = "the window must fit in the padded input"


def _convolved(
    facts: Facts, x: Sizes, weight: Value, bias: Value | None, windows: list[Window], groups: Expr, extra: Sizes | None
) -> Sizes:
    """`x` may lack the batch. `extra` is the output padding of a transposed convolution, and None for any other."""
    if len(x) == weight.rank - 1:
        return _convolved(facts, (ONE, *x), weight, bias, windows, groups, extra)[1:]
    if len(x) != weight.rank:
        facts.fail(f"the input has rank {len(x)} and the weight {weight.rank}")
    (batch, channels, *extents), (first, second, *_) = x, weight
    facts.require((groups >= 1) & (first >= groups), "each group must have a filter")
    facts.require(first % groups == 0, "the groups must divide the weight's first dimension")
    takes, gives = (second * groups, first) if extra is None else (first, second * groups)
    facts.equal(channels, takes, "the input's channels must match the weight's")
    has_shape(facts, bias, [gives], "the bias")
    idle = (batch == 0) | (channels == 0)
    sizes = []
    for axis, (extent, window) in enumerate(zip(extents, windows, strict=True)):
        facts.require(window.low + ZERO >= 0, "padding cannot be negative")
        facts.require(idle | (window.size + ZERO >= 1), "a window cannot be empty")
        facts.require(window.dilation + ZERO >= 1, "a dilation must be positive")
        # A window of one element with less padding has the same positions, and is valid even where this one is empty.
        point = Window(1, window.stride, 1, window.low, window.high - window.span + 1)
        if extra is None:
            facts.require(extent + window.low + window.high >= window.span, FITS)
            sizes.append(point.positions(facts, extent))
        else:
            sizes.append(point.transposed(facts, extent) + extra[axis])
            facts.require(extra[axis] >= 0, "padding cannot be negative")
            spare = maximum(window.stride, window.dilation)
            facts.require(idle | (extra[axis] < spare), "output padding must be less than the stride or the dilation")
        facts.require(idle | (extent >= 1), "only the batch or the channels may be empty")
    if extra is not None:
        # Some kernels take a result that is empty along only some of its axes.
        facts.require(idle | ((second >= 1) & any_of(size >= 1 for size in sizes)), "the result cannot be empty")
        facts.may_need(idle | filled(sizes), "the result cannot be empty")
    return batch, choice(takes == 0, 0, gives), *sizes


def _windows(facts: Facts, weight: Value, stride: Sizes, padding: Sizes, dilation: Sizes) -> list[Window]:
    has_rank(facts, weight, 3)
    count = weight.rank - 2
    strides, paddings = per_axis(facts, stride, count, "stride"), per_axis(facts, padding, count, "padding")
    return list(map(Window, weight[2:], strides, per_axis(facts, dilation, count, "dilation"), paddings, paddings))


@aten(GENERAL)
def convolution(
    facts: Facts,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: Expr,
) -> Shape:
    facts.same_rank(x, weight)
    if transposed:
        return conv_transpose(facts, x, weight, bias, stride, padding, output_padding, groups, dilation)
    return conv(facts, x, weight, bias, stride, padding, dilation, groups)


@aten(FORWARD)
def conv(
    facts: Facts, x: Value, weight: Value, bias: Value | None, stride: Sizes, pad: Sizes, dilation: Sizes, groups: Expr
) -> Shape:
    return _convolved(facts, x.shape, weight, bias, _windows(facts, weight, stride, pad, dilation), groups, None)


@aten(PADDED_BY_NAME)
def conv_padded_by_name(
    facts: Facts, x: Value, weight: Value, bias: Value | None, stride: Sizes, pad: str, dilation: Sizes, groups: Expr
) -> Shape:
    windows = _windows(facts, weight, stride, (ZERO,), dilation)
    if pad == "same":
        facts.require(all_of(step == 1 for step in stride), 'padding="same" takes a stride of 1')
        windows = [window._replace(high=window.span - 1) for window in windows]
    return _convolved(facts, x.shape, weight, bias, windows, groups, None)


@aten(TRANSPOSED)
def conv_transpose(
    facts: Facts,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Sizes,
    padding: Sizes,
    output_padding: Sizes,
    groups: Expr,
    dilation: Sizes,
) -> Shape:
    windows = _windows(facts, weight, stride, padding, dilation)
    extra = per_axis(facts, output_padding, len(windows), "output_padding")
    return _convolved(facts, x.shape, weight, bias, windows, groups, extra)


@aten("convolution_backward")
def convolution_backward(facts: Facts, grad: Value, x: Value, weight: Value) -> Several:
    has_rank(facts, grad, 3)
    return Several([x, weight, [grad[1]]])


@aten("conv_tbc")
def conv_tbc(facts: Facts, x: Value, weight: Value, bias: Value, pad: Expr) -> Shape:
    has_rank(facts, x, 3, 3)
    has_rank(facts, weight, 3, 3)
    facts.equal(x[2], weight[1], "the input's channels must match the weight's")
    has_shape(facts, bias, weight[2:], "the bias")
    return [x[0] + 2 * pad - weight[0] + 1, x[1], weight[2]]


@aten("conv_tbc_backward")
def conv_tbc_backward(facts: Facts, grad: object, x: Value, weight: Value, bias: Value) -> Several:
    return Several([x, weight, bias])


@aten("torchvision::deform_conv2d")
def deform_conv(facts: Facts, x: Value, weight: Value, offset: Value) -> Shape:
    """There are offsets for each position of the result."""
    for operand in (x, weight, offset):
        has_rank(facts, operand, 4, 4)
    facts.equal(x[0], offset[0], "the batch sizes must match")
    return [x[0], weight[0], *offset[2:]]


def _blocks(facts: Facts, image: Sizes, kernel: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> Expr:
    for entries in (image, kernel, dilation, padding, stride):
        has_length(facts, entries, 2, "a list of sizes")
    facts.require(all_of(pad >= 0 for pad in padding), "padding cannot be negative")
    windows = map(Window, kernel, stride, dilation, padding, padding)
    counts = [window.positions(facts, extent) for window, extent in zip(windows, image, strict=True)]
    facts.require(filled(counts), FITS)
    return product(counts)


@aten("im2col")
def im2col(facts: Facts, x: Value, kernel: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> Shape:
    has_rank(facts, x, 3, 4)
    facts.require(filled(x[-3:]), "only the batch may be empty")
    return [*x[:-3], x[-3] * product(kernel), _blocks(facts, x[-2:], kernel, dilation, padding, stride)]


@aten("col2im")
def col2im(facts: Facts, x: Value, size: Sizes, kernel: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> Shape:
    has_rank(facts, x, 2, 3)
    facts.require(filled(x[-2:]), "only the batch may be empty")
    facts.equal(
        x[-1], _blocks(facts, size, kernel, dilation, padding, stride), "there must be a column for each window"
    )
    facts.require(x[-2] % product(kernel) == 0, "the window's elements must divide the rows")
    return [*x[:-2], floordiv_nonzero(x[-2], product(kernel)), *size]
