"""The costs of the func dialect's ops."""

from dimwise.costs.hooks import Role, roles

roles("func.call")(Role.CALL)
