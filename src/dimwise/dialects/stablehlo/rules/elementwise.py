"""Ops that work element by element."""

from __future__ import annotations

from dimwise.dialects.stablehlo.rules.arithmetic import CONTENTS
from dimwise.dialects.stablehlo.rules.common import hlo_rule
from dimwise.dialects.stablehlo.rules.traits import one_element_type
from dimwise.dialects.stablehlo.rules.types import bit_width, quantized, real_part, same_element
from dimwise.rules.facts import Facts
from dimwise.rules.integers import computes
from dimwise.rules.op import Op, Value
from dimwise.rules.traits import same_shape


def one_shape(op: Op, facts: Facts) -> None:
    same_shape(op.operands + op.results, facts, "the operands of an elementwise op must have one shape")
    if contents := CONTENTS.get(op.name.partition(".")[2]):
        contents(op, facts)


ONE_TYPE = """
    add and atan2 cbrt ceil cosine count_leading_zeros divide exp2 exponential exponential_minus_one floor fma log log2
    log_plus_one logistic maximum minimum multiply negate not or popcnt power remainder round_nearest_afz
    round_nearest_even rsqrt shift_left shift_right_arithmetic shift_right_logical sign sine sqrt subtract tan tanh xor
"""


one_type = hlo_rule(ONE_TYPE, one_element_type)(one_shape)
hlo_rule("convert uniform_quantize")(one_shape)


@hlo_rule("reduce_precision")
def reduce_precision(op: Op, facts: Facts) -> None:
    if op.int("exponent_bits") < 1 or op.int("mantissa_bits") < 0:  # (C2), (C3)
        facts.fail("exponent_bits must be positive, and mantissa_bits cannot be negative")
    one_type(op, facts)


@hlo_rule("abs real imag")
def to_real(op: Op, facts: Facts) -> None:
    if not quantized(op.operand):
        facts.element(op.result, real_part(op.operand.element))
    one_shape(op, facts)


def complex_element(op: Op, facts: Facts) -> None:
    same_element(facts, *op.operands)
    facts.element(op.result, op.operand.element and f"complex<{op.operand.element}>")


hlo_rule("complex", complex_element)(one_shape)


@hlo_rule("compare is_finite")
def to_boolean(op: Op, facts: Facts) -> None:
    same_element(facts, *op.operands)
    facts.element(op.result, "i1")
    one_shape(op, facts)


@hlo_rule("uniform_dequantize")
def uniform_dequantize(op: Op, facts: Facts) -> None:
    if quantized(op.operand):
        # In `!quant.uniform<i8<-127:127>:f32:0, {...}>`, the expressed type follows the storage type and its range.
        head = (op.operand.element or "").partition(",")[0].rpartition(">")[2]
        facts.element(op.result, head.split(":")[1] if ":" in head else None)
    one_shape(op, facts)


def _scalar_or_like(facts: Facts, value: Value, others: list[Value], name: str) -> None:
    if not value.ranked:
        facts.stuck = True
    elif value.rank:
        same_shape([value, *others], facts, f"{name} must be a scalar or have the other operands' shape")


@hlo_rule("select")
def select(op: Op, facts: Facts) -> None:
    test, then, otherwise = op.operands
    facts.element(test, "i1", "the predicate must be boolean")
    same_element(facts, then, otherwise, op.result)
    same_shape([then, otherwise, op.result], facts, "the values to choose from must have one shape")  # (C2)
    _scalar_or_like(facts, test, [then, otherwise, op.result], "the predicate")  # (C1)
    CONTENTS["select"](op, facts)


@hlo_rule("clamp", one_element_type)
def clamp(op: Op, facts: Facts) -> None:
    low, operand, high = op.operands
    facts.equal(operand, op.result, "the result has the operand's shape")  # (C4)
    for limit in (low, high):
        _scalar_or_like(facts, limit, [operand, op.result], "a limit")  # (C1), (C2)
    CONTENTS["clamp"](op, facts)


@hlo_rule("bitcast_convert")
def bitcast_convert(op: Op, facts: Facts) -> None:
    """(C1): a last dimension comes or goes, to make up for a change of width."""
    before, after = bit_width(op.operand.element), bit_width(op.result.element)
    if not before or not after:
        return
    (narrow, thin), (wide, thick) = sorted([(before, op.operand), (after, op.result)], key=lambda pair: pair[0])
    if narrow == wide:
        facts.equal(op.operand, op.result, "elements of one width need one shape")
        return computes(lambda _, element: element)(op, facts)
    if wide % narrow:
        facts.fail(f"elements of {narrow} bits cannot make up one of {wide}")
    if not thick.ranked:
        facts.rank(thick, thin.rank - 1, "the narrower elements need a last dimension to lie along")
    facts.equal(thin, [*thick, wide // narrow], "the narrower elements must fill the wider along the last dimension")
