"""The math dialect."""

from __future__ import annotations

from collections.abc import Callable

from dimwise.algebra import Expr, lift, maximum, product
from dimwise.dialects.arith.rules import gives, one_type
from dimwise.rules import floats, fractions, signless
from dimwise.rules.facts import Facts
from dimwise.rules.registry import ShapeRule, declare
from dimwise.rules.traits import same_operands_and_result_shape

_LARGEST_POWER = 8

_OF_ONE_TYPE = """
    acos acosh asin asinh atan atan2 atanh cbrt clampf copysign cos cosh erf erfc exp exp2 expm1 fma log log10 log1p
    log2 powf round roundeven rsqrt sin sincos sinh sqrt tan tanh trunc
"""


def _counts_bits(count: Callable[[int, int], int]) -> ShapeRule:
    def operation(facts: Facts, width: int, value: Expr) -> Expr | None:
        return None if value.value is None else lift(count(value.value % (1 << width), width))

    return signless.evaluates(operation)


def _power(facts: Facts, width: int, base: Expr, exponent: Expr) -> Expr | None:
    times = exponent.value
    return product([base] * times) if width > 1 and times is not None and 0 <= times <= _LARGEST_POWER else None


declare([f"math.{name}" for name in _OF_ONE_TYPE.split()], one_type)
declare(["math.fpowi"], same_operands_and_result_shape, gives(None))
declare(["math.isfinite", "math.isinf", "math.isnan", "math.isnormal"], gives("i1"))
declare(["math.floor"], one_type, fractions.floor, floats.floor)
declare(["math.ceil"], one_type, fractions.ceil, floats.ceil)
declare(["math.absf"], one_type, fractions.on_whole_numbers(lambda value: maximum(value, -value)))
declare(["math.absi"], one_type, signless.evaluates(signless.signed(lambda value: maximum(value, -value))))
declare(["math.ipowi"], one_type, signless.evaluates(_power))
declare(["math.ctpop"], one_type, _counts_bits(lambda bits, width: bits.bit_count()))
declare(["math.ctlz"], one_type, _counts_bits(lambda bits, width: width - bits.bit_length()))
declare(["math.cttz"], one_type, _counts_bits(lambda bits, width: (bits & -bits).bit_length() - 1 if bits else width))
