"""The costs of the tensor dialect's ops."""

from dimwise.costs.hooks import Role, roles

roles("tensor.cast")(Role.RENAME)
roles(*(f"tensor.{name}" for name in ("bitcast", "collapse_shape", "expand_shape", "extract_slice", "reshape")))(
    Role.VIEW
)
roles(*(f"tensor.{name}" for name in ("concat", "empty", "gather", "generate", "pad", "splat")))(Role.ELEMENTWISE)
roles("tensor.extract")(Role.REDUCTION)
roles("tensor.insert", "tensor.insert_slice", "tensor.scatter")(Role.UPDATE)
