"""The func dialect."""

from __future__ import annotations

from dimwise.dialects.func import jax_floordiv
from dimwise.ir.functions import ordered_bodies
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.op import Op
from dimwise.rules.ranges import calls_callee, take_results
from dimwise.rules.registry import declare, flow_rule, symbol_attributes, terminators
from dimwise.rules.results import any_number, result_counts

symbol_attributes.add("jax.global_constant")

ordered_bodies("func.func")(True)
terminators("func.return")
declare(["func.constant"])
result_counts("func.call")(any_number)


@flow_rule("func.call")
def call(op: Op, facts: Facts, flow: Flow) -> None:
    calls_callee(op, facts, flow)
    is_scalar = len(op.results) == 1 and op.result.type is not None and op.result.type.text in jax_floordiv.TYPES
    if is_scalar and (callee := flow.function(op.attr("callee"))):
        jax_floordiv.division_contents(op, facts, callee, flow.function)


@flow_rule("func.call_indirect", pure=False)
def call_indirect(op: Op, facts: Facts, flow: Flow) -> None:
    _, maker = flow.trace(flow.operand_names()[0])
    if maker is None or maker.name != "func.constant":
        facts.no_rule(op.name)
        return
    take_results(op, facts, flow.call_indirectly(maker.key.get("value"), op.operands[1:]))
