"""The cf dialect: an assertion that holds goes, and a settled branch becomes a jump."""

from __future__ import annotations

from itertools import accumulate

from dimwise.ir.graph import Operation, make_form
from dimwise.rewrite.draft import Draft, refiner
from dimwise.rewrite.jumps import settled_jumps
from dimwise.rules.dialects.cf import switch_cases


@refiner("cf.assert")
def assertion(draft: Draft) -> None:
    if draft.operands[0].constant == [1]:
        draft.replace([])


def _jump(op: Operation, counts: list[int], taken: int) -> Operation:
    """`counts` says how many operands each successor gets. They follow the flag."""
    start, end = list(accumulate(counts, initial=1))[taken : taken + 2]
    form = make_form("cf.br", op.form.operand_types[start:end])
    return Operation(form, op.operands[start:end], (), op.location, (), [op.successors[taken]])


def _conditional_jump(op: Operation, flag: int) -> Operation:
    return _jump(op, op.form.get("operandSegmentSizes")[1:], 1 - flag)


def _switch(op: Operation, flag: int) -> Operation:
    cases = switch_cases(op.form)
    counts = [op.form.get("operandSegmentSizes")[1], *op.form.get("case_operand_segments")]
    return _jump(op, counts, cases.index(flag) + 1 if flag in cases else 0)


settled_jumps.update({"cf.cond_br": _conditional_jump, "cf.switch": _switch})
