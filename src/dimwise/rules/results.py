"""How many results an op has, for an op that is not built yet."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.ir.graph import OpKey, Region
from dimwise.ir.types import Type

# A count, or the types of the values that become the results. None where the op leaves that to its maker.
Results = int | Sequence[Type] | None
_Finder = Callable[[OpKey, Sequence[Region]], Results]


def results_of(op_key: OpKey, regions: Sequence[Region]) -> Results:
    name = op_key.name.replace("mhlo.", "stablehlo.", 1) if op_key.name.startswith("mhlo.") else op_key.name
    if name in _FINDERS:
        return _FINDERS[name](op_key, regions)
    if name.endswith((".yield", "_yield", ".return")):
        return 0
    if name.startswith("linalg.") and op_key.operand_types:
        return _destinations(op_key, regions)
    return 1


def _yielded(op_key: OpKey, regions: Sequence[Region]) -> Sequence[Type] | None:
    exits = (block.ops[-1] for region in regions for block in region if block.ops and not block.ops[-1].successors)
    return next((last.key.operand_types for last in exits), None)


def _forwarded(op_key: OpKey, regions: Sequence[Region]) -> Results:
    yielded = _yielded(op_key, regions)
    return yielded and yielded[1:]


def _segment(op_key: OpKey, index: int) -> Sequence[Type] | None:
    counts = op_key.get("operandSegmentSizes")
    return None if counts is None else op_key.operand_types[sum(counts[:index]) :][: counts[index]]


def _destinations(op_key: OpKey, regions: Sequence[Region]) -> Results:
    """An op on memrefs has no results. Destinations that are left out stand for results."""
    if op_key.operand_types[0 if op_key.name.endswith("pack") else -1].kind == "memref":
        return 0
    if op_key.name == "linalg.reduce":
        return max(len(op_key.operand_types) // 2, 1)
    if op_key.name == "linalg.generic":
        missing = len(op_key.get("indexing_maps", ())) - len(op_key.operand_types)
        return max(missing, 0) or len(_segment(op_key, -1) or _yielded(op_key, regions) or ()) or 1
    return 1


def _one_for_each_operand(op_key: OpKey, regions: Sequence[Region]) -> Results:
    return len(op_key.operand_types) - bool(op_key.get("has_dynamic_root"))


def _custom_call(op_key: OpKey, regions: Sequence[Region]) -> Results:
    shapes = op_key.get("indices_of_shape_operands")
    return None if shapes is None else len(getattr(shapes, "values", shapes) or ())


def _held_by_future(op_key: OpKey, regions: Sequence[Region]) -> Results:
    return len(op_key.operand_types[0].parts) if op_key.name.startswith("stablehlo.") else None


def _delinearized(op_key: OpKey, regions: Sequence[Region]) -> Results:
    """One more is allowed too, for a basis that leaves out its outermost size; then the maker must say so."""
    return len(op_key.get("static_basis", ())) or None


def _fixed(count: int | None) -> _Finder:
    return lambda op_key, regions: count


_GROUPS: list[tuple[str, str, _Finder]] = [
    ("stablehlo.", "trace", _fixed(0)),
    ("stablehlo.", "rng_bit_generator topk", _fixed(2)),
    ("stablehlo.", "batch_norm_grad batch_norm_training", _fixed(3)),
    ("stablehlo.", "composite infeed recv", _fixed(None)),
    ("stablehlo.", "all_gather all_reduce all_to_all collective_broadcast collective_reduce", _one_for_each_operand),
    ("stablehlo.", "minimum_broadcast_shapes optimization_barrier sort", _one_for_each_operand),
    ("stablehlo.", "reduce reduce_window scatter", lambda op_key, regions: len(op_key.operand_types) // 2),
    ("stablehlo.", "while", lambda op_key, regions: op_key.operand_types),
    ("stablehlo.", "case fusion if", _yielded),
    ("stablehlo.", "custom_call", _custom_call),
    ("stablehlo.", "async_done", _held_by_future),
    ("", "stablehlo.scan chlo.scan", _yielded),
    ("", "chlo.top_k math.sincos shape.split_at", _fixed(2)),
    ("arith.", "addui_extended mulsi_extended mului_extended subui_extended", _fixed(2)),
    ("affine.", "dma_start dma_wait prefetch store vector_store", _fixed(0)),
    ("memref.", "copy dealloc dma_start dma_wait global prefetch store", _fixed(0)),
    ("cf.", "assert br cond_br switch", _fixed(0)),
    ("scf.", "condition forall.in_parallel reduce", _fixed(0)),
    ("", "bufferization.dealloc_tensor builtin.module sdy.mesh sdy.sharding_group shape.func", _fixed(0)),
    ("", "shape.function_library tensor.parallel_insert_slice ub.unreachable", _fixed(0)),
    ("", "affine.for affine.if affine.parallel memref.alloca_scope shape.assuming shape.reduce", _yielded),
    ("", "scf.execute_region scf.for scf.if scf.index_switch sdy.manual_computation sdy.named_computation", _yielded),
    ("", "scf.forall scf.parallel", lambda op_key, regions: _segment(op_key, -1)),
    ("", "scf.while", _forwarded),
    ("", "affine.delinearize_index", _delinearized),
    ("", "memref.distinct_objects", _one_for_each_operand),
    ("", "memref.extract_strided_metadata", lambda op_key, regions: 2 + 2 * len(op_key.operand_types[0].shape or ())),
    ("", "bufferization.materialize_in_destination", _destinations),
    ("", "bufferization.dealloc", lambda op_key, regions: (kept := _segment(op_key, -1)) and len(kept)),
    ("", "builtin.unrealized_conversion_cast func.call", _fixed(None)),
    ("stencil.", "external_store store", _fixed(0)),
    ("stencil.", "apply combine", _fixed(None)),
    ("tm_tensor.", "attention scan scatter sort topk", lambda op_key, regions: _segment(op_key, -1)),
]
_FINDERS = {prefix + name: finder for prefix, names, finder in _GROUPS for name in names.split()}
