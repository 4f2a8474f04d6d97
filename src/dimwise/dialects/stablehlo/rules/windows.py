"""Ops that slide a window: convolution and pooling."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import combinations, islice
from typing import NamedTuple

from dimwise.algebra import Expr, all_of, any_of, maximum
from dimwise.dialects.stablehlo.rules.common import check_axes, check_count, fields, halves, hlo_rule
from dimwise.dialects.stablehlo.rules.traits import accumulates
from dimwise.ir.attributes import Dense, Struct, decode
from dimwise.rules.arithmetic.windows import Window
from dimwise.rules.facts import Facts, Size
from dimwise.rules.op import Op, Value
from dimwise.rules.traits import same_shape

_MOST_OPTIONS = 64


def windows(*lists: Sequence[Size], padding: Sequence[Size]) -> list[Window]:
    """From the sizes, strides, base dilations and window dilations. `padding` has each low and high amount in turn."""
    return [
        Window(size, stride, dilation, padding[2 * axis], padding[2 * axis + 1], spacing)
        for axis, (size, stride, spacing, dilation) in enumerate(zip(*lists, strict=True))
    ]


def _positions(facts: Facts, window: Sequence[Window], shape: Sequence[Expr]) -> list[Expr]:
    """A window wider than the padded input gives 0. The specification also gives a size for an empty window, but
    StableHLO's verifier, and so XLA, refuses one."""
    return [maximum(along.positions(facts, size), 0) for along, size in zip(window, shape, strict=True)]


def _each(op: Op, facts: Facts, name: str, count: int) -> list[int]:
    entries = op.ints(name, ()) or [1] * count
    check_count(facts, entries, count, name)
    return entries


def _padding(op: Op, facts: Facts, count: int) -> list[int]:
    amounts, given = op.ints("padding", ()) or [0] * 2 * count, op.attr("padding", None)
    if len(amounts) != 2 * count or (isinstance(given, Dense) and given.values and given.type.shape != (count, 2)):
        facts.fail(f"padding must have the shape {count}x2")
    return amounts


def padding_operand(facts: Facts, padding: Value, count: int) -> Sequence[Expr]:
    if not padding.ranked or padding.rank != 1:  # mhlo also takes the amounts in one row
        facts.equal(padding, [count, 2], "padding has a low and a high amount for each dimension")
    return facts.elements(padding, 2 * count)


class _Dimensions(NamedTuple):
    """Where a convolution's tensor has its dimensions. The kernel's `outer` is its output feature."""

    outer: int
    feature: int
    spatial: list[int]


def convolution_layouts(op: Op) -> list[_Dimensions]:
    """Those of the input, the kernel and the output."""
    given = op.attr("dimension_numbers")
    if isinstance(given, Struct) and given.body.startswith("["):
        groups = [re.findall(r"[\w?]+", group) for group in re.findall(r"\[(.*?)\]", given.body)]
        return [
            _Dimensions(row.index(outer), row.index(feature), [row.index(str(i)) for i in range(len(row) - 2)])
            for row, (outer, feature) in zip(groups, (("b", "f"), ("o", "i"), ("b", "f")), strict=True)
        ]
    raw = isinstance(given, Struct) and given.body.startswith("raw")
    numbers = decode(f"{{{given.body.removeprefix('raw')}}}") if raw else fields(op, "dimension_numbers")
    return [
        _Dimensions(
            numbers.get(f"{tensor}_{outer}_dimension", 0),
            numbers.get(f"{tensor}_{feature}_dimension", 0),
            numbers.get(f"{tensor}_spatial_dimensions", []),
        )
        for tensor, outer, feature in (
            ("input", "batch", "feature"),
            ("kernel", "output_feature", "input_feature"),
            ("output", "batch", "feature"),
        )
    ]


