"""The builtin dialect, whose types the upstream dialects cast, measure and compute with."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.ir.types import Type
from dimwise.transforms.building import BOOL, INDEX, Builder, Materializer, Slot, materializer, materializers
from dimwise.transforms.keys import literal
from dimwise.transforms.rewriter import OpRewriter, refiner
from dimwise.transforms.traits import TAKES_BOUNDS

_PREDICATES = {"==": 0, "!=": 1, "<=": 3, ">=": 5}  # arith.cmpi's eq, ne, sle and sge
_ARITH = {
    **{"+": "addi", "-": "subi", "*": "muli", "//": "floordivsi", "min": "minsi", "max": "maxsi"},
    **{"and": "andi", "or": "ori", "select": "select"},
}


def _is_buffer_or_tensor(declared: Type) -> bool:
    return declared.dialect == "builtin" and declared.kind in ("tensor", "memref")


class Upstream(Materializer):
    def cast(self, builder: Builder, value: Slot, wanted: Type) -> Slot | None:
        # No upstream dialect has ops on tuples.
        if wanted.kind == "tuple" and (result := materializer("stablehlo").cast(builder, value, wanted)):
            return result
        # A type without a cast of its own, such as a user's or a future, gets the one that takes any types.
        name = f"{wanted.kind}.cast" if _is_buffer_or_tensor(wanted) else "builtin.unrealized_conversion_cast"
        return builder.emit(name, [value], [wanted])[0]

    def constant(self, builder: Builder, elements: Sequence[int], declared: Type) -> Slot | None:
        if declared.dialect != "builtin" or not declared.element.startswith("i"):  # It takes no `si32` or `ui32`.
            return None
        return builder.emit("arith.constant", [], [declared], {"value": literal(elements, declared)})[0]

    def size(self, builder: Builder, value: Slot, axis: int) -> Slot | None:
        if not _is_buffer_or_tensor(value.type):
            return None
        return builder.emit(f"{value.type.kind}.dim", [value, builder.constant([axis], INDEX)], [INDEX])[0]

    def compute(self, builder: Builder, operator: str, *operands: Slot) -> Slot | None:
        if operator in _PREDICATES:
            return builder.emit("arith.cmpi", operands, [BOOL], {"predicate": f"{_PREDICATES[operator]} : i64"})[0]
        return builder.emit(f"arith.{_ARITH[operator]}", operands, [operands[-1].type])[0]


materializers("builtin.*")(Upstream())
TAKES_BOUNDS.declare("builtin.*")


@refiner("builtin.unrealized_conversion_cast")
def conversion_cast(rewriter: OpRewriter) -> None:
    sources = [slot.type for slot in rewriter.operands]
    if sources and sources == rewriter.types:
        rewriter.replace(rewriter.operands)
    elif len(sources) != 1 or [declared.shape for declared in rewriter.types] != [sources[0].shape]:
        # What it means depends on its types, and a later pass pairs such casts up by them.
        rewriter.keep_declared()
