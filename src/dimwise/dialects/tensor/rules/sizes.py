"""Lists of integers that are given partly as attributes or types, and partly as operands."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from dimwise.algebra import Expr, lift
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value

DYNAMIC = -(1 << 63)  # in a static list, the mark of an entry that an operand gives


def _merge(facts: Facts, static: Iterable[int | None], operands: Iterator[Value]) -> list[Expr]:
    merged = []
    for entry in static:
        if entry is not None and entry != DYNAMIC:
            merged.append(lift(entry))
        elif (operand := next(operands, None)) is not None:
            merged.append(facts.scalar(operand))
        else:
            raise LookupError("it has too few size operands")
    return merged


def mixed_lists(op: Op, facts: Facts, operands: Sequence[Value], *names: str) -> list[list[Expr]]:
    """The named static lists, with their dynamic entries taken from `operands` in order."""
    remaining = iter(operands)
    return [_merge(facts, op.ints(name), remaining) for name in names]


def size_result(op: Op, facts: Facts, operands: Sequence[Value]) -> None:
    """The leading `operands` give the `?` of the result's type. Where it has no type yet, they are all its sizes."""
    declared = op.result.type
    static = [None] * len(operands) if declared is None or declared.shape is None else declared.shape
    facts.equal(op.result, _merge(facts, static, iter(operands)), "the result has the sizes that its operands give")
