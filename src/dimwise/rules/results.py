"""How many results an op has, for an op that is not built yet."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.ir.graph import Form, Region
from dimwise.ir.types import Type

# A count, or the types of the values that become the results. None where the op leaves that to its maker.
Results = int | Sequence[Type] | None
_Finder = Callable[[Form, Sequence[Region]], Results]


def results_of(form: Form, regions: Sequence[Region]) -> Results:
    name = form.name.replace("mhlo.", "stablehlo.", 1) if form.name.startswith("mhlo.") else form.name
    if name in _FINDERS:
        return _FINDERS[name](form, regions)
    if name.endswith((".yield", "_yield", ".return")):
        return 0
    if name.startswith("linalg.") and form.operand_types:
        return _destinations(form, regions)
    return 1


def _yielded(form: Form, regions: Sequence[Region]) -> Sequence[Type] | None:
    exits = (block.ops[-1] for region in regions for block in region if block.ops and not block.ops[-1].successors)
    return next((last.form.operand_types for last in exits), None)


def _forwarded(form: Form, regions: Sequence[Region]) -> Results:
    yielded = _yielded(form, regions)
    return yielded and yielded[1:]


def _segment(form: Form, index: int) -> Sequence[Type] | None:
    counts = form.get("operandSegmentSizes")
    return None if counts is None else form.operand_types[sum(counts[:index]) :][: counts[index]]


def _destinations(form: Form, regions: Sequence[Region]) -> Results:
    """An op on memrefs has no results. Destinations that are left out stand for results."""
    if form.operand_types[0 if form.name.endswith("pack") else -1].kind == "memref":
        return 0
    if form.name == "linalg.reduce":
        return max(len(form.operand_types) // 2, 1)
    if form.name == "linalg.generic":
        missing = len(form.get("indexing_maps", ())) - len(form.operand_types)
        return max(missing, 0) or len(_segment(form, -1) or _yielded(form, regions) or ()) or 1
    return 1


def _one_for_each_operand(form: Form, regions: Sequence[Region]) -> Results:
    return len(form.operand_types) - bool(form.get("has_dynamic_root"))


def _custom_call(form: Form, regions: Sequence[Region]) -> Results:
    shapes = form.get("indices_of_shape_operands")
    return None if shapes is None else len(getattr(shapes, "values", shapes) or ())


def _held_by_future(form: Form, regions: Sequence[Region]) -> Results:
    return len(form.operand_types[0].parts) if form.name.startswith("stablehlo.") else None


def _delinearized(form: Form, regions: Sequence[Region]) -> Results:
    """One more is allowed too, for a basis that leaves out its outermost size; then the maker must say so."""
    return len(form.get("static_basis", ())) or None


def _fixed(count: int | None) -> _Finder:
    return lambda form, regions: count


_GROUPS: list[tuple[str, str, _Finder]] = [
    ("stablehlo.", "trace", _fixed(0)),
    ("stablehlo.", "rng_bit_generator topk", _fixed(2)),
    ("stablehlo.", "batch_norm_grad batch_norm_training", _fixed(3)),
    ("stablehlo.", "composite infeed recv", _fixed(None)),
    ("stablehlo.", "all_gather all_reduce all_to_all collective_broadcast collective_reduce", _one_for_each_operand),
    ("stablehlo.", "minimum_broadcast_shapes optimization_barrier sort", _one_for_each_operand),
    ("stablehlo.", "reduce reduce_window scatter", lambda form, regions: len(form.operand_types) // 2),
    ("stablehlo.", "while", lambda form, regions: form.operand_types),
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
    ("", "scf.forall scf.parallel", lambda form, regions: _segment(form, -1)),
    ("", "scf.while", _forwarded),
    ("", "affine.delinearize_index", _delinearized),
    ("", "memref.distinct_objects", _one_for_each_operand),
    ("", "memref.extract_strided_metadata", lambda form, regions: 2 + 2 * len(form.operand_types[0].shape or ())),
    ("", "bufferization.materialize_in_destination", _destinations),
    ("", "bufferization.dealloc", lambda form, regions: (kept := _segment(form, -1)) and len(kept)),
    ("", "builtin.unrealized_conversion_cast func.call", _fixed(None)),
    ("stencil.", "external_store store", _fixed(0)),
    ("stencil.", "apply combine", _fixed(None)),
    ("tm_tensor.", "attention scan scatter sort topk", lambda form, regions: _segment(form, -1)),
]
_FINDERS = {prefix + name: finder for prefix, names, finder in _GROUPS for name in names.split()}
