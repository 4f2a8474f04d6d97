"""The costs of the bufferization dialect's ops."""

from dimwise.costs.hooks import Role, roles

roles("bufferization.clone")(Role.COPY)
