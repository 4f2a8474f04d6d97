"""onnx-mlir's types, which the ONNX host uses too. An optional is read as a sequence of at most one item."""

from __future__ import annotations

from dimwise.ir.types import SHAPELESS, Decoded, TypeModel, parse_type, type_models


class _Sequence(TypeModel):
    """`!onnx.Seq<tensor<?xf32>>`. onnx-mlir may add a length after the item's type."""

    def read(self, text: str) -> Decoded | None:
        item = text.partition("<")[2][:-1]
        return Decoded("list", item=parse_type(item[: item.rfind(">") + 1])) if ">" in item else None


type_models("onnx.Seq", "onnx.Opt")(_Sequence())
type_models("onnx.String")(SHAPELESS)
