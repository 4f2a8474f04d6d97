"""The shape dialect: settled shapes and witnesses become constants, and code that assumed them is inlined."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.dialects.builtin.refine import Upstream
from dimwise.dialects.scf.refine import branch
from dimwise.dialects.shape.encoding import SHAPE, SIZE, WITNESS
from dimwise.ir.types import Type, shaped_type
from dimwise.transforms.building import Builder, Slot, materializers
from dimwise.transforms.keys import literal
from dimwise.transforms.rewriter import OpRewriter, refiner


class _Shapes(Upstream):
    def constant(self, builder: Builder, elements: Sequence[int], declared: Type) -> Slot | None:
        extents = shaped_type([len(elements)], "index")
        if any(element < 0 for element in elements):
            return None
        if declared.text == SHAPE or declared is extents:
            return builder.emit("shape.const_shape", [], [declared], {"shape": literal(elements, extents)})[0]
        if declared.text == SIZE:
            return builder.emit("shape.const_size", [], [declared], {"value": f"{elements[0]} : index"})[0]
        passes = declared.text == WITNESS and elements[0]
        return builder.emit("shape.const_witness", [], [declared], {"passing": "true"})[0] if passes else None


materializers("shape.*")(_Shapes())
refiner("shape.debug_print")(OpRewriter.keep_declared)


@refiner("shape.*")
def fold(rewriter: OpRewriter) -> None:
    """Extent tensors and indices are folded like all other integers. This is for the dialect's own types."""
    pairs = zip(rewriter.results, rewriter.types, strict=True)
    settled = [(value.constant, of) for value, of in pairs if value and value.constant is not None and not of.width]
    trial = Builder(0, rewriter.native)
    if rewriter.operands and 0 < sum(1 for pair in settled if trial.try_constant(*pair)) == len(rewriter.types):
        rewriter.replace([rewriter.constant(*pair) for pair in settled])
    elif rewriter.name in ("shape.meet", "shape.max", "shape.min"):
        rewriter.keep_declared()


@refiner("shape.reduce")
def reduce(rewriter: OpRewriter) -> None:
    shape = rewriter.operands[0]
    rewriter.keep_declared()
    rewriter.operands[0] = shape


@refiner("shape.assuming")
def assuming(rewriter: OpRewriter) -> None:
    branch(rewriter, 0 if rewriter.operands[0].constant == [1] else None)
