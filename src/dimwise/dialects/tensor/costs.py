"""The costs of the tensor dialect's ops."""

from dimwise.costs.hooks import Role, roles

roles("tensor.cast")(Role.RENAME)
