"""The memref dialect. A buffer can change, so nothing is ever said of its elements."""

from __future__ import annotations

from dimwise.dialects.tensor.rules import access, building, reshapes, slices
from dimwise.dialects.tensor.rules.sizes import mixed_lists, size_result
from dimwise.rules.affine_maps import apply_map
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.ranges import passes_on, runs_once
from dimwise.rules.registry import declare, flow_rule, rule, terminators
from dimwise.rules.results import as_operands, as_yielded, result_counts

declare(["memref.alloc", "memref.alloca"], building.sized_by_operands, pure=False)
declare(["memref.dim"], access.dim)
declare(["memref.rank"], access.rank)
declare(["memref.subview"], slices.extract_slice)
declare(["memref.collapse_shape"], reshapes.collapse_shape)
declare(["memref.expand_shape"], reshapes.expand_shape)
declare(["memref.reshape"], reshapes.reshape, pure=False)  # It reads its shape from memory.
declare(["memref.get_global", "memref.extract_aligned_pointer_as_index"])
declare(["memref.assume_alignment", "memref.distinct_objects"], passes_on)
flow_rule("memref.alloca_scope")(runs_once)
terminators("memref.alloca_scope.return", "memref.atomic_yield")
declare(["memref.global", "memref.dealloc", "memref.prefetch"], pure=False)  # A prefetch may point anywhere.
result_counts(*(f"memref.{n}" for n in ("copy", "dealloc", "dma_start", "dma_wait", "global", "prefetch", "store")))(0)
result_counts("memref.alloca_scope")(as_yielded)
result_counts("memref.distinct_objects")(as_operands)
result_counts("memref.extract_strided_metadata")(lambda key, regions: 2 + 2 * len(key.operand_types[0].shape or ()))

_WRITES = "memref.store", "memref.atomic_rmw"  # Their first operand is the element.
_WITHIN_ALLOCATION = "a view must lie within its allocation, whose size is not followed"


@rule("memref.dma_start", "memref.dma_wait", pure=False)
def transfer(op: Op, facts: Facts) -> None:
    facts.may_need(False, "a transfer must lie within its buffers")


@rule("memref.realloc", pure=False)
def realloc(op: Op, facts: Facts) -> None:
    facts.element(op.result, op.operand)
    size_result(op, facts, op.operands[1:])


@rule("memref.view")
def view(op: Op, facts: Facts) -> None:
    size_result(op, facts, op.operands[2:])
    facts.may_need(False, _WITHIN_ALLOCATION)


@rule("memref.cast", "memref.memory_space_cast")
def cast(op: Op, facts: Facts) -> None:
    facts.alike(op.result, op.operand, "a cast cannot change a size")


@rule("memref.reinterpret_cast")
def reinterpret_cast(op: Op, facts: Facts) -> None:
    _, sizes, _ = mixed_lists(op, facts, op.operands[1:], *slices.SLICE_LISTS)
    facts.element(op.result, op.operand)
    facts.equal(op.result, sizes, "the result has the sizes given for it")
    facts.may_need(False, _WITHIN_ALLOCATION)


@rule("memref.transpose")
def transpose(op: Op, facts: Facts) -> None:
    facts.element(op.result, op.operand)
    facts.equal(op.result, apply_map(op.attr("permutation"), op.operand.shape), "the sizes follow the permutation")


@rule("memref.extract_strided_metadata")
def extract_strided_metadata(op: Op, facts: Facts) -> None:
    for result, size in zip(op.results[2:], op.operand, strict=False):
        facts.contents(result, [size])


@rule("memref.copy", pure=False)
def copy(op: Op, facts: Facts) -> None:
    facts.equal(op.operands[0], op.operands[1], "a copy's source and target must have one shape")


@rule("memref.load", "memref.generic_atomic_rmw", *_WRITES, pure=False)
def load_or_store(op: Op, facts: Facts) -> None:
    buffer, *indices = op.operands[1:] if op.name in _WRITES else op.operands
    for axis, inside in enumerate(access.bounds_checks(buffer, indices, facts)):
        facts.require(inside, f"the index must lie within dimension {axis}")
