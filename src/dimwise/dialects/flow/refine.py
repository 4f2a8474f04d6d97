"""IREE's flow dialect. A dispatch gets static types; the executable that it runs goes on taking its sizes."""

from __future__ import annotations

from dimwise.dialects.flow.casts import casts_as_reshapes
from dimwise.dialects.flow.rules.tensors import named
from dimwise.dialects.util.refine import drop_static_sizes
from dimwise.transforms.finishing import finishers
from dimwise.transforms.rewriter import OpRewriter, refiner

finishers("flow.*")(casts_as_reshapes)
refiner("flow.*")(OpRewriter.keep_declared)
refiner(
    *named("tensor.empty tensor.alloca tensor.splat tensor.tie_shape tensor.clone tensor.barrier tensor.transfer"),
    *named("tensor.reshape tensor.bitcast tensor.encode tensor.load tensor.store tensor.slice tensor.update"),
    *named("tensor.trace parameter.load parameter.write dispatch dispatch.tie_shape"),
)(drop_static_sizes)


@refiner("flow.dispatch.region")
def dispatch_region(rewriter: OpRewriter) -> None:
    drop_static_sizes(rewriter)
    rewriter.regions[0].yields = rewriter.types


@refiner("flow.dispatch.workgroups")
def dispatch_workgroups(rewriter: OpRewriter) -> None:
    drop_static_sizes(rewriter)
    rewriter.regions[0].arguments = rewriter.regions[0].refined
