"""The cf dialect: an assertion that holds goes, and a settled branch becomes a jump."""

from __future__ import annotations

from itertools import accumulate

from dimwise.dialects.cf.rules import switch_cases
from dimwise.ir.graph import Operation, make_op_key
from dimwise.transforms.jumps import settled_jumps
from dimwise.transforms.rewriter import is_assertion, refiner

refiner("cf.assert")(is_assertion)


def _jump(op: Operation, counts: list[int], taken: int) -> Operation:
    """`counts` says how many operands each successor gets. They follow the flag."""
    start, end = list(accumulate(counts, initial=1))[taken : taken + 2]
    op_key = make_op_key("cf.br", op.key.operand_types[start:end])
    return Operation(op_key, op.operands[start:end], (), op.location, (), [op.successors[taken]])


@settled_jumps("cf.cond_br")
def _conditional_jump(op: Operation, flag: int) -> Operation:
    return _jump(op, op.key.get("operandSegmentSizes")[1:], 1 - flag)


@settled_jumps("cf.switch")
def _switch(op: Operation, flag: int) -> Operation:
    cases = switch_cases(op.key)
    counts = [op.key.get("operandSegmentSizes")[1], *op.key.get("case_operand_segments")]
    return _jump(op, counts, cases.index(flag) + 1 if flag in cases else 0)
