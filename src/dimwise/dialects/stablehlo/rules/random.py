"""Random numbers."""

from __future__ import annotations

from dimwise.dialects.stablehlo.rules.common import hlo_rule, shape_from_operand
from dimwise.dialects.stablehlo.rules.types import same_element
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
    same_element(facts, op.operand, op.result)
    facts.equal(op.operand, op.result, "the new state has the old one's shape")  # (C1)
    state = op.operand
    # (C2), but IREE also runs THREE_FRY on 3 elements. States of other types are beyond the specification.
    is_specified = op.attr("rng_algorithm", "DEFAULT") != "DEFAULT" and state.element == "ui64"
    if is_specified and state.ranked and state.rank == 1:
        facts.require((state[0] >= 2) & (state[0] <= 3), "the state must have 2 or 3 elements")
