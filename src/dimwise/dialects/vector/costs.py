"""The costs of the vector dialect's ops."""

from dimwise.costs.hooks import Factors, multiply_adds
from dimwise.dialects.linalg.rules.indexing import loop_of
from dimwise.rules.op import Op


@multiply_adds("vector.contract")
def _vector_contract(op: Op) -> Factors:
    pairs = zip(op.operands[:2], op.attr("indexing_maps"), strict=False)
    return list({loop_of(e): value[axis] for value, at in pairs for axis, e in enumerate(at.results)}.values())
