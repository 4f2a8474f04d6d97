"""The costs of the math dialect's ops."""

from dimwise.costs.hooks import Role, multiply_adds, not_counted, roles

roles("math.*")(Role.ELEMENTWISE)
multiply_adds("math.fma")(not_counted)
