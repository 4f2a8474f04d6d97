"""The math dialect."""

from __future__ import annotations

from dimwise.algebra import Expr, maximum
from dimwise.dialects.arith.rules import gives, one_type
from dimwise.rules import floats, signless
from dimwise.rules.registry import declare
from dimwise.rules.results import result_counts
from dimwise.rules.traits import same_operands_and_result_shape

_OF_ONE_TYPE = """
    acos acosh asin asinh atan atan2 atanh cbrt clampf copysign cos cosh erf erfc exp exp2 expm1 fma log log10 log1p
    log2 powf round roundeven rsqrt sin sincos sinh sqrt tan tanh trunc
"""


def _absolute(value: Expr) -> Expr:
    return maximum(value, -value)


def _trailing_zeros(bits: int, width: int) -> int:
    return (bits & -bits).bit_length() - 1 if bits else width


declare([f"math.{name}" for name in _OF_ONE_TYPE.split()], one_type)
declare(["math.fpowi"], same_operands_and_result_shape, gives(None))
declare(["math.isfinite", "math.isinf", "math.isnan", "math.isnormal"], gives("i1"))
declare(["math.floor"], one_type, floats.floor)
declare(["math.ceil"], one_type, floats.ceil)
declare(["math.absf"], one_type, floats.aligned(_absolute))
declare(["math.absi"], one_type, signless.evaluates(signless.signed(_absolute)))
declare(["math.ipowi"], one_type, signless.evaluates(signless.power))
declare(["math.ctpop"], one_type, signless.evaluates(signless.count_ones))
declare(["math.ctlz"], one_type, signless.evaluates(signless.count_leading_zeros))
declare(["math.cttz"], one_type, signless.evaluates(signless.counting_bits(_trailing_zeros)))
result_counts("math.sincos")(2)
result_counts("math.*")(1)
