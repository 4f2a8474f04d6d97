"""The costs of the sdy dialect's ops."""

from dimwise.costs.hooks import Role, roles

roles("sdy.sharding_constraint")(Role.RENAME)
