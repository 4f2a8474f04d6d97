"""Elementwise ops of the upstream dialects, whose operands and results must state one and the same shape."""

from __future__ import annotations

from dimwise.dialects.stablehlo.refine.materializer import is_hlo
from dimwise.ir.types import Type
from dimwise.rules.registry import bounds_of
from dimwise.transforms.retyping import join, meet
from dimwise.transforms.rewriter import OpRewriter, refiner
from dimwise.transforms.traits import CONSTANT

CONSTANT.declare("arith.constant")


@refiner("arith.*")
def elementwise(rewriter: OpRewriter) -> None:
    types = [*rewriter.types, *(slot.type for slot in rewriter.operands)]
    if not all(declared.shaped for declared in types):
        return
    common = meet(*types)

    def like_common(declared: Type) -> Type:
        return declared.with_shape(common.shape, common.encoding if bounds_of(common) or bounds_of(declared) else None)

    for index, slot in enumerate(rewriter.operands):
        rewriter.retype(index, like_common(slot.type))
    rewriter.types = list(map(like_common, rewriter.types))


@refiner("arith.constant")
def constant(rewriter: OpRewriter) -> None:
    """torch-mlir leaves these in its StableHLO, whose consumers need not know `arith`."""
    if is_hlo(rewriter, rewriter.types[0]) and rewriter.key.texts["value"].startswith("dense"):
        rewriter.name = f"{rewriter.native}.constant"


@refiner("arith.select")
def select(rewriter: OpRewriter) -> None:
    condition, then, otherwise = rewriter.operands
    if condition.type.shaped:
        elementwise(rewriter)
    elif (chosen := condition.constant) is not None:
        rewriter.replace([then if chosen[0] else otherwise])
    else:
        # The value that is not picked may have another size than the result.
        rewriter.types = [join(then.type, otherwise.type)]
        rewriter.retype(1, rewriter.types[0])
        rewriter.retype(2, rewriter.types[0])
