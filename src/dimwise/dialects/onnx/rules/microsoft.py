"""The fusions and quantised ops of onnxruntime's optimisers. For their attention, see `attention`."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import ONE, Expr
from dimwise.dialects.onnx.node import MICROSOFT, Node, divided, onnx_rule
from dimwise.dialects.onnx.rules import elementwise, windows
from dimwise.dialects.onnx.rules.linear import gemm_of, recur
from dimwise.rules.arithmetic.broadcasts import broadcast_to, broadcast_values
from dimwise.rules.arithmetic.concatenation import concatenate
from dimwise.rules.arithmetic.contractions import CONTRACTED, matmul
from dimwise.rules.facts import Facts
from dimwise.rules.op import Value

SAME_SHAPE = """
    QuickGelu BiasSoftmax BiasAdd BiasDropout GroupNorm SkipGroupNorm MoE QMoE QLinearSigmoid QLinearLeakyRelu
    QLinearSoftmax
"""
_PER_FEATURE = "there must be a scale and a bias for each feature"

onnx_rule("Gelu", MICROSOFT)(elementwise.unary)
onnx_rule("QuantizeLinear DequantizeLinear", MICROSOFT)(elementwise.quantize)


@onnx_rule(SAME_SHAPE, MICROSOFT)
def same_shape(node: Node, facts: Facts) -> None:
    node.give(facts, node.operand, node.operand)


@onnx_rule("BiasGelu FastGelu BiasSplitGelu", MICROSOFT)
def biased_activation(node: Node, facts: Facts) -> None:
    x = node.operand
    halves = node.op_type == "BiasSplitGelu"
    node.give(facts, [*x[:-1], divided(facts, x[-1], 2, "the features are split in two")] if halves else x)
    for bias in node.inputs(1):
        facts.equal(bias, x[-1:], "there must be a bias for each feature")


@onnx_rule("SkipLayerNormalization SkipSimplifiedLayerNormalization", MICROSOFT)
def skip_normalization(node: Node, facts: Facts) -> None:
    x = node.operand
    statistics = [*x[:-1], ONE]
    node.give(facts, x, statistics, statistics, x)
    skip = node.operands[1]
    facts.equal(skip[-2:], x[-2:], "the skipped input can differ from the input only in its batch")
    for parameter in node.inputs(2, 3, 4):
        facts.equal(parameter, x[-1:], _PER_FEATURE)
    broadcast_to(facts, skip.shape, x.shape)


@onnx_rule("EmbedLayerNormalization QEmbedLayerNormalization", MICROSOFT)
def embedding_normalization(node: Node, facts: Facts) -> None:
    tokens, words, positions = node.operand, node.operands[2], node.operands[3]
    for value in (tokens, words, positions):
        facts.rank(value, 2)
    node.give(facts, [*tokens, words[1]], tokens[:1], [*tokens, words[1]])
    for given in node.inputs(1, 7):
        facts.equal(given, tokens, "each token must have a segment and a mask")
    if node.op_type.startswith("Q") or not node.input(8):
        facts.require((tokens[0] == 0) | (tokens[1] <= positions[0]), "each position must have an embedding")


@onnx_rule("MatMulNBits MatMulBnb4", MICROSOFT)
def packed_product(node: Node, facts: Facts) -> None:
    depth, columns = (node.int(name) for name in ("KN" if node.int("transB", 1) else "NK"))
    facts.equal(node.operand[-1:], [depth], CONTRACTED)
    node.give(facts, [*node.operand[:-1], columns])


def arranged(node: Node, value: Value, side: str) -> Sequence[Expr]:
    """The shape of an operand of FusedMatMul, as it is multiplied."""
    shape = list(value)
    if node.int(f"transBatch{side}", 0) and len(shape) > 2:
        shape = [*shape[1:-1], shape[0], shape[-1]]
    return [*shape[:-2], *shape[-2:][::-1]] if node.int(f"trans{side}", 0) else shape


PRODUCTS = "FusedMatMul TransposeMatMul DynamicQuantizeMatMul MatMulIntegerToFloat MatMulInteger16 GemmFastGelu"


@onnx_rule(PRODUCTS, MICROSOFT)
def fused_product(node: Node, facts: Facts) -> None:
    node.give(facts, matmul(facts, arranged(node, node.operands[0], "A"), arranged(node, node.operands[1], "B")))


@onnx_rule("FusedGemm QGemm", MICROSOFT)
def fused_gemm(node: Node, facts: Facts) -> None:
    weights, addend = (3, 6) if node.op_type == "QGemm" else (1, 2)
    gemm_of(node, facts, node.operand, node.operands[weights], node.input(addend))


@onnx_rule("FusedConv", MICROSOFT)
def fused_convolution(node: Node, facts: Facts) -> None:
    node.give(facts, windows.convolved(node, facts, node.operands[0], node.operands[1], node.input(2)))


@onnx_rule("QLinearAdd QLinearMul QLinearWhere", MICROSOFT)
def quantised_arithmetic(node: Node, facts: Facts) -> None:
    broadcast_values(facts, node.inputs(0, 1, 4) if node.op_type == "QLinearWhere" else node.inputs(0, 3), node.results)


@onnx_rule("QLinearAveragePool", MICROSOFT)
def quantised_pool(node: Node, facts: Facts) -> None:
    if node.int("channels_last", 0):
        facts.no_rule("com.microsoft.QLinearAveragePool with channels_last")
    else:
        windows.pool(node, facts)


@onnx_rule("QLinearConcat", MICROSOFT)
def quantised_concat(node: Node, facts: Facts) -> None:
    pieces = node.operands[2::3]
    for piece in pieces:
        piece.contents = None  # They are rescaled.
    concatenate(facts, node.result, pieces, node.axis(facts, facts.same_rank(*pieces)))


@onnx_rule("QLinearGlobalAveragePool", MICROSOFT)
def quantised_global_pool(node: Node, facts: Facts) -> None:
    x = node.operand
    kept = (0, x.rank - 1 if node.int("channels_last", 0) else 1)
    node.give(facts, [size if axis in kept else ONE for axis, size in enumerate(x)])


@onnx_rule("DynamicQuantizeLSTM", MICROSOFT)
def quantised_lstm(node: Node, facts: Facts) -> None:
    for weights in node.operands[1:3]:
        facts.rank(weights, 3)
    recur(node, facts, node.operands[2][1])
    facts.equal(node.operand[2], node.operands[1][1], "the weights must fit the input")


@onnx_rule("GatherBlockQuantized", MICROSOFT)
def quantised_gather(node: Node, facts: Facts) -> None:
    x, indices = node.operands[:2]
    axis = node.axis(facts, x.rank, 0, "gather_axis")
    shape = [*x[:axis], *indices, *x[axis + 1 :]]
    if x.element == "ui8":  # Each byte packs several elements.
        shape[-1] *= 8 // node.int("bits", 4)
    node.give(facts, shape)


@onnx_rule("RelativePositionBias", MICROSOFT)
def relative_position_bias(node: Node, facts: Facts) -> None:
    facts.rank(node.operand, 2)
    node.give(facts, [1, node.operand[1], *map(facts.scalar, node.operands[1:3])])
