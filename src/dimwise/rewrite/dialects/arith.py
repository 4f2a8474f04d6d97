"""Elementwise ops of the upstream dialects, whose operands and results must state one and the same shape."""

from __future__ import annotations

from dimwise.ir.types import Type
from dimwise.rewrite.draft import Draft, refiner
from dimwise.rewrite.retyping import join, meet
from dimwise.rules.registry import bounds_of


@refiner("arith.*")
def elementwise(draft: Draft) -> None:
    types = [*draft.types, *(slot.type for slot in draft.operands)]
    if not all(declared.shaped for declared in types):
        return
    common = meet(*types)

    def like_common(declared: Type) -> Type:
        return declared.with_shape(common.shape, common.encoding if bounds_of(common) or bounds_of(declared) else None)

    for index, slot in enumerate(draft.operands):
        draft.retype(index, like_common(slot.type))
    draft.types = list(map(like_common, draft.types))


@refiner("arith.constant")
def constant(draft: Draft) -> None:
    """torch-mlir leaves these in its StableHLO, whose consumers need not know `arith`."""
    if draft.is_hlo(draft.types[0]) and draft.form.texts["value"].startswith("dense"):
        draft.name = f"{draft.hlo}.constant"


@refiner("arith.select")
def select(draft: Draft) -> None:
    condition, then, otherwise = draft.operands
    if condition.type.shaped:
        elementwise(draft)
    elif (chosen := condition.constant) is not None:
        draft.replace([then if chosen[0] else otherwise])
    else:
        # The value that is not picked may have another size than the result.
        draft.types = [join(then.type, otherwise.type)]
        draft.retype(1, draft.types[0])
        draft.retype(2, draft.types[0])
