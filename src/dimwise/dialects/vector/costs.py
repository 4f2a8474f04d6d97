"""The costs of the vector dialect's ops. Under a mask, only the lanes that are on count."""

from __future__ import annotations

from dimwise.algebra import ZERO
from dimwise.costs.hooks import Factors
from dimwise.costs.sites import Site, multiply_adds_at
from dimwise.dialects.linalg.rules.indexing import loop_of
from dimwise.dialects.vector.rules import active_lanes
from dimwise.ir.graph import OpKey

_REDUCTIONS = "vector.multi_reduction", "vector.reduction"


def _masked(site: Site, every: Factors) -> Factors:
    parent = site.parent()
    maker = parent.maker(0) if parent and parent.op.name == "vector.mask" else None
    if maker is None:
        return every
    counts = [operand.contents[0] if operand.contents else None for operand in maker.op.operands]
    return active_lanes(maker.op.key, counts) or every


@multiply_adds_at("vector.contract")
def _contract(site: Site) -> Factors:
    pairs = zip(site.op.operands[:2], site.op.attr("indexing_maps"), strict=False)
    loops = {loop_of(expr): value[axis] for value, at in pairs for axis, expr in enumerate(at.results)}
    return _masked(site, list(loops.values()))


@multiply_adds_at("vector.outerproduct", "vector.fma")
def _accumulated(site: Site) -> Factors:
    """What a contraction is lowered to."""
    return _masked(site, site.op.result.shape) if site.op.attr("kind", "add") == "add" else [ZERO]


def is_sum(op_key: OpKey) -> bool:
    return op_key.name in _REDUCTIONS and op_key.get("kind") == "add"


@multiply_adds_at(*_REDUCTIONS)
def _sum_of_products(site: Site) -> Factors:
    """The vectoriser writes a contraction as a product and a sum."""
    maker = site.maker(0)
    multiplied = maker is not None and maker.op.name in ("arith.mulf", "arith.muli")
    return _masked(site, site.op.operand.shape) if multiplied and is_sum(site.op.key) else [ZERO]
