"""How many results each op has."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.dialects.stablehlo.rules.common import twins
from dimwise.ir.graph import OpKey, Region
from dimwise.rules.results import Results, any_number, as_operands, as_yielded, result_counts

result_counts("stablehlo.*")(1)
result_counts("mhlo.trace")(0)
result_counts(*twins("rng_bit_generator"), "mhlo.topk")(2)
result_counts(*twins("batch_norm_grad batch_norm_training"))(3)
result_counts(*twins("composite infeed recv"), "mhlo.async_done")(any_number)
result_counts(*twins("optimization_barrier sort"), "mhlo.minimum_broadcast_shapes")(as_operands)
result_counts(*twins("reduce reduce_window scatter"))(lambda key, regions: len(key.operand_types) // 2)
result_counts(*twins("while"))(lambda key, regions: key.operand_types)
result_counts(*twins("case if"), "mhlo.fusion", "mhlo.scan")(as_yielded)
result_counts("stablehlo.async_done")(lambda key, regions: len(key.operand_types[0].parts))


@result_counts(*twins("all_gather all_reduce all_to_all collective_broadcast collective_reduce"))
def _without_root(op_key: OpKey, regions: Sequence[Region]) -> Results:
    return len(op_key.operand_types) - bool(op_key.get("has_dynamic_root"))


@result_counts(*twins("custom_call"))
def _as_shape_operands(op_key: OpKey, regions: Sequence[Region]) -> Results:
    shapes = op_key.get("indices_of_shape_operands")
    return None if shapes is None else len(getattr(shapes, "values", shapes) or ())
