"""Branches, loops and variables. MLIR lets sizes differ between branches and iterations, so the rules do too."""

from __future__ import annotations

from dimwise.dialects.tosa.rules.common import conformant
from dimwise.ir.attributes import SymbolRef
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.integers import truth
from dimwise.rules.op import Op
from dimwise.rules.ranges import take_results
from dimwise.rules.registry import declare, flow_rule, rule, target_attributes, terminators
from dimwise.rules.results import any_number, as_operands, as_yielded, result_counts

terminators("tosa.yield")
declare(["tosa.variable"], pure=False)
target_attributes["tosa.custom"] = "operator_name"
result_counts("tosa.variable", "tosa.variable_write")(0)
result_counts("tosa.cond_if")(as_yielded)
result_counts("tosa.while_loop")(as_operands)
result_counts("tosa.custom")(any_number)


@rule("tosa.custom", pure=False)
def custom(op: Op, facts: Facts) -> None:
    """The specification says nothing of its shapes. A user may give a rule for `@operator_name`."""
    facts.no_rule(f"@{op.attr('operator_name')}")


@flow_rule("tosa.cond_if")
def cond_if(op: Op, facts: Facts, flow: Flow) -> None:
    condition, *passed = op.operands
    conformant(facts, passed)
    for size in condition.dims or ():
        facts.equal(size, 1, "the condition must have one element")
    test = truth(facts.scalar(condition))
    take_results(op, facts, flow.branch([(test, op.regions[0]), (~test, op.regions[1])], passed))


@flow_rule("tosa.while_loop", pure=False)
def while_loop(op: Op, facts: Facts, flow: Flow) -> None:
    conformant(facts, op.operands)
    take_results(op, facts, flow.while_loop(op.regions[0], op.regions[1], op.operands, forwards=False))


@flow_rule("tosa.variable_read", "tosa.variable_write", pure=False)
def access(op: Op, facts: Facts, flow: Flow) -> None:
    (value,) = op.operands + op.results
    if (variable := flow.definition(SymbolRef((op.attr("name"),)))) is not None:
        shape = variable.get("var_shape").values
        facts.rank(value, len(shape), "a value must have its variable's rank")
        for size, declared in zip(value, shape, strict=True):
            if declared >= 0:
                facts.equal(size, declared, "a value must have its variable's shape")
    conformant(facts, [value])
