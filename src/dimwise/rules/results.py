"""How many results an op has, for an op that is not built yet."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.ir.dialects import Hook
from dimwise.ir.graph import OpKey, Region
from dimwise.ir.types import Type
from dimwise.rules.registry import builtin


class Usually(int):
    """A count that the op's maker may overrule."""


# A count, or the types of the values that become the results. None where the op leaves that to its maker.
Results = int | Sequence[Type] | None

result_counts = Hook[int | Callable[[OpKey, Sequence[Region]], Results]]("rules")


def results_of(op_key: OpKey, regions: Sequence[Region]) -> Results:
    rule = builtin.find(op_key.name)
    if rule is not None and (rule.edges is not None or rule.first_yielded is not None):
        return 0
    count = result_counts.find(op_key.name)
    return Usually(1) if count is None else count if isinstance(count, int) else count(op_key, regions)


def any_number(op_key: OpKey, regions: Sequence[Region]) -> None:
    return None


def as_operands(op_key: OpKey, regions: Sequence[Region]) -> int:
    return len(op_key.operand_types)


def as_yielded(op_key: OpKey, regions: Sequence[Region]) -> Sequence[Type] | None:
    exits = (block.ops[-1] for region in regions for block in region if block.ops and not block.ops[-1].successors)
    return next((last.key.operand_types for last in exits), None)


def as_last_operands(op_key: OpKey, regions: Sequence[Region]) -> Sequence[Type] | None:
    """Those of the last group in `operandSegmentSizes`."""
    counts = op_key.get("operandSegmentSizes")
    return None if counts is None else op_key.operand_types[sum(counts[:-1]) :][: counts[-1]]
