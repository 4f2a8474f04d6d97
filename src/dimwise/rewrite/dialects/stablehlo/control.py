"""Loops and branches keep the types of their operands, regions and results in step."""

from __future__ import annotations

from dimwise.rewrite.dialects.stablehlo.names import hlo_refiner
from dimwise.rewrite.draft import Draft
from dimwise.rewrite.retyping import join


@hlo_refiner("while")
def while_(draft: Draft) -> None:
    # Unequal types here pass the verifier, but then print as text that does not parse.
    test, body = draft.regions
    carried = [join(*types) for types in zip(test.refined, (slot.type for slot in draft.operands), strict=True)]
    for index, declared in enumerate(carried):
        draft.retype(index, declared)
    draft.types = test.arguments = body.arguments = body.yields = carried


@hlo_refiner("if", "case")
def branches(draft: Draft) -> None:
    chosen = draft.operands[0].constant
    if chosen is None:
        for region in draft.regions:
            region.yields = draft.types
    elif draft.form.name.endswith(".if"):
        draft.inline(0 if chosen[0] else 1)
    else:
        draft.inline(chosen[0] if 0 <= chosen[0] < len(draft.regions) else len(draft.regions) - 1)
