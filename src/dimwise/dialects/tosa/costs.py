"""The costs of TOSA's ops."""

from dimwise.costs.hooks import multiply_adds

multiply_adds("tosa.matmul", "tosa.matmul_t_block_scaled")(lambda op: [*op.result, op.operand[-1]])
multiply_adds("tosa.conv2d", "tosa.conv3d")(lambda op: [*op.result, *op.operands[1][1:]])
multiply_adds("tosa.depthwise_conv2d")(lambda op: [*op.result, *op.operands[1][:2]])
multiply_adds("tosa.transpose_conv2d")(lambda op: [*op.operand, *op.operands[1][:3]])
