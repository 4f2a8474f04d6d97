"""The vector dialect. A vector's type gives its shape, so the rules are mostly about the memory that is accessed."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import Expr, all_of, implies, lift, maximum, minimum
from dimwise.dialects.linalg.rules.indexing import loop_of
from dimwise.dialects.tensor.rules.access import like_destination
from dimwise.ir.graph import OpKey
from dimwise.results.scalable import VSCALE, is_scalable, lanes
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.op import Op
from dimwise.rules.ranges import take_results
from dimwise.rules.registry import declare, flow_rule, rule, terminators
from dimwise.rules.results import any_number, as_yielded, result_counts

_IN_BOUNDS = "the lanes that are on must lie within the buffer"


def named(names: str) -> list[str]:
    return [f"vector.{name}" for name in names.split()]


def active_lanes(mask: OpKey, operands: Sequence[Expr | None]) -> list[Expr] | None:
    """How many lanes along each dimension the op that makes a mask turns on. `operands` are their values."""
    sizes = lanes(mask.result_types[0])
    if mask.name == "vector.constant_mask":  # A scalable dimension is all on, or all off.
        counts = zip(mask.get("mask_dim_sizes"), sizes, strict=False)
        return [size if count and size.value is None else lift(count) for count, size in counts]
    if mask.name != "vector.create_mask" or any(count is None for count in operands):
        return None
    return [maximum(minimum(count, size), 0) for count, size in zip(operands, sizes, strict=False) if count is not None]


def scaled(op: Op, facts: Facts) -> None:
    for value in op.results + op.operands:
        if value.type is not None and is_scalable(value.type):
            facts.equal(value, lanes(value.type), "a scalable vector has vscale times the lanes that its type gives")


_ON_VECTORS = """bitcast broadcast constant_mask contract create_mask deinterleave extract extract_strided_slice fma
    from_elements insert insert_strided_slice interleave multi_reduction outerproduct reduction scalable.extract
    scalable.insert scan shape_cast shuffle step to_elements transpose type_cast"""
declare(named(_ON_VECTORS), scaled)
declare(named("print"), scaled, pure=False)
terminators("vector.yield")
result_counts(*named("store maskedstore compressstore print"))(0)
result_counts(*named("deinterleave scan"))(2)
result_counts(*named("to_elements transfer_write scatter"))(any_number)
result_counts("vector.mask")(as_yielded)


@rule("vector.vscale")
def vscale(op: Op, facts: Facts) -> None:
    facts.contents(op.result, [VSCALE])


@rule(*named("load maskedload expandload gather store maskedstore compressstore"), pure=False)
def access(op: Op, facts: Facts) -> None:
    """What it does out of bounds is up to the target, or hidden by its mask, so no input is refused."""
    scaled(op, facts)
    facts.may_need(False, _IN_BOUNDS)


@rule("vector.scatter", pure=False)
def scatter(op: Op, facts: Facts) -> None:
    access(op, facts)
    for result in op.results:
        like_destination(result, op.operand, facts)


@flow_rule("vector.mask")
def mask(op: Op, facts: Facts, flow: Flow) -> None:
    take_results(op, facts, flow.run(op.regions[0]))


def _unmasked(op: Op, flow: Flow, every: list[Expr]) -> list[Expr] | None:
    """The lanes that a transfer touches, if they are known. Its mask is an operand, or stands around it."""
    parent = flow.parent()
    if op.ints("operandSegmentSizes")[-1]:
        name = flow.operand_names()[-1]
    elif parent.name == "vector.mask":
        name = parent.operands[0]
    else:
        return every
    if (maker := flow.trace(name)[1]) is None:
        return None
    values = [flow.trace(operand)[0] for operand in maker.operands]
    return active_lanes(maker.key, [value.contents[0] if value and value.contents else None for value in values])


@flow_rule("vector.transfer_read", "vector.transfer_write", pure=False)
def transfer(op: Op, facts: Facts, flow: Flow) -> None:
    """It may run out of bounds only along a dimension of the vector that is not marked `in_bounds`."""
    scaled(op, facts)
    if op.name == "vector.transfer_read":
        (source,), indices, vector = *op.segments()[:2], op.result
    else:
        (vector,), (source,), indices = op.segments()[:3]
        for result in op.results:
            like_destination(result, source, facts)
    along = zip(map(loop_of, op.attr("permutation_map").results), vector, op.attr("in_bounds"), strict=False)
    # A mask has the dimensions that are not broadcast, in the order of the source's.
    moved = dict(sorted((axis, (size, inside)) for axis, size, inside in along if axis is not None))
    active = _unmasked(op, flow, [facts.resolve(size) for size, _ in moved.values()])
    if active is None or len(active) != len(moved):
        facts.may_need(False, _IN_BOUNDS)
        return
    counts, touches = dict(zip(moved, active, strict=True)), all_of(count >= 1 for count in active)
    for axis, (extent, index) in enumerate(zip(source, indices, strict=True)):
        if axis not in moved or moved[axis][1]:
            start = facts.scalar(index)
            within = (start >= 0) & (start + counts.get(axis, 1) <= extent)
            facts.require(implies(touches, within), f"the transfer must lie within dimension {axis}")
