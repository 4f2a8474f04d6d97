"""The costs of IREE's hal dialect."""

from dimwise.costs.hooks import Role, roles
from dimwise.dialects.hal.rules import named

roles(*named("tensor.import tensor.export tensor.alias tensor.barrier tensor.transients"))(Role.RENAME)
roles("hal.dispatch.extern")(Role.CALL)
