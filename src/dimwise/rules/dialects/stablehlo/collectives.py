"""Ops that pass tensors between processes."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import Expr, lift
from dimwise.ir.attributes import Dense
from dimwise.rules.dialects.stablehlo.common import accumulates, axis_of, check_count, fields, hlo_rule, replaced
from dimwise.rules.dialects.stablehlo.types import moves_elements
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value


def _listed_group_size(op: Op) -> int | None:
    groups = op.attr("replica_groups", None)
    if not isinstance(groups, Dense) or len(groups.type.shape or ()) != 2 or -1 in (groups.values or ()):
        return None
    rows, columns = groups.type.shape or ()
    return (rows and columns) or None


def _group_size(op: Op, facts: Facts) -> Expr:
    """How many processes take part. Empty groups stand for all replicas, however many there are."""
    listed = _listed_group_size(op)
    if listed is None:
        return facts.unknown("it depends on the number of processes", 1)
    channel = fields(op, "channel_handle").get("handle", 0) if op.has("channel_handle") else 0
    if channel > 0 and not op.attr("use_global_device_ids", False):
        return listed * facts.unknown("it depends on the number of partitions", 1)
    return lift(listed)


def _pairs(op: Op, facts: Facts) -> Sequence[tuple[Value, Value]]:
    """Each operand with its result. A root that is chosen at run time comes last, and has none."""
    operands = op.operands[:-1] if op.attr("has_dynamic_root", False) else op.operands
    check_count(facts, op.results, len(operands), "the list of results")
    pairs = list(zip(operands, op.results, strict=True))
    accumulates(op, op.results)
    for operand, result in pairs:
        if not op.name.endswith(("reduce", "reduce_scatter")):
            moves_elements(facts, result, operand)
    return pairs


@hlo_rule("all_reduce collective_broadcast collective_permute collective_reduce cross-replica-sum", pure=False)
def keeps_shapes(op: Op, facts: Facts) -> None:
    for operand, result in _pairs(op, facts):
        facts.equal(operand, result, "a result has its operand's shape")


@hlo_rule("all_gather", pure=False)
def all_gather(op: Op, facts: Facts) -> None:
    count = _group_size(op, facts)
    for operand, result in _pairs(op, facts):
        facts.same_rank(operand, result)
        axis = axis_of(op, facts, "all_gather_dim", operand)  # (C1)
        shape = replaced(operand, axis, operand[axis] * count)
        facts.equal(result, shape, "the result joins an operand from each process in the group")  # (C6)


@hlo_rule("reduce_scatter", pure=False)
def reduce_scatter(op: Op, facts: Facts) -> None:
    ((operand, result),) = _pairs(op, facts)
    facts.same_rank(operand, result)
    axis, count = axis_of(op, facts, "scatter_dimension", operand), _group_size(op, facts)  # (C2)
    facts.equal(result.without(axis), operand.without(axis), "only the scattered size changes")  # (C8)
    if count.value is not None:
        facts.require(operand[axis] % count == 0, "the scattered size must be a multiple of the group size")  # (C1)
        facts.equal(result[axis], operand[axis] // count, "each process gets an equal share")
    else:
        facts.require(result[axis] * count == operand[axis], "each process gets an equal share")


@hlo_rule("all_to_all", pure=False)
def all_to_all(op: Op, facts: Facts) -> None:
    if not op.has("split_dimension") and op.name.startswith("mhlo"):  # mhlo can take the pieces already split
        return keeps_shapes(op, facts)
    count = op.int("split_count")
    if count < 1 or _listed_group_size(op) not in (None, count):  # (C4), (C8)
        facts.fail("split_count must be positive, and the size of each group")
    for operand, result in _pairs(op, facts):
        facts.same_rank(operand, result)
        split, joined = (axis_of(op, facts, name, operand) for name in ("split_dimension", "concat_dimension"))
        facts.require(operand[split] % count == 0, "the split size must be a multiple of split_count")  # (C2)
        shape = list(operand)
        if split != joined:
            shape[split], shape[joined] = shape[split] // count, shape[joined] * count
        facts.equal(result, shape, "the result joins a piece from each process in the group")  # (C9)


@hlo_rule("partition_id replica_id")
def process_id(op: Op, facts: Facts) -> None:
    facts.element(op.result, "ui32")
    facts.rank(op.result, 0, "the result is a scalar")
