"""What ops in destination-passing style share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dimwise.dialects.tensor.rules.access import like_destination
from dimwise.ir.graph import OpKey, Region
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import Rule
from dimwise.rules.results import Results, Usually, as_last_operands, as_yielded, result_counts


def pure_on_tensors(general: Rule, op_key: OpKey) -> Rule:
    """On memrefs the same op writes to its destination."""
    return replace(general, pure=all(declared.kind != "memref" for declared in op_key.operand_types))


def is_container(value: Value) -> bool:
    """A vector operand is one element, like a scalar."""
    return value.type is None or value.type.kind in ("tensor", "memref")


def destination_of(op: Op, facts: Facts) -> Value:
    """For an op on one source: its second operand, or the result if the op is not built yet and has none."""
    if len(op.operands) < 2 or not is_container(op.operands[1]):
        facts.element(op.result, op.operand)
        return op.result
    for result in op.results:
        like_destination(result, op.operands[1], facts)
    return op.operands[1]


@result_counts("linalg.*")
def _result_count(op_key: OpKey, regions: Sequence[Region]) -> Results:
    """An op on memrefs has no results. Destinations that are left out stand for results."""
    types, count = op_key.operand_types, 1
    if types and types[0 if op_key.name in ("linalg.pack", "linalg.unpack") else -1].kind == "memref":
        return 0
    if op_key.name == "linalg.reduce":
        count = len(types) // 2
    elif op_key.name == "linalg.generic":
        missing = len(op_key.get("indexing_maps", ())) - len(types)
        count = max(missing, 0) or len(as_last_operands(op_key, regions) or as_yielded(op_key, regions) or ())
    return Usually(count or 1)
