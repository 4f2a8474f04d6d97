"""The shape dialect: settled shapes and witnesses become constants, and code that assumed them is inlined."""

from __future__ import annotations

from dimwise.ir.types import shaped_type
from dimwise.rewrite.draft import Draft, refiner
from dimwise.rewrite.forms import literal
from dimwise.rules.dialects.shape.held import SHAPE, SIZE, WITNESS


@refiner("shape.*")
def fold(draft: Draft) -> None:
    """Extent tensors and indices are folded like all other integers. This is for the dialect's own types."""
    constants = [
        _constant(declared.text, value.constant if value else None)
        for declared, value in zip(draft.types, draft.results, strict=True)
    ]
    settled = [constant for constant in constants if constant is not None]
    if draft.operands and settled and len(settled) == len(constants):
        pairs = zip(settled, draft.types, strict=True)
        draft.replace([draft.emit(name, [], [declared], properties)[0] for (name, properties), declared in pairs])
    elif draft.name in ("shape.meet", "shape.max", "shape.min"):
        draft.keep_declared()


def _constant(kind: str, elements: list[int] | None) -> tuple[str, dict[str, str]] | None:
    if elements is None or any(element < 0 for element in elements):
        return None
    if kind == SHAPE:
        return "shape.const_shape", {"shape": literal(elements, shaped_type([len(elements)], "index"))}
    if kind == SIZE:
        return "shape.const_size", {"value": f"{elements[0]} : index"}
    return ("shape.const_witness", {"passing": "true"}) if kind == WITNESS and elements == [1] else None


@refiner("shape.debug_print")
def debug_print(draft: Draft) -> None:
    draft.keep_declared()


@refiner("shape.reduce")
def reduce(draft: Draft) -> None:
    shape = draft.operands[0]
    draft.keep_declared()
    draft.operands[0] = shape


@refiner("shape.assuming")
def assuming(draft: Draft) -> None:
    if draft.operands[0].constant == [1]:
        draft.inline(0)
    else:
        draft.regions[0].yields = draft.types
