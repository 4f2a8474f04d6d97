"""The arith dialect: elementwise ops, which also compute sizes."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable

from dimwise.algebra import ONE, choice, indicator, lift, maximum, minimum
from dimwise.ir.attributes import Dense
from dimwise.rules import floats, signless
from dimwise.rules.facts import Facts
from dimwise.rules.integers import COMPARISONS, as_signed, as_unsigned, constant_contents, element_type, truth
from dimwise.rules.op import Op
from dimwise.rules.registry import ShapeRule, combine, declare, rule
from dimwise.rules.results import result_counts
from dimwise.rules.traits import (
    elementwise,
    same_operands_and_result_element_type,
    same_operands_and_result_shape,
    same_shape,
)

# By the number that the `predicate` attribute holds. With no NaN about, ordered and unordered tests agree.
_INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_PREDICATES = dict(enumerate(("eq", "gt", "ge", "lt", "le", "ne"), 1))
_FLOAT_PREDICATES |= {number + 7: name for number, name in _FLOAT_PREDICATES.items()}

# Each lets a compiler compute `a / b` as `a * (1 / b)`, or otherwise round in another place.
_LOOSE_FLAGS = re.compile(r"<.*\b(fast|reassoc|arcp|contract|afn)\b")

one_type = combine(same_operands_and_result_element_type, elementwise)
cast_shape = same_operands_and_result_shape  # as in MLIR; some casts take memrefs


def gives(*elements: str | None) -> ShapeRule:
    """Elementwise, with these element types for results that have none yet. None stands for the first operand's."""

    def shapes(op: Op, facts: Facts) -> None:
        for result, element in zip(op.results, elements, strict=True):
            result.element = result.element or element or op.operand.element
        elementwise(op, facts)

    return shapes


@rule("arith.constant")
def constant(op: Op, facts: Facts) -> None:
    value = op.attr("value")
    if op.result.type is None and isinstance(value, Dense):
        facts.equal(op.result, [size or 0 for size in value.type.shape or ()])
        facts.element(op.result, value.type.element)
    elif op.result.type is None:
        facts.single(op.result, "i1" if isinstance(value, bool) else op.key.texts["value"].rpartition(": ")[2])
    constant_contents(facts, op.result, value)
    floats.constant(op.result, value)


# Each by its name here and in the index dialect.
INTEGER_OPS = {
    ("addi", "add"): signless.add,
    ("subi", "sub"): signless.subtract,
    ("muli", "mul"): signless.multiply,
    ("divsi", "divs"): signless.divide_signed,
    ("divui", "divu"): signless.divide_unsigned,
    ("floordivsi", "floordivs"): signless.divide_down,
    ("ceildivsi", "ceildivs"): signless.divide_up,
    ("ceildivui", "ceildivu"): signless.divide_up_unsigned,
    ("remsi", "rems"): signless.remainder_signed,
    ("remui", "remu"): signless.remainder_unsigned,
    ("maxsi", "maxs"): signless.greater_signed,
    ("maxui", "maxu"): signless.greater_unsigned,
    ("minsi", "mins"): signless.lesser_signed,
    ("minui", "minu"): signless.lesser_unsigned,
    ("andi", "and"): signless.bits_and,
    ("ori", "or"): signless.bits_or,
    ("xori", "xor"): signless.bits_xor,
    ("shli", "shl"): signless.shift_left,
    ("shrsi", "shrs"): signless.shift_right_signed,
    ("shrui", "shru"): signless.shift_right_unsigned,
}
for (_name, _), _operation in INTEGER_OPS.items():
    declare([f"arith.{_name}"], one_type, signless.evaluates(_operation))

declare(["arith.extsi", "arith.trunci", "arith.index_cast"], cast_shape, signless.cast(keeps_sign=True))
declare(["arith.extui", "arith.index_castui"], cast_shape, signless.cast(keeps_sign=False))
declare(["arith.bitcast"], cast_shape, signless.cast(keeps_sign=True))


