"""Ops that make a tensor from sizes and scalars."""

from __future__ import annotations

import math

from dimwise.algebra import Expr, any_of, choice, floordiv_nonzero, lift, maximum, minimum
from dimwise.dialects.torch.rules.axes import has_length, has_rank
from dimwise.dialects.torch.rules.schemas import Shape, Sizes, aten, items_of
from dimwise.rules import floats
from dimwise.rules.facts import Facts
from dimwise.rules.integers import constant_contents
from dimwise.rules.op import Op, RankUnknown, Value
from dimwise.rules.registry import rule

_MOST_SCALES = 5  # A resize has a factor for each dimension. Other floats are data.
_FINEST_STEP = 1 << 10  # Multiples of its reciprocal stay exact in f64 at any real size.


@rule("torch.vtensor.literal", "torch.tensor.literal")
def literal(op: Op, facts: Facts) -> None:
    value = op.attr("value")
    if (shape := getattr(getattr(value, "type", None), "shape", None)) is not None:
        facts.equal(op.result, shape)
    if op.name == "torch.vtensor.literal":
        constant_contents(facts, op.result, value)
        if shape is not None and len(shape) <= 1 and sum(shape) <= _MOST_SCALES:
            floats.constant(op.result, value, scales=True)


@aten("rand randn randn.generator", pure=False)
@aten("empty.memory_format full ones zeros")
def of_size(facts: Facts, size: Sizes) -> Shape:
    return size


@aten("randint", pure=False)
@aten("new_empty new_full new_ones new_zeros resize")
def of_second_size(facts: Facts, first: object, size: Sizes) -> Shape:
    return size


@aten("randint.low", pure=False)
def randint(facts: Facts, low: Expr, high: Expr, size: Sizes) -> Shape:
    facts.require(low < high, "the range to draw from cannot be empty")
    return size


@aten("empty_strided")
def empty_strided(facts: Facts, size: Sizes, stride: Sizes) -> Shape:
    has_length(facts, stride, len(size), "stride")
    return size


@aten("new_empty_strided")
def new_empty_strided(facts: Facts, like: object, size: Sizes, stride: Sizes) -> Shape:
    return empty_strided(facts, size, stride)


@aten("scalar_tensor tensor.bool tensor.float tensor.int prim::NumToTensor.Scalar")
def of_scalar(facts: Facts) -> Shape:
    return ()


@aten("tensor")
def of_list(facts: Facts, data: Value) -> Shape:
    shape = []
    while data.type is not None and data.type.kind == "list":
        items = items_of(facts, data)
        shape.append(len(items))
        if not items:
            break
        data = items[0]
    return shape


@aten("_shape_as_tensor")
def shape_as_tensor(facts: Facts, x: Value) -> Shape:
    return [x.rank]


@aten("randperm", pure=False)
@aten("hann_window hann_window.periodic hamming_window hamming_window.periodic prims::iota")
def of_length(facts: Facts, length: Expr) -> Shape:
    return [length]


@aten("linspace logspace")
def linspace(facts: Facts, start: object, end: object, steps: Expr) -> Shape:
    return [steps]


@aten("eye")
def square_eye(facts: Facts, n: Expr) -> Shape:
    return [n, n]


@aten("eye.m")
def eye(facts: Facts, n: Expr, m: Expr) -> Shape:
    return [n, m]


@aten("arange")
def arange_to(facts: Facts, end: Value, *, op: Op) -> Shape:
    return [_steps(facts, op.result, 0, end, 1)]


@aten("arange.start")
def arange_between(facts: Facts, start: Value, end: Value, *, op: Op) -> Shape:
    return [_steps(facts, op.result, start, end, 1)]


@aten("arange.start_out", pure=False)
@aten("arange.start_step")
def arange(facts: Facts, start: Value, end: Value, step: Value, *, op: Op) -> Shape:
    return [_steps(facts, op.result, start, end, step)]


def _steps(facts: Facts, result: Value, *bounds: Value | int) -> Expr:
    ratios = [_ratio(bound) for bound in bounds]
    scale = max(below for _, below in ratios)
    start, end, step = (above * (scale // below) for above, below in ratios)
    facts.require(
        any_of([(step > 0) & (end >= start), (step < 0) & (end <= start)]), "the step must lead from start to end"
    )
    if scale > 1 and result.element in ("si64", "unk", None):
        raise RankUnknown  # Some versions of PyTorch first cut such bounds down to integers.
    if scale <= _FINEST_STEP:
        return -floordiv_nonzero(start - end, step)
    if start.value is None or end.value is None or not step.value:
        raise RankUnknown
    return lift(math.ceil((end.value / scale - start.value / scale) / (step.value / scale)))


def _ratio(bound: Value | int) -> tuple[Expr, int]:
    """A numerator and a power of two."""
    if isinstance(bound, int):
        return lift(bound), 1
    if bound.contents is not None:
        return bound.contents[0], 1
    if bound.fractions is not None and (below := bound.fractions[1][0].value or 0) > 0 and below.bit_count() == 1:
        return bound.fractions[0][0], below
    raise RankUnknown


@aten("tril_indices")
def tril_indices(facts: Facts, rows: Expr, columns: Expr, offset: Expr) -> Shape:
    return [2, _on_or_below(facts, rows, columns, offset)]


@aten("triu_indices")
def triu_indices(facts: Facts, rows: Expr, columns: Expr, offset: Expr) -> Shape:
    return [2, rows * columns - _on_or_below(facts, rows, columns, offset - 1)]


def _on_or_below(facts: Facts, rows: Expr, columns: Expr, offset: Expr) -> Expr:
    """Row `i` has `clamp(i + offset + 1, 0, columns)` such elements."""
    facts.require((rows >= 0) & (columns >= 0), "a size cannot be negative")

    def up_to(last: Expr) -> Expr:
        ramp = minimum(maximum(last, 0), columns)
        return ramp * (ramp + 1) // 2 + maximum(last - columns, 0) * columns

    return up_to(rows + offset) - up_to(offset)


@aten("multinomial", pure=False)
def multinomial(facts: Facts, weights: Value, samples: Expr, replacement: Expr) -> Shape:
    has_rank(facts, weights, 1, 2)
    facts.require(samples >= 1, "at least one sample must be drawn")
    least = choice(replacement != 0, 1, samples)
    if weights.rank == 2:
        least = choice((replacement != 0) & (weights[0] == 0), 0, least)
    facts.require(weights[-1] >= least, "there are too few categories to draw from")
    return [*weights[:-1], samples]
