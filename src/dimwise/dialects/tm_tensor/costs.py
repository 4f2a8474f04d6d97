"""The costs of the tm_tensor dialect's ops."""

from dimwise.costs.hooks import Factors, Role, multiply_adds, roles
from dimwise.rules.op import Op

roles("tm_tensor.scatter", "tm_tensor.sort")(Role.UPDATE)


@multiply_adds("tm_tensor.attention")
def _attention(op: Op) -> Factors:
    """Each query meets each key, and then weighs each value."""
    query, key, value = op.operands[:3]
    return [*query[:-1], key[-2], query[-1] + value[-1]]
