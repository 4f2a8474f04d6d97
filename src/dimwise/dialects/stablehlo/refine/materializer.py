"""Casts, constants and size arithmetic in StableHLO or mhlo. Sizes are held in `tensor<i32>`."""

from __future__ import annotations

import re
from collections.abc import Sequence

from dimwise.ir.types import TOKEN, Type, parse_type
from dimwise.transforms.building import Builder, Materializer, Slot, materializers
from dimwise.transforms.keys import literal
from dimwise.transforms.retyping import bounds_encodings
from dimwise.transforms.traits import CONSTANT, HAS_EFFECT, TAKES_BOUNDS

DIALECTS = ("stablehlo", "mhlo")
DIRECTIONS = {"==": "EQ", "!=": "NE", "<": "LT", "<=": "LE", ">": "GT", ">=": "GE"}
_OPERATORS = {"+": "add", "-": "subtract", "*": "multiply", "min": "minimum", "max": "maximum"}
_ELEMENT = re.compile(r"i1|u?i(?:2|4|8|16|32|64)|b?f16|f32|f64|f[468]E\w+|complex<f(?:32|64)>|!quant\.uniform<.*")


def _is_ranked_tensor(declared: Type) -> bool:
    return declared.dialect == "builtin" and declared.kind == "tensor" and declared.shape is not None


def is_hlo(builder: Builder, declared: Type) -> bool:
    """Whether the program is in an HLO dialect whose constants and conversions take this type."""
    plain = declared.element != "index" and not declared.element.startswith("!")
    sized = declared.width in (0, 1, 2, 4, 8, 16, 32, 64)
    return builder.native in DIALECTS and _is_ranked_tensor(declared) and plain and sized


class _Hlo(Materializer):
    takes_builtin_types = True
    size_type = parse_type("tensor<i32>")

    def __init__(self, dialect: str) -> None:
        self._dialect = dialect

    def _op(self, builder: Builder, name: str, operands: Sequence[Slot], result: Type, **properties: str) -> Slot:
        return builder.emit(f"{self._dialect}.{name}", operands, [result], properties)[0]

    def cast(self, builder: Builder, value: Slot, wanted: Type) -> Slot | None:
        if wanted.kind == "tuple" and all(_is_ranked_tensor(of) or of.model is TOKEN for of in value.type.leaves):
            parts = [
                builder.cast(self._op(builder, "get_tuple_element", [value], member, index=f"{i} : i32"), target)
                for i, (member, target) in enumerate(zip(value.type.parts, wanted.parts, strict=True))
            ]
            return self._op(builder, "tuple", parts, wanted)
        converts = is_hlo(builder, wanted) and is_hlo(builder, value.type)
        return self._op(builder, "convert", [value], wanted) if converts else None

    def constant(self, builder: Builder, elements: Sequence[int], declared: Type) -> Slot | None:
        if not is_hlo(builder, declared) or declared.element.startswith("si"):
            return None
        return self._op(builder, "constant", [], declared, value=literal(elements, declared))

    def size(self, builder: Builder, value: Slot, axis: int) -> Slot | None:
        if not _is_ranked_tensor(value.type) or not _ELEMENT.fullmatch(value.type.element):
            return None
        return self._op(builder, "get_dimension_size", [value], self.size_type, dimension=f"{axis} : i64")

    def compute(self, builder: Builder, operator: str, *operands: Slot) -> Slot:
        def apply(name: str, *values: Slot) -> Slot:
            return self._op(builder, name, values, values[-1].type)

        if operator in DIRECTIONS:
            direction = f"#{self._dialect}<comparison_direction {DIRECTIONS[operator]}>"
            return self._op(builder, "compare", operands, parse_type("tensor<i1>"), comparison_direction=direction)
        if operator != "//":
            return apply(_OPERATORS.get(operator, operator), *operands)
        # `divide` truncates, which gives one too many where there is a remainder and its sign is not the divisor's.
        signs = apply("multiply", apply("sign", apply("remainder", *operands)), apply("sign", operands[1]))
        quotient = apply("divide", *operands)
        return apply("add", quotient, apply("minimum", signs, builder.constant([0], self.size_type)))


CONSTANT.declare("stablehlo.constant", "mhlo.constant")
HAS_EFFECT("stablehlo.custom_call", "mhlo.custom_call")(lambda op_key: op_key.get("has_side_effect"))
TAKES_BOUNDS.declare("stablehlo.*", "mhlo.*")
bounds_encodings("stablehlo.*")("#stablehlo.bounds<{}>")
bounds_encodings("mhlo.*")("#mhlo.type_extensions<bounds = [{}]>")
materializers.entries.update({f"{dialect}.*": _Hlo(dialect) for dialect in DIALECTS})
