"""The costs of IREE's additions to linalg."""

from __future__ import annotations

from dimwise.algebra import product, total
from dimwise.costs.hooks import Factors, Role, multiply_adds, not_counted, roles
from dimwise.dialects.iree_linalg_ext.rules import loop_sizes, named
from dimwise.rules.op import Op

roles(*named("quantize_affine dequantize_affine"))(Role.ELEMENTWISE)
roles(*named("arg_compare"))(Role.REDUCTION)
roles(*named("scatter map_store"))(Role.UPDATE)
multiply_adds(*named("fft exp_reduction winograd.input_transform winograd.filter_transform winograd.output_transform"))(
    not_counted
)
multiply_adds(*named("group_matmul"))(lambda op: [*op.operands[-1], op.operand[1]])
multiply_adds(*named("group_mmt4d"))(lambda op: [*op.operands[-1], *op.operand.at([-3, -1])])


@multiply_adds(*named("attention online_attention"))
def _attention(op: Op) -> Factors:
    """Two products: of the query with the key, and of their scores with the value."""
    output = len(op.operands) - (3 if "online" in op.name else 1)
    pairs = ((0, 1), (2, output))
    return [total(product(dict(loop_sizes(op, a) + loop_sizes(op, b)).values()) for a, b in pairs)]
