"""Each conversion gives the same value."""

from __future__ import annotations

from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.registry import declare, rule

TENSORS = "torch_c.from_builtin_tensor", "torch_c.to_builtin_tensor"

declare(["torch_c.generator_to_i64", "torch_c.i64_to_generator", "torch_c.get_next_seed"], pure=False)


@rule(*TENSORS, *(f"torch_c.{way}_{scalar}" for way in ("from", "to") for scalar in ("i1", "i64", "f64")))
def convert(op: Op, facts: Facts) -> None:
    facts.copy(op.result, op.operand, "a conversion keeps the shape")
    if op.operand.type and op.result.type and op.operand.type.unsigned != op.result.type.unsigned:
        op.result.contents = None