@hlo_rule("convolution dynamic_conv")
def convolution(op: Op, facts: Facts) -> None:
    image, kernel, *dynamic = op.operands
    ins, weights, outs = layouts = convolution_layouts(op)
    count = len(ins.spatial)
    for value, layout in zip((image, kernel, op.result), layouts, strict=True):
        facts.rank(value, count + 2, "a convolution's tensors have the spatial dimensions and two more")  # (C1), (C26)
        check_count(facts, layout.spatial, count, "a list of spatial dimensions")  # (C12), (C17), (C19)
        check_axes(facts, [layout.outer, layout.feature, *layout.spatial], count + 2, "dimension_numbers")
    _each(op, facts, "window_reversal", count)  # (C9)
    feature_groups, batch_groups = op.int("feature_group_count", 1), op.int("batch_group_count", 1)
    if min(feature_groups, batch_groups) != 1:  # (C21) to (C23)
        facts.fail("the group counts must be positive, and one of them 1")
    batch, features = image[ins.outer], kernel[weights.outer]
    facts.require(batch % batch_groups == 0, "the batch must be a multiple of batch_group_count")  # (C10)
    taken, groups = kernel[weights.feature] * feature_groups, feature_groups * batch_groups
    facts.equal(image[ins.feature], taken, "the input must have as many features as the kernel takes")  # (C11), (C14)
    facts.require(features % groups == 0, "the output features must be a multiple of the group count")  # (C15), (C16)
    facts.equal(op.result[outs.outer], batch // batch_groups, "the result has the input's batch")  # (C25)
    facts.equal(op.result[outs.feature], features, "the result has the kernel's output features")
    lists = [_each(op, facts, name, count) for name in ("window_strides", "lhs_dilation", "rhs_dilation")]
    padding = padding_operand(facts, dynamic[0], count) if dynamic else _padding(op, facts, count)
    window = windows(kernel.at(weights.spatial), *lists, padding=padding)
    positions = _positions(facts, window, image.at(ins.spatial))
    facts.equal(op.result.at(outs.spatial), positions, "the result has an element for each position of the kernel")


def _window(op: Op, facts: Facts, operand: Value) -> list[Window]:
    if op.has("window_dimensions"):
        facts.rank(operand, len(op.ints("window_dimensions")), "window_dimensions has an entry for each dimension")
    names = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")
    return windows(*(_each(op, facts, name, operand.rank) for name in names), padding=_padding(op, facts, operand.rank))


def reduction_inputs(facts: Facts, operands: Sequence[Value], results: Sequence[Value]) -> Value:
    """States what every reduction asks of its inputs, and returns an input."""
    inputs, _ = halves(facts, operands, results)
    same_shape(inputs, facts, "inputs that are reduced together must have one shape")
    return inputs[0]


def initial_values(op: Op, facts: Facts, allowed: Sequence[Size]) -> None:
    """The specification wants scalars. The verifier also takes any shape that `allowed` has with sizes left out."""
    for initial in op.operands[len(op.results) : 2 * len(op.results)]:
        if initial.ranked and initial.rank:
            options = list(islice(combinations(allowed, initial.rank), _MOST_OPTIONS + 1))
            if len(options) <= _MOST_OPTIONS:
                fits = any_of(all_of(a == b for a, b in zip(initial, sizes, strict=True)) for sizes in options)
                facts.require(fits, "an initial value must be a scalar, or have sizes that the reduction keeps")


def pool(facts: Facts, operand: Value, window: Sequence[Window], results: Sequence[Value]) -> None:
    positions = _positions(facts, window, operand.shape)
    for result in results:
        facts.equal(result, positions, "the result has an element for each position of the window")


@hlo_rule("reduce_window", accumulates)
def reduce_window(op: Op, facts: Facts) -> None:
    operand = reduction_inputs(facts, op.operands, op.results)  # (C1), (C2)
    window = _window(op, facts, operand)
    pool(facts, operand, window, op.results)  # (C4) to (C15)
    initial_values(op, facts, [along.size for along in window])


@hlo_rule("select_and_scatter", accumulates)
def select_and_scatter(op: Op, facts: Facts) -> None:
    operand, source, initial = op.operands
    facts.rank(initial, 0, "the initial value must be a scalar")
    positions = _positions(facts, _window(op, facts, operand), operand.shape)
    facts.equal(operand, op.result, "the result has the operand's shape")  # (C11)
    facts.equal(source, positions, "the source must have an element for each position of the window")  # (C2)
