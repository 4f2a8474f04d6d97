"""Linear algebra and Fourier transforms."""

from __future__ import annotations

from dimwise.dialects.stablehlo.rules.common import check_axes, check_count, fields, hlo_rule
from dimwise.dialects.stablehlo.rules.traits import one_element_type
from dimwise.dialects.stablehlo.rules.types import real_part
from dimwise.rules.arithmetic.contractions import CONTRACTED, einsum, matmul
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op


@hlo_rule("dot")
def dot(op: Op, facts: Facts) -> None:
    left, right = op.operands
    if left.rank not in (1, 2) or right.rank not in (1, 2):
        facts.fail("the operands must be vectors or matrices")
    facts.equal(op.result, matmul(facts, left.shape, right.shape), "the result has the sizes that are not contracted")


def dot_dimensions(op: Op) -> list[list[int]]:
    """The batching and the contracting dimensions of the left operand, then those of the right."""
    given = fields(op, "ragged_dot_dimension_numbers" if op.name.endswith("ragged_dot") else "dot_dimension_numbers")
    given = given["dot_dimension_numbers"].fields if "dot_dimension_numbers" in given else given
    names = ("lhs_batching", "lhs_contracting", "rhs_batching", "rhs_contracting")
    return [list(given.get(f"{name}_dimensions", ())) for name in names]


def _contract(op: Op, facts: Facts) -> list[list[int]]:
    """Matches the first two operands, and returns the `dot_dimensions`."""
    left, right = op.operands[:2]
    left_batch, left_inner, right_batch, right_inner = lists = dot_dimensions(op)
    check_count(facts, right_batch, len(left_batch), "rhs_batching_dimensions")  # (C1)
    check_count(facts, right_inner, len(left_inner), "rhs_contracting_dimensions")  # (C2)
    check_axes(facts, left_batch + left_inner, left.rank, "the list for the left operand")  # (C3), (C5), (C6)
    check_axes(facts, right_batch + right_inner, right.rank, "the list for the right operand")  # (C4), (C7), (C8)
    facts.equal(left.at(left_batch), right.at(right_batch), "the batch sizes must match")  # (C9)
    facts.equal(left.at(left_inner), right.at(right_inner), CONTRACTED)  # (C10)
    return lists


@hlo_rule("dot_general")
def dot_general(op: Op, facts: Facts) -> None:
    left, right = op.operands
    left_batch, left_inner, right_batch, right_inner = _contract(op, facts)
    shape = left.at(left_batch) + left.without(*left_batch, *left_inner) + right.without(*right_batch, *right_inner)
    facts.equal(op.result, shape, "the result has the batch sizes and those that are not contracted")  # (C12)


@hlo_rule("einsum unary_einsum")
def einsum_(op: Op, facts: Facts) -> None:
    config = op.attr("einsum_config")
    if "->" not in config or (shape := einsum(facts, config, op.operands)) is None:
        return facts.no_rule(op.name)  # the specification gives this attribute no grammar
    facts.equal(op.result, shape, "the result has the sizes of its labels")


def _square(op: Op, facts: Facts) -> None:
    if op.operand.rank < 2:
        facts.fail("the operand must be a matrix, or a batch of them")
    facts.equal(op.operand[-2], op.operand[-1], "the matrix must be square")


@hlo_rule("cholesky", one_element_type)
def cholesky(op: Op, facts: Facts) -> None:
    facts.equal(op.operand, op.result, "the result has the operand's shape")  # (C1)
    _square(op, facts)  # (C2), (C3)


@hlo_rule("triangular_solve", one_element_type)  # (C1)
def triangular_solve(op: Op, facts: Facts) -> None:
    a, b = op.operands
    facts.same_rank(a, b, op.result)  # (C2)
    facts.equal(b, op.result, "the result has the shape of the right-hand side")  # (C4)
    _square(op, facts)  # (C3)
    facts.equal(a[:-2], b[:-2], "the batch sizes must match")
    facts.equal(a[-1], b[-2 if op.attr("left_side") else -1], "the right-hand side must match the matrix")


@hlo_rule("fft")
def fft(op: Op, facts: Facts) -> None:
    kind, lengths, operand, result = op.attr("fft_type"), op.ints("fft_length"), op.operand, op.result
    if operand.element is not None:  # (C2)
        part = real_part(operand.element)
        if (part == operand.element) != (kind == "RFFT"):
            facts.fail(f"{kind} takes {'real' if kind == 'RFFT' else 'complex'} numbers")
        facts.element(result, part if kind == "IRFFT" else f"complex<{part}>")
    rank = facts.same_rank(operand, result)
    if not 1 <= len(lengths) <= min(3, rank):  # (C1), (C3)
        facts.fail("fft_length must have 1 to 3 entries, and no more than the rank")
    if kind in ("FFT", "IFFT"):
        return facts.equal(result, operand, "the result has the operand's shape")  # (C5)
    real, spectrum = (operand, result) if kind == "RFFT" else (result, operand)
    facts.equal(result[:-1], operand[:-1], "only the last size changes")  # (C5)
    facts.equal(real[-len(lengths) :], lengths, "the real signal must have the sizes in fft_length")  # (C4)
    if kind == "IRFFT" and not lengths[-1]:
        # (C5) asks for 0, but the verifier and XLA take 1 as well.
        return facts.require(spectrum[-1] <= 1, "an empty signal has one frequency at most")
    facts.equal(spectrum[-1], lengths[-1] and lengths[-1] // 2 + 1, "the spectrum must have half the length, plus one")


def ragged_dot(op: Op, facts: Facts) -> None:
    """CHLO's and mhlo's. One dimension of the left operand is cut into groups."""
    left, right, groups = op.operands
    given = fields(op, "ragged_dot_dimension_numbers")
    left_batch, left_inner, right_batch, right_inner = _contract(op, facts)
    ragged, grouped = given.get("lhs_ragged_dimensions", []), given.get("rhs_group_dimensions", [])
    check_count(facts, ragged, 1, "lhs_ragged_dimensions")
    check_axes(facts, ragged, left.rank, "lhs_ragged_dimensions")
    check_axes(facts, right_batch + right_inner + grouped, right.rank, "the list for the right operand")
    free = [axis for axis in range(left.rank) if axis not in left_batch + left_inner]
    check_count(facts, grouped, int(ragged[0] in free), "rhs_group_dimensions")
    if groups.rank != 1:
        outer = left_batch + (free if ragged[0] in free else left_inner)
        facts.rank(groups, outer.index(ragged[0]) + 1, "group_sizes has the dimensions outside the ragged one")
        facts.equal(groups[:-1], left.at(outer[: groups.rank - 1]), "group_sizes must match the left operand")
    for axis in grouped:
        facts.equal(right[axis], groups[-1], "the right operand has a matrix for each group")
    shape = left.at(left_batch + free) + right.without(*right_batch, *right_inner, *grouped)
    shape = groups[-1:] + shape if ragged[0] in left_inner else shape
    facts.equal(op.result, shape, "the result has the batch sizes and those that are not contracted")
