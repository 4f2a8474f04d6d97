"""`util.assume.int`, which gives integers a range and a multiple."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd
from typing import NamedTuple

from dimwise.algebra import Cond, Expr, all_of, any_of
from dimwise.ir.attributes import Struct
from dimwise.ir.types import parse_type
from dimwise.rules.facts import Facts
from dimwise.rules.integers import as_unsigned
from dimwise.rules.op import Op

# IREE gives every size the limit 2^53 - 1, and derives others from that. No memory is so large, so they say nothing.
NO_LIMIT = 1 << 47
_MOST_CASES = 8  # beyond this, only what all cases share is stated


class Assumption(NamedTuple):
    """Of an integer's bits, read without a sign."""

    low: int = 0
    high: int | None = None
    multiple: int = 1

    @staticmethod
    def read(attribute: Struct) -> Assumption:
        return Assumption(
            attribute.fields.get("umin", 0), attribute.fields.get("umax"), attribute.fields.get("udiv") or 1
        )

    @property
    def text(self) -> str:
        fields = {"umin": self.low, "umax": self.high, "udiv": self.multiple if self.multiple > 1 else None}
        return f"#util.int.assumption<{', '.join(f'{name} = {n}' for name, n in fields.items() if n is not None)}>"

    def conditions(self, facts: Facts, value: Expr, width: int) -> list[Cond]:
        found = []
        if self.high is not None and self.high < 1 << (width - 1):
            found.append(value >= 0)
        else:
            value = as_unsigned(facts, value, width)
        found += [value >= self.low, value % self.multiple == 0]
        return found if self.high is None or self.high >= NO_LIMIT else [*found, value <= self.high]


def _shared(cases: Sequence[Assumption]) -> Assumption:
    highs = [case.high for case in cases if case.high is not None]
    return Assumption(
        min(case.low for case in cases),
        max(highs) if len(highs) == len(cases) else None,
        gcd(*(case.multiple for case in cases)),
    )


def assume_int(op: Op, facts: Facts) -> None:
    """Each operand has one assumption, or one for each case. The same case holds of all operands:

    util.assume.int %m[<umax = 4>, <umin = 8>], %n[<udiv = 2>, <udiv = 3>]    // not %m = 4 with %n = 3
    """
    by_case: list[list[Cond]] = []
    for operand, result, listed in zip(op.operands, op.results, op.attr("assumptions"), strict=True):
        value, width = facts.scalar(operand), parse_type(operand.element or "index").width
        facts.copy(result, operand)
        facts.contents(result, [value])
        cases = [Assumption.read(attribute) for attribute in listed] or [Assumption()]
        for condition in _shared(cases).conditions(facts, value, width):
            facts.require(condition, "the program assumes this range and multiple")
        if len(cases) > 1 and (len(cases) <= _MOST_CASES or facts.options.audited):
            by_case.append([all_of(case.conditions(facts, value, width)) for case in cases])
    if by_case:
        facts.require(any_of(map(all_of, zip(*by_case, strict=True))), "the program assumes one of these cases")
