"""The costs of the arith dialect's ops."""

from dimwise.algebra import ZERO
from dimwise.costs.hooks import Role, multiply_adds, roles

roles("arith.*")(Role.ELEMENTWISE)
roles("arith.constant")(Role.CONSTANT)
# Outside the body of a structured op, a product of scalars or vectors is part of a loop that was written out.
multiply_adds("arith.mulf")(
    lambda op: [ZERO] if op.key.result_types[0].kind == "tensor" or op.result.fractions else None
)
