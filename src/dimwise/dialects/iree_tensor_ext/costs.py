"""The costs of IREE's additions to the tensor dialect."""

from dimwise.costs.hooks import Role, roles
from dimwise.dialects.iree_tensor_ext.rules import named

roles(*named("bitcast compute_barrier.start compute_barrier.end"))(Role.RENAME)
roles(*named("dispatch.tensor.load"))(Role.VIEW)
