"""The costs of TOSA's ops."""

from dimwise.costs.hooks import Role, global_names, multiply_adds, not_counted, roles
from dimwise.dialects.tosa.rules.common import named

multiply_adds(*named("matmul matmul_t matmul_t_block_scaled"))(lambda op: [*op.result, op.operand[-1]])
multiply_adds(*named("conv2d conv3d"))(lambda op: [*op.result, *op.operands[1][1:]])
multiply_adds(*named("conv2d_block_scaled"))(lambda op: [*op.result, *op.operands[2][1:]])
multiply_adds(*named("depthwise_conv2d"))(lambda op: [*op.result, *op.operands[1][:2]])
multiply_adds(*named("transpose_conv2d"))(lambda op: [*op.operand, *op.operands[1][:3]])
multiply_adds(*named("fft2d rfft2d"))(not_counted)
global_names("tosa.variable_read")("name")

for _role, _names in {
    Role.RENAME: "identity",
    Role.CONSTANT: "const const_shape variable_read",
    Role.VIEW: "reshape reverse slice tile transpose",
    Role.UPDATE: "scatter",
    Role.REDUCTION: "argmax argmin reduce_all reduce_any reduce_max reduce_min reduce_product reduce_sum",
    Role.ELEMENTWISE: """abs add apply_scale arithmetic_right_shift bitwise_and bitwise_not bitwise_or bitwise_xor cast
        ceil clamp clz cos equal erf exp floor greater greater_equal intdiv log logical_and logical_left_shift
        logical_not logical_or logical_right_shift logical_xor maximum minimum mul negate pow reciprocal rescale rsqrt
        select sigmoid sin sub table tanh""",
}.items():
    roles(*named(_names))(_role)
