"""Fourier transforms and their windows. A last dimension of 1 holds real numbers, and one of 2 complex ones."""

from __future__ import annotations

from dimwise.algebra import lift
from dimwise.dialects.onnx.node import Node, axes_in, onnx_rule, opset, replaced
from dimwise.rules.arithmetic.windows import Window
from dimwise.rules.facts import Facts
from dimwise.rules.op import Value


def _real_or_complex(facts: Facts, signal: Value) -> None:
    if signal.rank < 2:
        facts.fail("a signal needs a last dimension for the parts of its numbers")
    facts.require((signal[-1] >= 1) & (signal[-1] <= 2), "a number has one part or two")


@onnx_rule("DFT")
def fourier_transform(node: Node, facts: Facts) -> None:
    x = node.operand
    facts.same_rank(x, node.result)
    _real_or_complex(facts, x)
    default = node.int("axis", 1 if opset(facts) < 20 or node.op_type == "DFTV17" else -2)
    (axis,) = axes_in(facts, [*map(facts.scalar, node.inputs(2))] or [lift(default)], x.rank)
    one_sided, inverse = node.int("onesided", 0), node.int("inverse", 0)
    to_real = one_sided and inverse
    facts.require(not to_real or x[-1] == 2, "a one-sided inverse transform takes complex numbers")
    length = facts.scalar(given) if (given := node.input(1)) else 2 * (x[axis] - 1) if to_real else x[axis]
    bins = length // 2 + 1 if one_sided and not inverse else length
    node.give(facts, replaced(x, {axis: bins, x.rank - 1: lift(1 if to_real else 2)}))


@onnx_rule("STFT")
def short_time_transform(node: Node, facts: Facts) -> None:
    signal, window, given = node.operand, node.input(2), node.input(3)
    if signal.rank != 2:  # PyTorch's exporter leaves out the last dimension, and onnxruntime takes that.
        facts.rank(signal, 3)
        _real_or_complex(facts, signal)
    if window is not None:
        facts.rank(window, 1)
    length = facts.scalar(given) if given else window[0] if window else signal[1]
    if window is not None:
        facts.equal(window[0], length, "the window must be as long as a frame")
    facts.require(length <= signal[1], "a frame must fit in the signal")
    facts.require((length >= 1) | (signal[0] == 0), "a frame cannot be empty")
    frames = Window(1, facts.scalar(node.operands[1])).positions(facts, signal[1] - length + 1)
    node.give(facts, [signal[0], frames, length // 2 + 1 if node.int("onesided", 1) else length, 2])


@onnx_rule("BlackmanWindow HammingWindow HannWindow")
def window_function(node: Node, facts: Facts) -> None:
    node.give(facts, [facts.scalar(node.operand)])


@onnx_rule("MelWeightMatrix")
def mel_weights(node: Node, facts: Facts) -> None:
    bins, length = map(facts.scalar, node.operands[:2])
    node.give(facts, [length // 2 + 1, bins])
