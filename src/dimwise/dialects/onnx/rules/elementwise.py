"""Ops that keep their input's shape, or broadcast their inputs."""

from __future__ import annotations

from dimwise.algebra import ceildiv, lift
from dimwise.dialects.onnx.node import Node, onnx_rule, replaced, whole
from dimwise.dialects.onnx.rules.contents import CONTENTS
from dimwise.rules.arithmetic.broadcasts import broadcast_values
from dimwise.rules.facts import Facts
from dimwise.rules.integers import element_type
from dimwise.rules.tables import has_contents

UNARY = """
    Abs Acos Acosh Asin Asinh Atan Atanh BitCast BitwiseNot Cast CastLike Ceil Celu Clip Cos Cosh Elu Erf Exp Expm1
    Floor Gelu HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Log1p Mish Neg Not Reciprocal RegexFullMatch Relu Round
    Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu
"""
# The specification broadcasts PRelu's slope one way only; onnxruntime does both.
BROADCASTING = """
    Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mod
    Mul Or PRelu Pow StringConcat Sub Sum Where Xor
"""
_UINT32 = 12  # in TensorProto.DataType


def _compute(node: Node, facts: Facts) -> None:
    if has_contents(node.operand) and (contents := CONTENTS.get(node.op_type)):
        contents(node, facts)


@onnx_rule(f"{UNARY} Bernoulli RandomNormalLike RandomUniformLike Dropout MeanVarianceNormalization")
def unary(node: Node, facts: Facts) -> None:
    node.give(facts, node.operand, node.operand)
    _compute(node, facts)


@onnx_rule(BROADCASTING)
def broadcasting(node: Node, facts: Facts) -> None:
    broadcast_values(facts, node.operands, node.results)
    _compute(node, facts)


@onnx_rule("Identity")
def identity(node: Node, facts: Facts) -> None:
    facts.copy(node.result, node.operand)


@onnx_rule("GeGLU SwiGLU")
def gated(node: Node, facts: Facts) -> None:
    node.give(facts, node.operand)
    facts.equal(node.operands[0], node.operands[1], "a gate must have the shape of what it gates")


@onnx_rule("Softmax LogSoftmax Hardmax LpNormalization LogCumSumExp")
def along_axis(node: Node, facts: Facts) -> None:
    node.give(facts, node.operand)
    if node.has("axis") and node.operand.ranked:
        node.axis(facts, node.operand.rank)


@onnx_rule("CumSum CumProd LRN ReverseSequence Trilu")
def same_as_first(node: Node, facts: Facts) -> None:
    node.give(facts, node.operand)
    if node.op_type == "ReverseSequence":
        batch = node.operand[node.axis(facts, node.operand.rank, 1, "batch_axis")]
        facts.equal(node.operands[1], [batch], "there must be a length for each sequence of the batch")


@onnx_rule("QuantizeLinear DequantizeLinear")
def quantize(node: Node, facts: Facts) -> None:
    x, scale = node.operands[:2]
    node.give(facts, x)
    if block := node.int("block_size", 0):
        axis = node.axis(facts, x.rank, 1)
        blocks = replaced(x, {axis: ceildiv(x[axis], lift(block))})
        if scale.rank > 1:
            facts.equal(scale, blocks, "there must be a scale for each block")
    elif scale.rank == 1 and -x.rank <= node.int("axis", 1) < x.rank:
        along = x[node.int("axis", 1)]
        facts.require((scale[0] == 1) | (scale[0] == along), "there must be one scale, or one for each slice")


@onnx_rule("DynamicQuantizeLinear")
def dynamic_quantize(node: Node, facts: Facts) -> None:
    node.give(facts, node.operand, (), ())


@onnx_rule("Pack Unpack")
def pack(node: Node, facts: Facts) -> None:
    x, packs = node.operand, node.op_type == "Pack"
    axis, group = node.axis(facts, x.rank, -1), node.int("group_size", 1)
    if not 1 <= group < 64:
        facts.fail("a group must have between 1 and 63 codes")
    bits = node.int("bits") if node.has("bits") else (node.int("radix") ** group - 1).bit_length()
    count, stored = x[axis] if packs else whole(facts, node.operands[1]), element_type(x)
    word = (32 if node.int("output_type", 0) == _UINT32 else 8) if packs else stored.width if stored else 8
    words = ceildiv(ceildiv(count, lift(group)) * bits, lift(word))
    node.give(facts, replaced(x, {axis: words if packs else count}))
    if not packs:
        facts.equal(x[axis], words, "the packed words must hold just so many codes")
