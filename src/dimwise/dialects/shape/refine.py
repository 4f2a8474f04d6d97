"""The shape dialect: settled shapes and witnesses become constants, and code that assumed them is inlined."""

from __future__ import annotations

from dimwise.dialects.shape.encoding import SHAPE, SIZE, WITNESS
from dimwise.ir.types import shaped_type
from dimwise.transforms.keys import literal
from dimwise.transforms.rewriter import OpRewriter, refiner


@refiner("shape.*")
def fold(rewriter: OpRewriter) -> None:
    """Extent tensors and indices are folded like all other integers. This is for the dialect's own types."""
    constants = [
        _constant(declared.text, value.constant if value else None)
        for declared, value in zip(rewriter.types, rewriter.results, strict=True)
    ]
    settled = [constant for constant in constants if constant is not None]
    if rewriter.operands and settled and len(settled) == len(constants):
        pairs = zip(settled, rewriter.types, strict=True)
        rewriter.replace([rewriter.emit(name, [], [declared], properties)[0] for (name, properties), declared in pairs])
    elif rewriter.name in ("shape.meet", "shape.max", "shape.min"):
        rewriter.keep_declared()


def _constant(kind: str, elements: list[int] | None) -> tuple[str, dict[str, str]] | None:
    if elements is None or any(element < 0 for element in elements):
        return None
    if kind == SHAPE:
        return "shape.const_shape", {"shape": literal(elements, shaped_type([len(elements)], "index"))}
    if kind == SIZE:
        return "shape.const_size", {"value": f"{elements[0]} : index"}
    return ("shape.const_witness", {"passing": "true"}) if kind == WITNESS and elements == [1] else None


@refiner("shape.debug_print")
def debug_print(rewriter: OpRewriter) -> None:
    rewriter.keep_declared()


@refiner("shape.reduce")
def reduce(rewriter: OpRewriter) -> None:
    shape = rewriter.operands[0]
    rewriter.keep_declared()
    rewriter.operands[0] = shape


@refiner("shape.assuming")
def assuming(rewriter: OpRewriter) -> None:
    if rewriter.operands[0].constant == [1]:
        rewriter.inline(0)
    else:
        rewriter.regions[0].yields = rewriter.types
