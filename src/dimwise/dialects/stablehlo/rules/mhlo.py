"""The ops that mhlo has and StableHLO does not."""

from __future__ import annotations

from dimwise.algebra import maximum
from dimwise.dialects.stablehlo.rules.control import token
from dimwise.dialects.stablehlo.rules.elementwise import one_shape, one_type
from dimwise.dialects.stablehlo.rules.linear import ragged_dot
from dimwise.dialects.stablehlo.rules.reductions import top_k
from dimwise.dialects.stablehlo.rules.scan import scan
from dimwise.dialects.stablehlo.rules.targets import MHLO_ELEMENTWISE
from dimwise.dialects.stablehlo.rules.traits import result_for_each_operand
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.ranges import runs_once
from dimwise.rules.registry import declare, flow_rule, rule

declare([f"mhlo.{name}" for name in MHLO_ELEMENTWISE], one_type)
declare(["mhlo.stochastic_convert"], one_shape)
declare(["mhlo.ragged_dot"], ragged_dot)
declare(["mhlo.topk"], lambda op, facts: top_k(op, facts, op.int("k")))
flow_rule("mhlo.scan")(scan)
flow_rule("mhlo.fusion")(runs_once)

# Layouts may pad, so a bitcast need not even keep the number of elements.
declare(["mhlo.bitcast"])
# A bundle is opaque: only the declared types say what comes out of it.
declare(["mhlo.async_start", "mhlo.async_update", "mhlo.async_done", "mhlo.trace"], pure=False)


@rule("mhlo.copy", "mhlo.domain", "mhlo.add_dependency")
def copy(op: Op, facts: Facts) -> None:
    facts.copy(op.result, op.operand, "the result has the operand's shape")
    for dependency in op.operands[1:]:
        token(op, facts, dependency)


@rule("mhlo.minimum_broadcast_shapes")
def minimum_broadcast_shapes(op: Op, facts: Facts) -> None:
    result_for_each_operand(op, facts)
    for value in op.operands + op.results:
        facts.element(value, "index")
        facts.rank(value, 1, "a shape must be a vector")
    longest = maximum(0, *(operand[0] for operand in op.operands))
    for result in op.results:
        facts.require(result[0] <= longest, "no shape grows longer than the longest")


@rule("mhlo.xla.rng_get_and_update_state", pure=False)
def rng_state(op: Op, facts: Facts) -> None:
    facts.element(op.result, "ui64")
    facts.equal(op.result, [2], "the state has two elements")
