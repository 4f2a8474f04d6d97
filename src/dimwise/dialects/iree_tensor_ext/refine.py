"""IREE's additions to the tensor dialect."""

from __future__ import annotations

from dimwise.dialects.iree_tensor_ext.rules import named
from dimwise.dialects.tensor.refine.slices import SliceLists
from dimwise.dialects.tensor.rules.slices import kept_axes
from dimwise.dialects.util.refine import drop_static_sizes
from dimwise.transforms.rewriter import OpRewriter, refiner

refiner("iree_tensor_ext.*")(OpRewriter.keep_declared)
refiner(*named("bitcast compute_barrier.start compute_barrier.end"))(drop_static_sizes)


@refiner(*named("dispatch.tensor.load dispatch.tensor.store"))
def load_or_store(rewriter: OpRewriter) -> None:
    """As for a slice, the tensor must have just the sizes that the op states as attributes."""
    start = sum(rewriter.ints("operandSegmentSizes")[:-3])
    declared = (*rewriter.key.result_types, *rewriter.key.operand_types)[0]
    part = (*rewriter.types, rewriter.operands[0].type)[0]
    window = SliceLists.of(rewriter, start).settled()
    shape = window.take_sizes(kept_axes(rewriter.ints("static_sizes"), declared.shape), part)
    if rewriter.types:
        rewriter.types = [part.with_shape(shape)]
    else:
        rewriter.reshape_operand(0, shape)
    window.write(rewriter, start)
    drop_static_sizes(rewriter)
