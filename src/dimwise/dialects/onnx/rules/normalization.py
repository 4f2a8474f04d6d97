"""Normalisation layers."""

from __future__ import annotations

from dimwise.algebra import ONE, product
from dimwise.dialects.onnx.node import Node, divided, is_tested, onnx_rule, opset
from dimwise.rules.arithmetic.broadcasts import broadcast_to
from dimwise.rules.facts import Facts

_PER_CHANNEL = "there must be one for each channel"


@onnx_rule("BatchNormalization")
def batch_normalization(node: Node, facts: Facts) -> None:
    x, *statistics = node.operands
    node.give(facts, x, *[statistics[0]] * 4)
    channels = (x[1:2] if node.int("spatial", 1) else x[1:]) or (ONE,)
    for statistic in statistics:
        facts.equal(statistic, channels, f"of the scales, biases, means and variances, {_PER_CHANNEL}")


@onnx_rule("InstanceNormalization")
def instance_normalization(node: Node, facts: Facts) -> None:
    x, *parameters = node.operands
    node.give(facts, x)
    for parameter in parameters:
        facts.equal(parameter, x[1:2], f"of the scales and biases, {_PER_CHANNEL}")


@onnx_rule("GroupNormalization")
def group_normalization(node: Node, facts: Facts) -> None:
    x, *parameters = node.operands
    node.give(facts, x)
    if x.rank < 2:
        facts.fail("the input needs an axis for its channels")
    groups = node.int("num_groups")
    if groups >= 1 and not is_tested(node, facts, x[1] % groups == 0, x):
        return
    divided(facts, x[1], groups, "the channels must fill whole groups")
    # Before opset 21 there is one for each group. onnxruntime broadcasts a single one.
    if node.op_type == "GroupNormalization" and opset(facts) >= 21:
        for parameter in parameters:
            broadcast_to(facts, [product(parameter)], x[1:2], f"of the scales and biases, {_PER_CHANNEL}")


# onnxruntime keeps the last in the default domain, though the specification does not have it.
@onnx_rule("LayerNormalization RMSNormalization SimplifiedLayerNormalization")
def layer_normalization(node: Node, facts: Facts) -> None:
    x = node.operand
    node.give(facts, x)
    axis = node.axis(facts, x.rank, -1)
    statistics = [*x[:axis], *[ONE] * (x.rank - axis)]
    node.give(facts, x, statistics, statistics)
    for parameter in node.inputs(1, 2):
        broadcast_to(facts, parameter.shape, x.shape, "the scale and the bias must broadcast to the input")
