"""The cf dialect: assertions, and branches between blocks."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

from dimwise.algebra import FALSE, TRUE, Cond, Expr, all_of
from dimwise.ir.graph import OpKey
from dimwise.rules.facts import Facts
from dimwise.rules.integers import held_as, truth
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import edge_rule, rule
from dimwise.rules.results import result_counts

Edges = Sequence[tuple[Cond, Sequence[Value]]]

result_counts("cf.assert")(0)
edge_rule("cf.br")(lambda op, facts: [(TRUE, op.operands)])


@rule("cf.assert", pure=False)
def assertion(op: Op, facts: Facts) -> None:
    facts.check(truth(facts.scalar(op.operand)), op.attr("msg", "") or "the assertion must hold")


@edge_rule("cf.cond_br")
def conditional_jump(op: Op, facts: Facts) -> Edges:
    _, then, otherwise = op.segments()
    test = truth(facts.scalar(op.operand))
    return [(test, then), (~test, otherwise)]


def switch_guards(flag: Expr, cases: Sequence[int]) -> list[Cond]:
    """When the default is taken, and then when each case is. Of equal cases the first wins."""
    first = {case: i for i, case in reversed(list(enumerate(cases)))}
    guards = [flag == case if first[case] == i else FALSE for i, case in enumerate(cases)]
    return [all_of(flag != case for case in first), *guards]


def switch_cases(op_key: OpKey) -> list[int]:
    """The case values, held as the flag is."""
    values = op_key.get("case_values").elements() if "case_values" in op_key.texts else ()
    return [held_as(int(case), op_key.operand_types[0]) for case in values]


@edge_rule("cf.switch")
def switch(op: Op, facts: Facts) -> Edges:
    _, default, passed = op.segments()
    groups = [passed[a:b] for a, b in pairwise(accumulate(op.ints("case_operand_segments"), initial=0))]
    return list(zip(switch_guards(facts.scalar(op.operand), switch_cases(op.key)), [default, *groups], strict=True))
