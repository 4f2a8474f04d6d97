"""Pooling. An op over `n` spatial axes takes channels before them, and perhaps a batch before those."""

from __future__ import annotations

from dimwise.algebra import ONE, Expr, all_of, product
from dimwise.dialects.torch.rules.axes import filled, has_length, has_rank, per_axis
from dimwise.dialects.torch.rules.schemas import Shape, Sizes, aten
from dimwise.rules.arithmetic.windows import Rounding, Window
from dimwise.rules.facts import Facts
from dimwise.rules.op import Value

_NOT_EMPTY = "only the batch may be empty"


def _pooled(
    facts: Facts, x: Value, count: int, kernel: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, ceil_mode: bool
) -> Shape:
    has_rank(facts, x, count + 1, count + 2)
    facts.require(filled(x[-count - 1 :]), _NOT_EMPTY)
    lists = {"kernel_size": kernel, "stride": stride or kernel, "dilation": dilation, "padding": padding}
    rows = zip(x[-count:], *(per_axis(facts, entries, count, name) for name, entries in lists.items()), strict=True)
    sizes = []
    for extent, size, step, spacing, pad in rows:
        facts.require((pad >= 0) & (2 * pad <= size), "padding cannot be more than half of the window")
        window = Window(size, step, spacing, pad, pad)
        sizes.append(window.positions(facts, extent, Rounding.CEIL_INSIDE if ceil_mode else Rounding.FLOOR))
        facts.require(sizes[-1] >= 1, "the window must fit in the padded input")
    return [*x[:-count], *sizes]


def _pools_over(count: int) -> None:
    @aten(f"max_pool{count}d max_pool{count}d_with_indices")
    def max_pool(facts: Facts, x: Value, kernel: Sizes, stride: Sizes, pad: Sizes, spacing: Sizes, ceil: bool) -> Shape:
        return _pooled(facts, x, count, kernel, stride, pad, spacing, ceil)

    @aten(f"max_pool{count}d_with_indices_backward" * (count > 1))
    def max_pool_backward(
        facts: Facts,
        grad: Value,
        x: Value,
        kernel: Sizes,
        stride: Sizes,
        pad: Sizes,
        spacing: Sizes,
        ceil: bool,
        at: Value,
    ) -> Shape:
        facts.equal(grad, max_pool(facts, x, kernel, stride, pad, spacing, ceil), "the gradient has the pooled shape")
        facts.equal(grad, at, "there must be an index for each element of the gradient")
        return x

    @aten(f"avg_pool{count}d")
    def avg_pool(facts: Facts, x: Value, kernel: Sizes, stride: Sizes, pad: Sizes, ceil: bool) -> Shape:
        shape = _pooled(facts, x, count, kernel, stride, pad, (ONE,), ceil)
        if count == 3:
            pairs = zip(x[-3:], per_axis(facts, kernel, 3, "kernel_size"), strict=True)
            facts.require(all_of(extent >= size for extent, size in pairs), "the window must fit in the input")
        return shape

    @aten(f"adaptive_max_pool{count}d")
    def adaptive_max_pool(facts: Facts, x: Value, size: Sizes) -> Shape:
        shape = _resized(facts, x, count, size)
        facts.require(filled(x[1:] if count > 1 else x[1:] or x), _NOT_EMPTY)
        return shape

    @aten(f"adaptive_avg_pool{count}d" + f" _adaptive_avg_pool{count}d" * (count > 1))
    def adaptive_avg_pool(facts: Facts, x: Value, size: Sizes) -> Shape:
        shape = _resized(facts, x, count, size)
        is_mean = all_of(entry == 1 for entry in size)
        facts.require(is_mean | filled(x[1:] if count == 3 else x[-count:]), _NOT_EMPTY)
        return shape


for _count in (1, 2, 3):
    _pools_over(_count)


def _resized(facts: Facts, x: Value, count: int, size: Sizes) -> Shape:
    has_rank(facts, x, count + 1, count + 2)
    has_length(facts, size, count, "output_size")
    return [*x[:-count], *size]


@aten("max_unpool2d")
def max_unpool2d(facts: Facts, x: Value, indices: Value, size: Sizes) -> Shape:
    return _unpooled(facts, x, indices, 2, size)


@aten("max_unpool3d")
def max_unpool3d(facts: Facts, x: Value, indices: Value, size: Sizes) -> Shape:
    return _unpooled(facts, x, indices, 3, size)


def _unpooled(facts: Facts, x: Value, indices: Value, count: int, size: Sizes) -> Shape:
    facts.equal(x, indices, "there must be an index for each element")
    facts.require(filled(x[1:]), _NOT_EMPTY)
    facts.require((x[0] == 0) | (product(size) >= 1), "an empty dimension cannot be indexed")
    return _resized(facts, x, count, size)


@aten("avg_pool2d_backward avg_pool3d_backward _adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward")
def pool_backward(facts: Facts, grad: object, x: Value) -> Shape:
    return x


@aten("torchvision::roi_align torchvision::roi_pool")
def roi_pool(facts: Facts, x: Value, rois: Value, scale: object, height: Expr, width: Expr) -> Shape:
    has_rank(facts, x, 4, 4)
    has_rank(facts, rois, 2, 2)
    facts.equal(rois[1], 5, "a region is a batch index and four coordinates")
    return [rois[0], x[1], height, width]
