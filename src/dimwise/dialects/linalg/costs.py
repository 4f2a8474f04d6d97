"""The costs of linalg's ops."""

from __future__ import annotations

from dimwise.algebra import ZERO
from dimwise.costs.hooks import Factors, multiply_adds
from dimwise.dialects.linalg.rules.indexing import STRUCTURED_OPS, indexing_maps, loop_of
from dimwise.dialects.linalg.rules.structured import loop_ranges
from dimwise.rules.op import Op

_CONTRACTIONS = ("matmul", "matvec", "vecmat", "mmt4d", "conv_", "contract", ".dot")
multiply_adds(*(name for name in STRUCTURED_OPS if any(word in name for word in _CONTRACTIONS)))(loop_ranges)


@multiply_adds("linalg.generic")
def _generic(op: Op) -> Factors:
    """Nothing, unless the body multiplies and adds, and a loop is summed over."""
    kinds = {inner.name.partition(".")[2][:3] for inner in op.regions[0][0].ops}
    if len(op.operands) < 3 or not ({"mul", "add"} <= kinds or "fma" in kinds):
        return [ZERO]
    kept = {loop_of(expr) for expr in indexing_maps(op)[-1].results}
    ranges = loop_ranges(op)
    return ranges if len(kept) < len(ranges) else [ZERO]
