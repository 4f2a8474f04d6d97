"""Random numbers."""

from __future__ import annotations

from dimwise.rules.dialects.stablehlo.common import hlo_rule, shape_from_operand
from dimwise.rules.dialects.stablehlo.types import same_element
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op


@hlo_rule("rng", pure=False)
def rng(op: Op, facts: Facts) -> None:
    a, b, shape = op.operands
    same_element(facts, a, b, op.result)  # (C1)
    for parameter in (a, b):
        facts.rank(parameter, 0, "a parameter of the distribution must be a scalar")
    shape_from_operand(facts, op.result, shape, "the shape operand")  # (C3)


@hlo_rule("rng_bit_generator")
def rng_bit_generator(op: Op, facts: Facts) -> None:
    """The length of the state is left alone: XLA takes lengths that (C2) does not list."""
    same_element(facts, op.operand, op.result)
    facts.equal(op.operand, op.result, "the new state has the old one's shape")  # (C1)
