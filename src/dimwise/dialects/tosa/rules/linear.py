"""Matrix products and Fourier transforms."""

from __future__ import annotations

from dimwise.dialects.tosa.rules.common import has_scales, keeps_element, tosa_rule
from dimwise.rules.arithmetic.broadcasts import expands_to
from dimwise.rules.arithmetic.contractions import CONTRACTED, matmul
from dimwise.rules.facts import Facts
from dimwise.rules.integers import is_power_of_two
from dimwise.rules.op import Op
from dimwise.rules.results import result_counts
from dimwise.rules.traits import same_shape


@tosa_rule("matmul matmul_t")
def matrix_product(op: Op, facts: Facts) -> None:
    """MLIR broadcasts any batch dimensions, where TOSA 1.0 has exactly one that must match."""
    left, right = op.operand.shape, op.operands[1].shape
    if min(len(left), len(right)) < 2:
        facts.fail("the operands must be matrices")
    if op.name == "tosa.matmul_t":
        right = (*right[:-2], right[-1], right[-2])
    facts.equal(op.result, matmul(facts, left, right), "the result has the rows of A and the columns of B")


@tosa_rule("matmul_t_block_scaled")
def block_scaled_product(op: Op, facts: Facts) -> None:
    left, left_scales, right, right_scales = op.operands
    for data, scales in ((left, left_scales), (right, right_scales)):
        facts.rank(data, 3)
        has_scales(op, facts, data, scales)
    facts.equal(left[2], right[2], CONTRACTED)
    expands_to(facts, right[0], left[0], "B must have the batch size of A, or 1")
    facts.equal(op.result, [left[0], left[1], right[1]], "the result has the rows of A and of B")


@tosa_rule("fft2d rfft2d", keeps_element)
def fft(op: Op, facts: Facts) -> None:
    facts.rank(op.operand, 3)
    same_shape(op.operands, facts, "the real and the imaginary parts must have one shape")
    batch, height, width = op.operand
    for size in (height, width):
        facts.require(is_power_of_two(size), "the height and the width must be powers of two")
    for result in op.results:
        facts.equal(result, [batch, height, width // 2 + 1 if op.name == "tosa.rfft2d" else width])


result_counts("tosa.fft2d", "tosa.rfft2d")(2)
