"""Shardy. Outside a manual computation, values have their global shapes, which no sharding changes."""

from __future__ import annotations

from math import prod

from dimwise.algebra import Expr, lift
from dimwise.dialects.sdy.syntax import Axes, manual_axes, read_shardings
from dimwise.dialects.stablehlo.rules.layout import constant
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import passes_on, take_results
from dimwise.rules.registry import declare, flow_rule, rule, terminators
from dimwise.rules.results import as_yielded, result_counts
from dimwise.rules.values import AbstractValue, known

declare(["sdy.constant"], constant)
terminators("sdy.return")
result_counts("sdy.mesh", "sdy.sharding_group")(0)
result_counts("sdy.manual_computation", "sdy.named_computation")(as_yielded)
declare(["sdy.mesh", "sdy.sharding_group"], pure=False)
declare(
    [f"sdy.{name}" for name in ("data_flow_edge", "func_data_flow_edge", "propagation_barrier", "sharding_constraint")],
    passes_on,
    pure=False,
)


@rule("sdy.all_gather", "sdy.all_slice", "sdy.all_to_all", "sdy.collective_permute", "sdy.reshard")
@rule("sdy.all_reduce", "sdy.reduce_scatter", "sdy.replicated_to_unreduced", "sdy.sharded_to_unreduced")
def keeps_shape(op: Op, facts: Facts) -> None:
    """No contents: the next collective reads the result's sharding, which a constant in its place would lack."""
    facts.element(op.result, op.operand)
    facts.equal(op.operand, op.result, "the result has the operand's shape")


@flow_rule("sdy.named_computation")
def named_computation(op: Op, facts: Facts, flow: Flow) -> None:
    take_results(op, facts, flow.run(op.regions[0], op.operands))


def _shard_counts(op: Op, facts: Facts, flow: Flow, name: str) -> list[list[Expr]]:
    """For each value in a list of shardings, into how many pieces the manual axes cut each dimension."""
    manual = manual_axes(op.key)

    def count(axes: Axes) -> Expr:
        sizes = [size for axis, _, size in axes if axis in manual]
        return lift(prod(sizes)) if all(sizes) else facts.unknown("its mesh is not known", 1)

    return [[*map(count, sharding)] for sharding in read_shardings(op.key.texts[name], flow.definition)]


@flow_rule("sdy.manual_computation")
def manual_computation(op: Op, facts: Facts, flow: Flow) -> None:
    """The body runs on each device, and sees only that device's piece of each value."""
    arguments: list[Value | AbstractValue] = []
    # Of an unreduced value, each device has one term of a sum.
    unreduced = "unreduced=" in op.key.texts["in_shardings"]
    for operand, counts in zip(op.operands, _shard_counts(op, facts, flow, "in_shardings"), strict=True):
        if not unreduced and all(count.value == 1 for count in counts):
            arguments.append(operand)
            continue
        pairs = list(zip(operand, counts, strict=True))
        for size, count in pairs:
            facts.require(size % count == 0, "a size must be a multiple of the number of devices that share it")
        arguments.append(known(size // count for size, count in pairs))
    pieces = flow.run(op.regions[0], arguments)
    for result, piece, counts in zip(op.results, pieces, _shard_counts(op, facts, flow, "out_shardings"), strict=True):
        if piece.dims is not None and len(piece.dims) == len(counts):
            shape = [size * count for size, count in zip(piece.dims, counts, strict=True)]
            facts.equal(result, shape, "the result joins the devices' pieces")
