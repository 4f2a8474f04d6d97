"""Refining ONNX's ops in MLIR. They take tensors of any shape. A `.onnx` file is refined by its host."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.dialects.onnx.node import spellings
from dimwise.dialects.onnx.rules.control import branches
from dimwise.dialects.scf.refine import branch
from dimwise.ir.graph import make_op_key
from dimwise.ir.types import Type
from dimwise.transforms.building import Builder, Materializer, Slot, materializers
from dimwise.transforms.rewriter import OpRewriter, refiner
from dimwise.transforms.traits import CONSTANT


class _OnnxOps(Materializer):
    """For onnx-mlir, which has no cast between shapes, but lets an op's result state more or less than its operand."""

    takes_builtin_types = True

    def cast(self, builder: Builder, value: Slot, wanted: Type) -> Slot | None:
        return builder.emit("onnx.Identity", [value], [wanted])[0] if wanted.kind == "tensor" else None

    def constant(self, builder: Builder, elements: Sequence[int], declared: Type) -> Slot | None:
        if declared.kind != "tensor" or not declared.width or declared.dynamic or len(declared.shape or ()) > 1:
            return None
        texts = [str(bool(element)).lower() if declared.width == 1 else str(element) for element in elements]
        listed = f"[{', '.join(texts)}]" if declared.shape and texts else "".join(texts)
        key = make_op_key("onnx.Constant", (), [declared], "", f"value = dense<{listed}> : {declared.text}")
        return builder.add(key, [])[0]


materializers("onnx.*")(_OnnxOps())
CONSTANT.declare(*spellings("Constant"))


@refiner(*spellings("If"))
def if_(rewriter: OpRewriter) -> None:
    test = rewriter.operands[0].constant
    branch(rewriter, branches(rewriter.name)[not test[0]] if test else None)
