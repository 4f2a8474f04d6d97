"""The costs of the ml_program dialect's ops."""

from dimwise.costs.hooks import Role, roles

roles("ml_program.global_load", "ml_program.global_load_const")(Role.CONSTANT)
