"""The source and the result must state the same sizes."""

from __future__ import annotations

from dimwise.dialects.util.refine import drop_static_sizes, same_types
from dimwise.transforms.rewriter import OpRewriter, refiner

refiner("iree_encoding.set_encoding")(same_types)


@refiner("iree_encoding.unset_encoding")
def unset_encoding(rewriter: OpRewriter) -> None:
    rewriter.tie(0)
    drop_static_sizes(rewriter)
