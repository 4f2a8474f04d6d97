"""The costs of the memref dialect's ops."""

from dimwise.costs.hooks import Role, roles

roles("memref.realloc")(Role.COPY)
roles("memref.get_global")(Role.CONSTANT)
