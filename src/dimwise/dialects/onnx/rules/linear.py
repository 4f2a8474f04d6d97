"""Matrix products and recurrent layers."""

from __future__ import annotations

from dimwise.algebra import Expr, lift
from dimwise.dialects.onnx.node import Node, onnx_rule, opset
from dimwise.rules.arithmetic.broadcasts import broadcast_to
from dimwise.rules.arithmetic.contractions import CONTRACTED, einsum, matmul
from dimwise.rules.facts import Facts
from dimwise.rules.op import Value

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


@onnx_rule("MatMul MatMulInteger QLinearMatMul")
def matrix_product(node: Node, facts: Facts) -> None:
    right = node.operands[3 if node.op_type == "QLinearMatMul" else 1]
    node.give(facts, matmul(facts, node.operand.shape, right.shape))


def gemm_of(node: Node, facts: Facts, a: Value, b: Value, addend: Value | None) -> None:
    """Since opset 29 the first operand may be a vector, or a batch of matrices."""
    facts.rank(b, 2, "the weights must be a matrix")
    if opset(facts) < 29:
        facts.rank(a, 2, "it takes matrices")
    if not a.rank:
        facts.fail("it takes no scalar")
    *rows, inner = (*a[:-2], *a[-2:][::-1]) if node.int("transA", 0) else a
    depth, columns = b[::-1] if node.int("transB", 0) else b
    facts.equal(inner, depth, CONTRACTED)
    node.give(facts, [*rows, columns])
    if addend is not None:
        broadcast_to(facts, addend.shape, [*rows, columns])


@onnx_rule("Gemm")
def gemm(node: Node, facts: Facts) -> None:
    gemm_of(node, facts, node.operands[0], node.operands[1], node.input(2))


@onnx_rule("Einsum")
def einstein_sum(node: Node, facts: Facts) -> None:
    if (shape := einsum(facts, node.attr("equation"), node.operands)) is None:
        facts.no_rule("onnx.Einsum with this equation")
    else:
        node.give(facts, shape)


@onnx_rule("GroupedMatMul")
def grouped_product(node: Node, facts: Facts) -> None:
    tokens, weights, groups = node.operands[:3]
    for value, rank in ((tokens, 2), (weights, 3), (groups, 2)):
        facts.rank(value, rank)
    depth, columns = weights[1:][:: -1 if node.int("transB", 0) else 1]
    facts.equal(tokens[1], depth, CONTRACTED)
    facts.equal(tokens[0], groups[0], "each token must have its groups")
    for bias in node.inputs(3):
        facts.equal(bias, [weights[0], columns], "each group must have a bias")
    node.give(facts, [*groups, columns])


def recur(node: Node, facts: Facts, hidden: Expr) -> Expr:
    """Relates the sequence, the states and the outputs. Returns the number of directions."""
    x, batch_first = node.operand, node.int("layout", 0)
    facts.rank(x, 3, "it takes a batch of sequences of vectors")
    steps, batch = x[:2][:: -1 if batch_first else 1]
    directions = lift(2 if node.attr("direction", "forward") == "bidirectional" else 1)
    state = [batch, directions, hidden] if batch_first else [directions, batch, hidden]
    node.give(facts, [batch, steps, directions, hidden] if batch_first else [steps, *state], state, state)
    for lengths in node.inputs(4):
        facts.equal(lengths, [batch], "there must be a length for each sequence of the batch")
    for initial in node.inputs(5, 6):
        facts.equal(initial, state, "an initial state must have the shape of the final one")
    return directions


@onnx_rule("RNN GRU LSTM")
def recurrent(node: Node, facts: Facts) -> None:
    x, weights, recurrence = node.operands[:3]
    facts.rank(recurrence, 3)
    hidden = lift(node.int("hidden_size")) if node.has("hidden_size") else recurrence[2]
    directions, rows = recur(node, facts, hidden), hidden * GATES[node.op_type]
    reason = "the weights must fit the input and the hidden size"
    facts.equal(weights, [directions, rows, x[2]], reason)
    facts.equal(recurrence, [directions, rows, hidden], reason)
    for position, width in ((3, 2 * rows), (7, 3 * hidden)):
        for given in node.inputs(position):
            facts.equal(given, [directions, width], reason)
