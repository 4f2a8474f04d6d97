"""Constants, shapes as tensors, and tensors that are made from sizes."""

from __future__ import annotations

import math
from fractions import Fraction

from dimwise.algebra import ONE, Expr, choice, floordiv_nonzero, lift, maximum, product
from dimwise.dialects.onnx.node import Node, axis_in, numbers, onnx_rule, ratios
from dimwise.dialects.onnx.rules.contents import as_f32, give_numbers
from dimwise.ir.attributes import Dense
from dimwise.rules.facts import Facts
from dimwise.rules.integers import constant_contents, depends_on_data, element_type
from dimwise.rules.op import Value
from dimwise.rules.registry import declare
from dimwise.rules.tables import fill, small_shape

MOST_FLOATS = 8  # in a constant that is followed: enough for the scales of a resize, and too few for most weights

declare(["onnx.NoValue", "onnx.EntryPoint"])


def _give_constant(facts: Facts, result: Value, elements: list[int | float] | None) -> None:
    declared = element_type(result)
    if elements is None or declared is None:
        return
    if declared.width:
        constant_contents(facts, result, Dense(declared, elements))
    elif len(elements) <= MOST_FLOATS and result.rank <= 1 and all(map(math.isfinite, elements)):
        give_numbers(facts, result, map(Fraction, elements))


@onnx_rule("Constant")
def constant(node: Node, facts: Facts) -> None:
    """The host leaves out the value of a weight, whose type says all that is needed."""
    names = ("value", "value_int", "value_ints", "value_float", "value_floats", "value_string", "value_strings")
    value = next((node.attr(name) for name in names if node.has(name)), None)
    if isinstance(value, Dense):
        node.give(facts, [lift(size or 0) for size in value.type.shape or ()])
        _give_constant(facts, node.result, value.values)
    elif isinstance(value, list | int | float):
        node.give(facts, [len(value)] if isinstance(value, list) else [])
        elements = value if isinstance(value, list) else [value]
        if all(isinstance(element, int | float) for element in elements):
            _give_constant(facts, node.result, elements)


@onnx_rule("ConstantOfShape")
def constant_of_shape(node: Node, facts: Facts) -> None:
    node.give(facts, facts.elements(node.operand))
    value = node.attr("value", None)
    elements = value.values if isinstance(value, Dense) else None if node.has("value") else [0.0]
    if elements and (shape := small_shape(facts, node.result)) is not None:
        _give_constant(facts, node.result, elements[:1] * math.prod(shape))


@onnx_rule("Shape")
def shape(node: Node, facts: Facts) -> None:
    facts.rank(node.result, 1)
    sizes = node.operand[node.int("start", 0) : node.attr("end", None)]
    node.give(facts, [len(sizes)])
    facts.contents(node.result, sizes)


@onnx_rule("Dim")
def dim(node: Node, facts: Facts) -> None:
    """onnx-mlir's own."""
    node.give(facts, [1])
    facts.contents(node.result, [node.operand[axis_in(facts, node.int("axis", 0), node.operand.rank)]])


@onnx_rule("Size")
def size(node: Node, facts: Facts) -> None:
    # iree-import-onnx may declare one element in place of a scalar.
    if not node.result.ranked:
        node.give(facts, ())
    facts.contents(node.result, [product(node.operand)])


def _float_count(facts: Facts, start: Value, limit: Value, delta: Value) -> Expr:
    ends = [numbers(value) for value in (start, limit, delta)]
    if all(ends):
        first, last, step = (end[0] for end in ends if end)
        if not step:
            facts.fail("a range's step cannot be 0")
        # Implementations subtract and divide in different precisions.
        spans = {last - first, as_f32(last - first) if start.element == "f32" else Fraction(float(last - first))}
        if len(counts := {max(math.ceil(float(span) / float(step)), 0) for span in spans}) == 1:
            return lift(counts.pop())
    elif all(found := [ratios(value) for value in (start, limit, delta)]) and ends[2] and ends[2][0]:
        scale = max(ratio[0][1] for ratio in found if ratio)
        if scale <= 1 << 10:
            return _count(facts, *(ratio[0][0] * (scale // ratio[0][1]) for ratio in found if ratio))
    facts.stuck = True
    return facts.unknown("a range of floats has a length that depends on their values")


def _count(facts: Facts, start: Expr, limit: Expr, delta: Expr) -> Expr:
    if delta.value == 0:
        facts.fail("a range's step cannot be 0")
    if depends_on_data(delta):
        return facts.unknown("the step of a range is run-time data")
    facts.require(delta != 0, "a range's step cannot be 0")
    count = choice(delta > 0, -floordiv_nonzero(start - limit, delta), -floordiv_nonzero(limit - start, -delta))
    return count if facts.surely(count >= 0) else maximum(count, 0)


@onnx_rule("Range")
def range_(node: Node, facts: Facts) -> None:
    declared = element_type(node.operand)
    if declared is None or not declared.width:
        return node.give(facts, [_float_count(facts, *node.operands)])
    start, limit, delta = map(facts.scalar, node.operands)
    node.give(facts, [_count(facts, start, limit, delta)])
    return fill(facts, node.result, lambda index: (start + delta * index[0], ONE))


@onnx_rule("RandomNormal RandomUniform DequantizePacked")
def of_given_shape(node: Node, facts: Facts) -> None:
    node.give(facts, node.ints("shape"))


@onnx_rule("EyeLike")
def eye_like(node: Node, facts: Facts) -> None:
    facts.rank(node.operand, 2, "it takes a matrix")
    node.give(facts, node.operand)


@onnx_rule("Multinomial")
def multinomial(node: Node, facts: Facts) -> None:
    facts.rank(node.operand, 2, "it takes a batch of distributions")
    node.give(facts, [node.operand[0], node.int("sample_size", 1)])


@onnx_rule("ImageDecoder")
def image_decoder(node: Node, facts: Facts) -> None:
    height, width = (facts.unknown("it is a size of an encoded image") for _ in range(2))
    node.give(facts, [height, width, 1 if node.attr("pixel_format", "RGB") == "Grayscale" else 3])


@onnx_rule("StringNormalizer")
def string_normalizer(node: Node, facts: Facts) -> None:
    """It gives one empty string where no word is left."""
    *batch, words = node.operand
    if not node.attr("stopwords", ()) and facts.decide(words >= 1):
        return node.give(facts, node.operand)
    kept = facts.unknown("it counts the words that are kept")
    facts.given(kept <= maximum(words, 1), "no word is added")
    return node.give(facts, [*batch, choice(words >= 1, words, kept) if not node.attr("stopwords", ()) else kept])


@onnx_rule("StringSplit")
def string_split(node: Node, facts: Facts) -> None:
    node.give(facts, [*node.operand, facts.unknown("it counts the pieces of the longest string")], node.operand)


@onnx_rule("TfIdfVectorizer")
def tf_idf(node: Node, facts: Facts) -> None:
    if node.operand.rank > 2:
        facts.fail("it takes a sequence, or a batch of them")
    node.give(facts, [*node.operand[:-1], max(node.ints("ngram_indexes")) + 1])
