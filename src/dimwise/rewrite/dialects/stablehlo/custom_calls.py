"""The custom calls with which JAX carries dynamic shapes."""

from __future__ import annotations

from dimwise.ir.syntax import split_commas
from dimwise.rewrite.dialects.stablehlo.names import hlo_refiner
from dimwise.rewrite.draft import Draft, refiner


@refiner("@shape_assertion")
def shape_assertion(draft: Draft) -> None:
    if draft.operands[0].constant == [1]:
        draft.replace([])


@hlo_refiner("custom_call")
def custom_call(draft: Draft) -> None:
    shapes = draft.ints("indices_of_shape_operands")
    if not shapes or any(wanted.dynamic for wanted in draft.wanted):
        return
    draft.drop("indices_of_shape_operands")
    if (layouts := draft.form.texts.get("operand_layouts")) is not None:
        kept = [layout for i, layout in enumerate(split_commas(layouts[1:-1])) if i not in shapes]
        draft.set("operand_layouts", f"[{', '.join(kept)}]")
    draft.operands = [slot for i, slot in enumerate(draft.operands) if i not in shapes]
