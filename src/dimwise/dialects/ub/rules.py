"""The ub dialect."""

from __future__ import annotations

from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.registry import declare, rule
from dimwise.rules.results import result_counts

declare(["ub.poison"])
result_counts("ub.unreachable")(0)


@rule("ub.unreachable", pure=False)
def unreachable(op: Op, facts: Facts) -> None:
    facts.fail("this place is declared unreachable")
