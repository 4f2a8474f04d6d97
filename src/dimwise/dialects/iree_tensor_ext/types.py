"""`!iree_tensor_ext.dispatch.tensor<readonly:tensor<?x64xf32>>` is how a dispatch sees a tensor, and has its shape."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.ir.types import Decoded, Type, TypeModel, parse_type, type_models


class _DispatchTensor(TypeModel):
    def read(self, text: str) -> Decoded | None:
        access, _, inner = text.partition(":")
        if not inner:
            return None
        held = parse_type(inner[:-1])
        return Decoded("tensor", held.shape, held.element, held.encoding, mutable=not access.endswith("readonly"))

    def write(self, declared: Type, shape: Sequence[int | None] | None, encoding: str) -> str:
        access, _, inner = declared.text.partition(":")
        return f"{access}:{parse_type(inner[:-1]).with_shape(shape, encoding)}>"


type_models("iree_tensor_ext.dispatch.tensor")(_DispatchTensor())
