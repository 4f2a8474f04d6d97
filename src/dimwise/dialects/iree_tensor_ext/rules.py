"""IREE's additions to the tensor dialect, most of them for the inside of a dispatch."""

from __future__ import annotations

from dimwise.dialects.flow.rules.tensors import bitcast
from dimwise.dialects.tensor.rules.slices import relate_slice
from dimwise.dialects.util.explicit_sizes import Groups, nothing_more, same_elements, sized_rule
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.ranges import passes_on
from dimwise.rules.registry import declare
from dimwise.rules.results import result_counts
from dimwise.rules.tables import read_slice


def named(names: str) -> list[str]:
    return [f"iree_tensor_ext.{name}" for name in names.split()]


_COUNTS = named("dispatch.workgroup_count_from_slice dispatch.workgroup_count_split_reduction_modifier")
declare(_COUNTS)
declare(named("dispatch.workload.ordinal"), passes_on, pure=False)  # The workgroup count refers to it by its number.
sized_rule(named("bitcast"), "source {source} {results}")(bitcast)
sized_rule(named("compute_barrier.start compute_barrier.end"), "source {source} -> source")(same_elements)
sized_rule(named("linearize_ragged_dims"), "source {results}")(nothing_more)
result_counts(*_COUNTS)(3)
result_counts(*named("dispatch.tensor.store"))(0)


@sized_rule(named("dispatch.tensor.load"), "source {source} offsets sizes strides")
def load(op: Op, facts: Facts, groups: Groups) -> None:
    placement = relate_slice(op, facts, op.operand, op.result, op.operands[1 + len(groups["{source}"]) :])
    if op.operand.type is not None and op.operand.type.width:  # The elements are integers that nothing overwrites.
        read_slice(facts, op.result, op.operand, *placement)


@sized_rule(named("dispatch.tensor.store"), "value target {target} offsets sizes strides", pure=False)
def store(op: Op, facts: Facts, groups: Groups) -> None:
    relate_slice(op, facts, op.operands[1], op.operand, op.operands[2 + len(groups["{target}"]) :])


@sized_rule(named("cast_to_ragged_shape"), "source lengths rows {source}")
def to_ragged(op: Op, facts: Facts, groups: Groups) -> None:
    """One dimension becomes rows, and columns whose number differs from row to row."""
    axis, (lengths,) = op.int("raggedDim"), groups["lengths"]
    facts.equal(op.result.without(axis, axis + 1), op.operand.without(axis), "the other sizes stay")
    facts.equal(op.result[axis], lengths[0] - 1, "each row lies between two of the offsets")
