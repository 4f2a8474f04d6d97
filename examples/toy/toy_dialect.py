"""A small tensor language whose functions are generic over shapes. Each op's inference is its `traits` line.

pip install ./examples/toy
xdsl-opt -p dimwise-infer examples/toy/program.mlir
"""

from math import prod

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    ContainerType,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FlatSymbolRefAttrConstr,
    IntAttr,
    ShapedType,
    TensorType,
    UnrankedTensorType,
    i64,
)
from xdsl.ir import Attribute, Dialect, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    base,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import Pure
from xdsl.universe import Universe

from dimwise.xdsl import InferShapes, calls, forward

Tensor = base(TensorType) | base(UnrankedTensorType)


@irdl_attr_definition
class BufferType(ParametrizedAttribute, TypeAttribute, ShapedType, ContainerType):
    """`!toy.buffer<2x?xf64>`. Being a ShapedType is all that dimwise needs of it."""

    name = "toy.buffer"
    shape: ArrayAttr[IntAttr]
    element: Attribute

    def get_num_dims(self):
        return len(self.shape)

    def get_shape(self):
        return tuple(size.data for size in self.shape)

    def get_element_type(self):
        return self.element

    @classmethod
    def parse_parameters(cls, parser):
        with parser.in_angle_brackets():
            sizes, element = parser.parse_ranked_shape()
        return ArrayAttr(map(IntAttr, sizes)), element

    def print_parameters(self, printer):
        sizes = "".join("?x" if size == DYNAMIC_INDEX else f"{size}x" for size in self.get_shape())
        printer.print_string(f"<{sizes}{self.element}>")


@irdl_op_definition
class ConstantOp(IRDLOperation):
    name = "toy.constant"
    value = prop_def(DenseIntOrFPElementsAttr)
    result = result_def(Tensor)
    assembly_format = "$value attr-dict `->` type($result)"

    # A keyword-only parameter gets the attribute of that name.
    traits = traits_def(Pure(), InferShapes(forward(lambda *, value: value.type.shape)))


@irdl_op_definition
class TransposeOp(IRDLOperation):
    name = "toy.transpose"
    input = operand_def(Tensor)
    result = result_def(Tensor)
    assembly_format = "$input attr-dict `:` type($input) `->` type($result)"

    traits = traits_def(Pure(), InferShapes(forward(lambda x: x[::-1])))


@irdl_op_definition
class MultiplyOp(IRDLOperation):
    """Element by element."""

    name = "toy.multiply"
    left = operand_def(Tensor)
    right = operand_def(Tensor)
    result = result_def(Tensor)
    assembly_format = "$left `,` $right attr-dict `:` type($left) `,` type($right) `->` type($result)"

    traits = traits_def(Pure(), InferShapes("SameOperandsAndResultShape"))


@irdl_op_definition
class MatmulOp(IRDLOperation):
    name = "toy.matmul"
    left = operand_def(Tensor)
    right = operand_def(Tensor)
    result = result_def(Tensor)
    assembly_format = "$left `,` $right attr-dict `:` type($left) `,` type($right) `->` type($result)"

    traits = traits_def(Pure(), InferShapes("[m, k], [k, n] -> [m, n]"))


def reshape(op, facts):
    """A full rule states facts, and so also works backward: from 3x4, an operand of 2x? must be 2x6."""
    sizes = op.ints("shape")
    facts.equal(op.result, sizes)
    facts.equal(prod(op.operand.shape), prod(sizes), "a reshape keeps the number of elements")


@irdl_op_definition
class ReshapeOp(IRDLOperation):
    name = "toy.reshape"
    input = operand_def(Tensor)
    shape = prop_def(DenseArrayBase.constr(i64))
    result = result_def(Tensor)
    assembly_format = "$input `to` $shape attr-dict `:` type($input) `->` type($result)"

    traits = traits_def(Pure(), InferShapes(reshape))


@irdl_op_definition
class RecordOp(IRDLOperation):
    """Puts the rows of two matrices into a new buffer."""

    name = "toy.record"
    first = operand_def(Tensor)
    second = operand_def(Tensor)
    result = result_def(BufferType)
    assembly_format = "$first `,` $second attr-dict `:` type($first) `,` type($second) `->` type($result)"

    traits = traits_def(InferShapes("[m, k], [n, k] -> [m + n, k]"))


@irdl_op_definition
class LoadOp(IRDLOperation):
    name = "toy.load"
    buffer = operand_def(BufferType)
    result = result_def(Tensor)
    assembly_format = "$buffer attr-dict `:` type($buffer) `->` type($result)"

    traits = traits_def(InferShapes("SameOperandsAndResultShape, SameOperandsAndResultElementType"))


@irdl_op_definition
class CallOp(IRDLOperation):
    """Unlike `func.call`, it may pass ranked tensors to a function that takes unranked ones."""

    name = "toy.call"
    callee = prop_def(FlatSymbolRefAttrConstr)
    arguments = var_operand_def(Tensor)
    outputs = var_result_def(Tensor)
    assembly_format = "$callee `(` $arguments `)` attr-dict `:` functional-type($arguments, $outputs)"

    traits = traits_def(InferShapes(calls("callee")))


@irdl_op_definition
class PrintOp(IRDLOperation):
    name = "toy.print"
    input = operand_def(Tensor)
    assembly_format = "$input attr-dict `:` type($input)"

    traits = traits_def(InferShapes())


Toy = Dialect(
    "toy", [ConstantOp, TransposeOp, MultiplyOp, MatmulOp, ReshapeOp, RecordOp, LoadOp, CallOp, PrintOp], [BufferType]
)
UNIVERSE = Universe(all_dialects={"toy": lambda: Toy})
