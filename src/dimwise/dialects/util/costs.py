"""The costs of IREE's util dialect."""

from dimwise.costs.hooks import Role, roles

roles("util.call")(Role.CALL)
roles("util.global.load", "util.global.load.indirect", "util.unfoldable_constant")(Role.CONSTANT)
roles("util.optimization_barrier", "util.numeric.optional_narrow")(Role.RENAME)
