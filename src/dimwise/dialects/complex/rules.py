"""The complex dialect."""

from __future__ import annotations

from dimwise.dialects.arith.rules import gives, one_type
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.registry import declare, rule
from dimwise.rules.traits import elementwise

_OF_ONE_TYPE = "add atan2 conj cos div exp expm1 log log1p mul neg pow rsqrt sign sin sqrt sub tan tanh"

declare([f"complex.{name}" for name in _OF_ONE_TYPE.split()], one_type)
declare(["complex.powi"], gives(None))
declare(["complex.eq", "complex.neq"], gives("i1"))
declare(["complex.bitcast", "complex.constant"], elementwise)


@rule("complex.abs", "complex.angle", "complex.im", "complex.re")
def to_real(op: Op, facts: Facts) -> None:
    gives((op.operand.element or "").removeprefix("complex<").removesuffix(">"))(op, facts)


@rule("complex.create")
def create(op: Op, facts: Facts) -> None:
    gives(op.operand.element and f"complex<{op.operand.element}>")(op, facts)
