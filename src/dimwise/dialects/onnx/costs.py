"""The costs of ONNX's ops."""

from __future__ import annotations

from collections.abc import Callable

from dimwise.algebra import ZERO, Expr
from dimwise.costs.hooks import Factors, Role, multiply_adds, not_counted, roles
from dimwise.dialects.onnx.node import MICROSOFT, Node, spellings
from dimwise.dialects.onnx.rules.elementwise import BROADCASTING, UNARY
from dimwise.dialects.onnx.rules.linear import GATES
from dimwise.dialects.onnx.rules.microsoft import PRODUCTS, arranged
from dimwise.dialects.onnx.rules.reductions import REDUCTIONS
from dimwise.rules.op import Value

for _role, _op_types in {
    Role.RENAME: "Identity",
    Role.VIEW: "Reshape Flatten Squeeze Unsqueeze Transpose Expand Slice Split Dropout",
    Role.ELEMENTWISE: f"{UNARY} {BROADCASTING} ConstantOfShape Range Trilu QuantizeLinear DequantizeLinear",
    Role.REDUCTION: f"{REDUCTIONS} ArgMax ArgMin",
    Role.UPDATE: "Scatter ScatterElements ScatterND TensorScatter",
    Role.CONSTANT: "Constant",
}.items():
    roles(*spellings(_op_types))(_role)
roles(*spellings("Gelu BiasGelu FastGelu QuickGelu BiasAdd", MICROSOFT))(Role.ELEMENTWISE)

multiply_adds(*spellings("DFT STFT Det LinearAttention"), *spellings("MoE QMoE", MICROSOFT))(not_counted)

Counter = Callable[[Node], Factors | None]


def _counts(op_types: str, fusions: str = "") -> Callable[[Counter], object]:
    names = [*spellings(op_types), *spellings(fusions, MICROSOFT)]
    return lambda count: multiply_adds(*names)(lambda op: count(Node(op)))


@_counts("Gemm MatMul MatMulInteger QLinearMatMul GroupedMatMul", f"{PRODUCTS} FusedGemm QGemm MatMulNBits MatMulBnb4")
def _product(node: Node) -> Factors:
    return [*node.result, arranged(node, node.operand, "A")[-1]]


@_counts("Conv ConvInteger QLinearConv DeformConv", "FusedConv")
def _convolution(node: Node) -> Factors:
    """Taps that fall on padding count, as runtimes compute them."""
    return [*node.result, *node.operands[3 if node.op_type == "QLinearConv" else 1][1:]]


@_counts("ConvTranspose")
def _transposed_convolution(node: Node) -> Factors:
    return [*node.operand, *node.operands[1][1:]]


@_counts("CausalConvWithState")
def _causal_convolution(node: Node) -> Factors:
    return [*node.operand, node.operands[1][2]]


@_counts("Einsum")
def _einsum(node: Node) -> Factors | None:
    """With more than two operands, the work depends on the order in which they are contracted."""
    if len(node.operands) != 2:
        return None if len(node.operands) > 2 else [ZERO]
    inputs, arrow, output = node.attr("equation").replace(" ", "").partition("->")
    summed: dict[str, Expr] = {}
    for term, operand in zip(inputs.split(","), node.operands, strict=True):
        before, _, after = term.partition("...")
        for label, size in [*zip(before, operand, strict=False), *zip(after[::-1], operand[::-1], strict=False)]:
            if (label not in output if arrow else inputs.count(label) > 1) and (size.value != 1 or label not in summed):
                summed[label] = size
    return [*node.result, *summed.values()]


@_counts("RNN GRU LSTM", "DynamicQuantizeLSTM")
def _recurrent(node: Node) -> Factors:
    x, recurrence = node.operand, node.operands[2]
    hidden = recurrence[2 if node.op_type in GATES else 1]
    return [*x[:2], recurrence[0], hidden * GATES.get(node.op_type, 4), x[2] + hidden]


def _length(value: Value | None) -> Expr:
    return ZERO if value is None else value[1 if value.rank == 5 else -2]


def _hidden(value: Value) -> Expr:
    return value[2] if value.rank == 3 else value[1] * value[3] if value.rank == 4 else value[2] * value[4]


@_counts("Attention", "Attention QAttention MultiHeadAttention GroupQueryAttention")
def _attention(node: Node) -> Factors:
    """Each query meets each key, and then weighs each value."""
    x, output, op_type = node.operand, node.result, node.op_type
    if op_type in ("Attention", "QAttention") and node.has("num_heads"):  # It projects its input first.
        weights, past = node.operands[1], node.input(8 if op_type == "QAttention" else 4)
        keys = x[1] + (past[3] if past else 0)
        return [*x[:2], weights[0] * weights[1] + keys * ((weights[1] - output[2]) // 2 + output[2])]
    past = node.input({"Attention": 4, "MultiHeadAttention": 6, "GroupQueryAttention": 3}[op_type])
    keys = _length(node.input(1) or x) + _length(past)
    queried = _hidden(output if op_type == "GroupQueryAttention" else x)
    return [x[0], _length(x), keys, queried + _hidden(output)]
