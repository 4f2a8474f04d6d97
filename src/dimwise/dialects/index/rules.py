"""The index dialect. An `index` is taken to have 64 bits."""

from __future__ import annotations

from dimwise.dialects.arith.rules import INTEGER_OPS, gives, one_type
from dimwise.rules import signless
from dimwise.rules.facts import Facts
from dimwise.rules.integers import constant_contents
from dimwise.rules.op import Op
from dimwise.rules.registry import declare, rule
from dimwise.rules.traits import elementwise

for (_, _name), _operation in INTEGER_OPS.items():
    declare([f"index.{_name}"], one_type, signless.evaluates(_operation))

# The width depends on the target, so the value is left open.
declare(["index.sizeof"], gives("index"))


@rule("index.casts", "index.castu")
def cast(op: Op, facts: Facts) -> None:
    elementwise(op, facts)
    # The other side may be `uiN`, whose elements are not held as signless ones are.
    if not (op.operand.element or "").startswith("ui") or (op.name == "index.castu" and op.operand.element != "ui64"):
        signless.cast(keeps_sign=op.name == "index.casts")(op, facts)


@rule("index.constant", "index.bool.constant")
def constant(op: Op, facts: Facts) -> None:
    gives("index" if op.name == "index.constant" else "i1")(op, facts)
    constant_contents(facts, op.result, op.attr("value"))


@rule("index.cmp")
def compare(op: Op, facts: Facts) -> None:
    gives("i1")(op, facts)
    signless.evaluates(signless.compare(op.attr("pred")))(op, facts)
