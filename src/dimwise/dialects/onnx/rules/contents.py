"""What the elementwise ops compute, for the small tensors in which models work out their shapes."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress
from fractions import Fraction

from dimwise.algebra import ONE, Cond, Expr, choice, indicator, lift, maximum, minimum
from dimwise.dialects.onnx.node import Node, NodeRule, numbers
from dimwise.rules import floats, signless
from dimwise.rules.facts import Facts
from dimwise.rules.integers import COMPARISONS, computes, element_type, truth
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import ShapeRule, combine
from dimwise.rules.signless import evaluates
from dimwise.rules.tables import FLOATS, Cell, Index, Table, fill, table

_LARGEST_POWER = 64


def as_f32(number: Fraction | float) -> Fraction:
    return Fraction(struct.unpack("f", struct.pack("f", number))[0])


def give_numbers(facts: Facts, result: Value, elements: Iterable[Fraction]) -> None:
    """The elements of a result of any type, which must hold them as they are."""
    exact, declared = list(elements), element_type(result)
    if declared is not None and declared.width:
        if all(
            number.denominator == 1 and abs(number) < 1 << declared.width - (declared.width > 1) for number in exact
        ):
            facts.contents(result, map(int, exact))
    elif result.element in FLOATS and all(max(abs(n.numerator), n.denominator) < 1 << 64 for n in exact):
        result.fractions = tuple(lift(n.numerator) for n in exact), tuple(lift(n.denominator) for n in exact)


def _on_constants(function: Callable[..., Fraction | int | None]) -> ShapeRule:
    """For floats that no formula follows. `function` gives None where implementations may round differently."""

    def contents(op: Op, facts: Facts) -> None:
        columns = [column for column in map(numbers, op.operands) if column]
        if len(columns) < len(op.operands) or op.result.element in ("f16", "bf16"):
            return
        count = max(map(len, columns))
        with suppress(ArithmeticError, ValueError):
            found = [function(*(column[i % len(column)] for column in columns)) for i in range(count)]
            exact = [Fraction(number) for number in found if number is not None]
            if len(exact) == count and all(len(column) in (1, count) for column in columns):
                give_numbers(facts, op.result, map(as_f32 if op.result.element == "f32" else Fraction, exact))

    return contents


def _power(base: Fraction, exponent: Fraction) -> Fraction | None:
    """`pow` is exact only where the true result is a small whole number."""
    if abs(exponent) > _LARGEST_POWER or exponent.denominator > 2:
        return None
    result = Fraction(math.pow(base, exponent))
    is_exact = result**exponent.denominator == base**exponent.numerator
    return result if is_exact and result.denominator == 1 and abs(result) < 1 << 24 else None


def _integer_power(facts: Facts, width: int, base: Expr, exponent: Expr) -> Expr | None:
    """onnxruntime computes it in f64, which rounds a large one."""
    if base.value is not None and (exponent.value or 0) * (abs(base.value) - 1).bit_length() > 53:
        return None
    return signless.power(facts, width, base, exponent)


def _arithmetic(function: Callable[..., Expr]) -> ShapeRule:
    return combine(evaluates(signless.plain(function)), floats.aligned(function))


def _comparison(name: str) -> ShapeRule:
    return combine(_on_constants(getattr(operator, name)), computes(lambda facts, a, b: COMPARISONS[name](a, b)))


def _quotient(facts: Facts, width: int, a: Expr, b: Expr) -> Expr | Cond | None:
    """PyTorch's `-(-n // 3)` divides a number that is negative or 0, which needs no case for each."""
    if a.value is None and facts.surely((a <= 0) & (b >= 1)):
        return -(-a // b)
    return signless.divide_signed(facts, width, a, b)


def _modulo(node: Node, facts: Facts) -> None:
    def floored(facts: Facts, width: int, a: Expr, b: Expr) -> Expr | None:
        quotient = signless.divide_down(facts, width, a, b)
        return a - quotient * b if isinstance(quotient, Expr) else None

    evaluates(signless.remainder_signed if node.int("fmod", 0) else floored)(node, facts)


def _shift(node: Node, facts: Facts) -> None:
    left = node.attr("direction") == "LEFT"
    evaluates(signless.shift_left if left else signless.shift_right_signed)(node, facts)


def cast(node: Node, facts: Facts) -> None:
    op = Op(node.key, node.operands[:1], node.results)
    computes(lambda facts, value: truth(value) if op.result.element == "i1" else value)(op, facts)
    floats.convert(op, facts)
    if op.result.element == "i1" and op.operand.fractions:
        facts.contents(op.result, [indicator(above != 0) for above in op.operand.fractions[0]])


def clip(node: Node, facts: Facts) -> None:
    limits = [limit for limit, position in ((maximum, 1), (minimum, 2)) if node.input(position)]

    def clipped(value: Expr, *ends: Expr) -> Expr:
        for limit, end in zip(limits, ends, strict=True):
            value = limit(value, end)
        return value

    if not node.has("min") and not node.has("max"):
        _arithmetic(clipped)(Op(node.key, node.inputs(0, 1, 2), node.results), facts)


def _broadcast_cell(cells: Table | None, index: Index) -> Cell | None:
    if cells is None:
        return None
    at = [0 if size == 1 else i for i, size in zip(index[len(index) - len(cells.shape) :], cells.shape, strict=True)]
    return cells[at] if cells.holds(at) else None


def _where(node: Node, facts: Facts) -> None:
    tables = [table(facts, operand) for operand in node.operands]

    def cell_at(index: Index) -> Cell | None:
        test, then, otherwise = (_broadcast_cell(cells, index) for cells in tables)
        if test is None or test[0].value is not None:
            return test and (then if test[0].value else otherwise)
        if then is None or otherwise is None or node.operands[1].fractions:
            return None
        return choice(truth(test[0]), then[0], otherwise[0]), ONE

    fill(facts, node.result, cell_at)


# By op type. Each is run only if something is known of the first input's elements.
CONTENTS: dict[str, NodeRule] = {
    "Abs": _arithmetic(lambda a: maximum(a, -a)),
    "Add": _arithmetic(operator.add),
    "And": evaluates(signless.bits_and),
    "BitShift": _shift,
    "BitwiseAnd": evaluates(signless.bits_and),
    "BitwiseNot": computes(lambda facts, a: -1 - a),
    "BitwiseOr": evaluates(signless.bits_or),
    "BitwiseXor": evaluates(signless.bits_xor),
    "Cast": cast,
    "CastLike": cast,
    "Ceil": floats.ceil,
    "Clip": clip,
    "Div": combine(evaluates(_quotient), floats.divide),
    "Equal": _comparison("eq"),
    "Floor": floats.floor,
    "Greater": _comparison("gt"),
    "GreaterOrEqual": _comparison("ge"),
    "Less": _comparison("lt"),
    "LessOrEqual": _comparison("le"),
    "Max": _arithmetic(maximum),
    "Min": _arithmetic(minimum),
    "Mod": _modulo,
    "Mul": combine(evaluates(signless.multiply), floats.multiply),
    "Neg": _arithmetic(operator.neg),
    "Not": computes(lambda facts, a: ~truth(a)),
    "Or": evaluates(signless.bits_or),
    "Pow": combine(_on_constants(_power), evaluates(_integer_power)),
    "Reciprocal": _on_constants(lambda a: Fraction(float(1 / a))),
    "Relu": _arithmetic(lambda a: maximum(a, 0)),
    "Round": _on_constants(round),
    "Sign": computes(lambda facts, a: indicator(a > 0) - indicator(a < 0)),
    "Sqrt": _on_constants(lambda a: Fraction(math.sqrt(a))),
    "Sub": _arithmetic(operator.sub),
    "Where": _where,
    "Xor": evaluates(signless.bits_xor),
}
