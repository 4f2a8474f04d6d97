"""Lists of integers that are given partly as attributes or types, and partly as operands."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import Expr
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import mixed


def mixed_lists(op: Op, facts: Facts, operands: Sequence[Value], *names: str) -> list[list[Expr]]:
    """The named static lists, with their dynamic entries taken from `operands` in order."""
    remaining = iter(operands)
    return [mixed(facts, op.ints(name), remaining) for name in names]


def size_result(op: Op, facts: Facts, operands: Sequence[Value]) -> None:
    """The leading `operands` give the `?` of the result's type. Where it has no type yet, they are all its sizes."""
    declared = op.result.type
    static = [None] * len(operands) if declared is None or declared.shape is None else declared.shape
    facts.equal(op.result, mixed(facts, static, operands), "the result has the sizes that its operands give")
