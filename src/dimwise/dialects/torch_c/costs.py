"""A conversion copies nothing."""

from dimwise.costs.hooks import Role, roles
from dimwise.dialects.torch_c.rules import TENSORS

roles(*TENSORS)(Role.RENAME)
