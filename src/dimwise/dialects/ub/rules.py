"""The ub dialect."""

from __future__ import annotations

from dimwise.rules.ranges import unreachable
from dimwise.rules.registry import declare
from dimwise.rules.results import result_counts

declare(["ub.poison"])
result_counts("ub.unreachable")(0)
declare(["ub.unreachable"], unreachable, pure=False)