def _extended(function: Callable[[int, int], int], with_sign: bool) -> ShapeRule:
    """The two results are the low bits of the exact answer, and those that follow them."""

    def contents(op: Op, facts: Facts) -> None:
        declared = element_type(op.operand)
        columns = [operand.known.constant if operand.known else None for operand in op.operands]
        if declared is None or columns[0] is None or columns[1] is None:
            return
        width = declared.width

        def read(number: int) -> int:
            return (as_signed(lift(number), width) if with_sign else as_unsigned(facts, lift(number), width)).offset

        answers = [function(read(a), read(b)) for a, b in zip(columns[0], columns[1], strict=False)]
        for result, shift in zip(op.results, (0, width), strict=True):
            bits = 1 if result.element == "i1" else width
            facts.contents(result, [signless.from_unsigned(lift((n >> shift) % (1 << bits)), bits) for n in answers])

    return contents


declare(["arith.addui_extended"], gives(None, "i1"), _extended(operator.add, with_sign=False))
declare(["arith.subui_extended"], gives(None, "i1"), _extended(operator.sub, with_sign=False))
declare(["arith.mului_extended"], one_type, _extended(operator.mul, with_sign=False))
declare(["arith.mulsi_extended"], one_type, _extended(operator.mul, with_sign=True))
result_counts("arith.addui_extended", "arith.subui_extended", "arith.mului_extended", "arith.mulsi_extended")(2)
result_counts("arith.*")(1)


@rule("arith.cmpi")
def compare_integers(op: Op, facts: Facts) -> None:
    gives("i1")(op, facts)
    signless.evaluates(signless.compare(_INTEGER_PREDICATES[op.int("predicate")]))(op, facts)


@rule("arith.cmpf")
def compare_floats(op: Op, facts: Facts) -> None:
    gives("i1")(op, facts)
    left, right = (operand.fractions for operand in op.operands)
    if left and right and all(denominator is ONE for denominator in (*left[1], *right[1])):  # noqa: SIM102
        if predicate := _FLOAT_PREDICATES.get(op.int("predicate")):
            facts.contents(op.result, map(indicator, map(COMPARISONS[predicate], left[0], right[0])))


@rule("arith.select")
def select(op: Op, facts: Facts) -> None:
    condition, then, otherwise = op.operands
    for value in (otherwise, op.result):
        facts.element(value, then)
    if condition.shaped:
        same_shape([*op.operands, op.result], facts)
        tests = [truth(element) for element in condition.contents or ()]
    else:
        # One boolean picks a whole value, so the two may differ in size.
        test = truth(facts.scalar(condition))
        if facts.surely(test) or facts.surely(~test) or then.known is otherwise.known:
            facts.copy(op.result, otherwise if facts.surely(~test) else then)
            return
        if then.rank != otherwise.rank:
            facts.stuck = True
            return
        facts.equal(op.result, [choice(test, a, b) for a, b in zip(then, otherwise, strict=True)])
        tests = [test] * len(then.contents or ())
    firsts, seconds = then.contents, otherwise.contents
    if firsts is not None and seconds is not None and len(tests) == len(firsts) == len(seconds):
        facts.contents(op.result, map(choice, tests, firsts, seconds))


@rule("arith.sitofp")
def from_signed(op: Op, facts: Facts) -> None:
    cast_shape(op, facts)
    if op.operand.element != "i1":
        floats.convert(op, facts)


@rule("arith.uitofp")
def from_unsigned(op: Op, facts: Facts) -> None:
    cast_shape(op, facts)
    if all(facts.surely(element >= 0) for element in op.operand.contents or ()):
        floats.convert(op, facts)


declare(["arith.fptosi", "arith.fptoui"], cast_shape, floats.convert)


def _float_op(names: str, contents: ShapeRule, types: ShapeRule = one_type) -> None:
    def shapes(op: Op, facts: Facts) -> None:
        types(op, facts)
        if not op.has("roundingmode") and not _LOOSE_FLAGS.search(op.key.texts.get("fastmath", "")):
            contents(op, facts)

    declare([f"arith.{name}" for name in names.split()], shapes)


_float_op("extf truncf", floats.convert, cast_shape)
_float_op("addf", floats.aligned(operator.add))
_float_op("subf", floats.aligned(operator.sub))
_float_op("negf", floats.aligned(operator.neg))
_float_op("maximumf maxnumf maximumnumf", floats.aligned(maximum))
_float_op("minimumf minnumf minimumnumf", floats.aligned(minimum))
_float_op("mulf", floats.multiply)
_float_op("divf", floats.divide)
declare(["arith.remf", "arith.flush_denormals"], one_type)
declare(["arith.convertf"], cast_shape)
declare(["arith.scaling_extf", "arith.scaling_truncf"], elementwise)
