"""The costs of IREE's flow dialect."""

from dimwise.costs.hooks import Role, roles
from dimwise.dialects.flow.rules.tensors import named

for _role, _names in {
    Role.RENAME: "tensor.tie_shape tensor.barrier tensor.reshape tensor.bitcast parameter.write",
    Role.CONSTANT: "tensor.constant tensor.dynamic_constant parameter.load",
    Role.VIEW: "tensor.slice",
    Role.UPDATE: "tensor.update",
    Role.CALL: "call",
    Role.KERNEL: "dispatch dispatch.region dispatch.workgroups",
}.items():
    roles(*named(_names))(_role)
