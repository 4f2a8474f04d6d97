"""Ops that pass tensors between processes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dimwise.dialects.stablehlo.rules.common import axis_of, check_count, hlo_rule, replaced, twins
from dimwise.dialects.stablehlo.rules.groups import group_size, listed_group_size
from dimwise.dialects.stablehlo.rules.traits import accumulates
from dimwise.dialects.stablehlo.rules.types import moves_elements
from dimwise.ir.attributes import Struct, SymbolRef
from dimwise.ir.graph import OpKey
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import Rule, adapts


def _pairs(op: Op, facts: Facts) -> Sequence[tuple[Value, Value]]:
    """Each operand with its result. A root that is chosen at run time comes last, and has none."""
    operands = op.operands[:-1] if op.attr("has_dynamic_root", False) else op.operands
    check_count(facts, op.results, len(operands), "the list of results")
    pairs = list(zip(operands, op.results, strict=True))
    accumulates(op, facts)
    for operand, result in pairs:
        if not op.name.endswith(("reduce", "reduce_scatter")):
            moves_elements(facts, result, operand)
    return pairs


@hlo_rule("all_reduce collective_broadcast collective_permute collective_reduce cross-replica-sum", pure=False)
def keeps_shapes(op: Op, facts: Facts) -> None:
    for operand, result in _pairs(op, facts):
        facts.equal(operand, result, "a result has its operand's shape")


def all_gather(op: Op, facts: Facts, flow: Flow | None = None) -> None:
    count = group_size(op, facts, flow)
    for operand, result in _pairs(op, facts):
        facts.same_rank(operand, result)
        axis = axis_of(op, facts, "all_gather_dim", operand)  # (C1)
        shape = replaced(operand, axis, operand[axis] * count)
        facts.equal(result, shape, "the result joins an operand from each process in the group")  # (C6)


def reduce_scatter(op: Op, facts: Facts, flow: Flow | None = None) -> None:
    ((operand, result),) = _pairs(op, facts)
    facts.same_rank(operand, result)
    axis, count = axis_of(op, facts, "scatter_dimension", operand), group_size(op, facts, flow)  # (C2)
    facts.equal(result.without(axis), operand.without(axis), "only the scattered size changes")  # (C8)
    if count.value is not None:
        facts.require(operand[axis] % count == 0, "the scattered size must be a multiple of the group size")  # (C1)
        facts.equal(result[axis], operand[axis] // count, "each process gets an equal share")
    else:
        facts.require(result[axis] * count == operand[axis], "each process gets an equal share")


hlo_rule("all_gather", pure=False)(all_gather)
hlo_rule("reduce_scatter", pure=False)(reduce_scatter)


@adapts(*twins("all_gather reduce_scatter"))
def _looks_up_its_mesh(rule: Rule, op_key: OpKey) -> Rule:
    groups = op_key.get("replica_groups", None)
    named = isinstance(groups, Struct) and isinstance(groups.fields.get("mesh"), SymbolRef)
    return replace(rule, flow=_on_named_mesh) if named else rule


def _on_named_mesh(op: Op, facts: Facts, flow: Flow) -> None:
    (all_gather if op.name.endswith("gather") else reduce_scatter)(op, facts, flow)
    for region in op.regions:
        flow.repeat(region)


@hlo_rule("all_to_all", pure=False)
def all_to_all(op: Op, facts: Facts) -> None:
    if not op.has("split_dimension") and op.name.startswith("mhlo"):  # mhlo can take the pieces already split
        return keeps_shapes(op, facts)
    count = op.int("split_count")
    if count < 1 or listed_group_size(op) not in (None, count):  # (C4), (C8)
        facts.fail("split_count must be positive, and the size of each group")
    for operand, result in _pairs(op, facts):
        facts.same_rank(operand, result)
        split, joined = (axis_of(op, facts, name, operand) for name in ("split_dimension", "concat_dimension"))
        facts.require(operand[split] % count == 0, "the split size must be a multiple of split_count")  # (C2)
        shape = list(operand)
        if split != joined:
            shape[split], shape[joined] = shape[split] // count, shape[joined] * count
        facts.equal(result, shape, "the result joins a piece from each process in the group")  # (C9)


hlo_rule("partition_id replica_id")(lambda op, facts: facts.single(op.result, "ui32"))
