"""A `!tosa.shape<4>` acts as a `tensor<4xindex>`. The dialect's other types are element types."""

from __future__ import annotations

from dimwise.ir.types import SHAPELESS, Decoded, TypeModel, type_models


class _Shape(TypeModel):
    def read(self, text: str) -> Decoded | None:
        length = text.partition("<")[2][:-1]
        return Decoded("tensor", (int(length),), "index") if length.isdecimal() else None


type_models("tosa.shape")(_Shape())
type_models("tosa.block_scaled", "tosa.mxint8")(SHAPELESS)
