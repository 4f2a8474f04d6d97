"""The vector dialect. Only the tensors and memrefs that it accesses get new types."""

from __future__ import annotations

from dimwise.transforms.rewriter import OpRewriter, refiner
from dimwise.transforms.traits import TAKES_ANY_SIZES

TAKES_ANY_SIZES.declare("vector.mask")
refiner("vector.transfer_read")(lambda rewriter: None)
refiner("vector.transfer_write")(lambda rewriter: rewriter.tie(1))
refiner("vector.scatter")(lambda rewriter: rewriter.tie(0))


@refiner("vector.mask")
def mask(rewriter: OpRewriter) -> None:
    rewriter.regions[0].yields, rewriter.regions[0].one_op = rewriter.types, True
