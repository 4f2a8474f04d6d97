"""The ub dialect."""

from __future__ import annotations

from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.registry import declare, rule

declare(["ub.poison"])


@rule("ub.unreachable", pure=False)
def unreachable(op: Op, facts: Facts) -> None:
    facts.fail("this place is declared unreachable")
