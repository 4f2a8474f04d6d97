"""Ops that move elements."""

from __future__ import annotations

from dimwise.algebra import Expr, all_of, choice, lift
from dimwise.dialects.tosa.rules.common import block_size, has_scales, in_blocks, keeps_element, tosa_rule
from dimwise.dialects.tosa.rules.elementwise import axis_of
from dimwise.rules.arithmetic.concatenation import concatenate
from dimwise.rules.arithmetic.reshapes import reshaped, same_count
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import DYNAMIC
from dimwise.rules.results import result_counts

OPEN = -1  # In a shape operand, MLIR's mark of an entry that is left to be inferred.
_AS_GIVEN = "the result has the shape that its operand gives"


def entries(facts: Facts, shape: Value) -> list[Expr]:
    """A shape operand's elements. Some exporters write an open one as MLIR's dynamic size."""
    return [lift(OPEN) if entry.value == DYNAMIC else entry for entry in facts.elements(shape)]


def _or_unknown(facts: Facts, given: list[Expr], why: str) -> list[Expr]:
    """For entries that nothing else determines if they are open."""
    return [facts.unknown(why) if entry.value == OPEN else entry for entry in given]


@tosa_rule("concat", keeps_element)
def concat(op: Op, facts: Facts) -> None:
    facts.same_rank(*op.operands, op.result)
    concatenate(facts, op.result, op.operands, axis_of(op, facts))


@tosa_rule("pad", keeps_element)
def pad(op: Op, facts: Facts) -> None:
    padding = _or_unknown(facts, entries(facts, op.operands[1]), "the padding is -1")
    facts.rank(op.operand, len(padding) // 2, "there must be padding for each dimension")
    for amount in padding:
        facts.require(amount >= 0, "padding cannot be negative")
    padded = [low + size + high for low, size, high in zip(padding[::2], op.operand, padding[1::2], strict=True)]
    facts.equal(op.result, padded, "the result is the input with its padding")


def _reshape(op: Op, facts: Facts) -> None:
    sizes = entries(facts, op.operands[-1])
    facts.rank(op.result, len(sizes), _AS_GIVEN)
    for size, given in zip(op.result, sizes, strict=True):
        if facts.surely(given >= 0):  # This much holds even at an unknown rank of the input.
            facts.equal(size, given, _AS_GIVEN)
    if sum(size.value == OPEN for size in sizes) > 1:
        return same_count(facts, op.operand.shape, op.result.shape)
    return facts.equal(op.result, reshaped(facts, op.operand.shape, sizes), _AS_GIVEN)


@tosa_rule("reshape", keeps_element)
def reshape(op: Op, facts: Facts) -> None:
    _reshape(op, facts)
    facts.contents(op.result, op.operand.contents)


@tosa_rule("reshape_block_scaled")
def reshape_blocks(op: Op, facts: Facts) -> None:
    _reshape(op, facts)
    if len(op.results) == 2:
        has_scales(op, facts, op.operand, op.operands[1])
        facts.equal(op.results[1], in_blocks(facts, [facts.resolve(size) for size in op.result], block_size(op)))


@tosa_rule("slice", keeps_element)
def slice_(op: Op, facts: Facts) -> None:
    """A size of -1 takes the rest of its dimension. A start of -1 says nothing."""
    starts = _or_unknown(facts, entries(facts, op.operands[1]), "the slice's start is -1")
    sizes = entries(facts, op.operands[2])
    for value in (op.operand, op.result):
        facts.rank(value, len(sizes), "a slice must have a start and a size for each dimension")
    for axis, (extent, start, size) in enumerate(zip(op.operand, starts, sizes, strict=True)):
        facts.require(start >= 0, "a slice cannot start before its dimension")
        length = size if facts.surely(size >= 0) else choice(size == OPEN, extent - start, size)
        facts.equal(op.result[axis], length, "a slice has the sizes given for it")
        facts.require(start + length <= extent, f"the slice must lie within dimension {axis}")


@tosa_rule("tile", keeps_element)
def tile(op: Op, facts: Facts) -> None:
    multiples = entries(facts, op.operands[1])
    for value in (op.operand, op.result):
        facts.rank(value, len(multiples), "there must be a multiple for each dimension")
    for size, tiled, times in zip(op.operand, op.result, multiples, strict=True):
        if times.value != OPEN:
            facts.equal(tiled, size * times, "a size is repeated as often as its multiple says")


@tosa_rule("transpose", keeps_element)
def transpose(op: Op, facts: Facts) -> None:
    permutation = op.ints("perms")
    facts.rank(op.operand, len(permutation), "the permutation must name each dimension")
    facts.equal(op.result, op.operand.at(permutation), "the result has the permuted sizes")


def _indexed(facts: Facts, values: Value, indices: Value) -> None:
    facts.rank(values, 3)
    facts.rank(indices, 2)
    facts.equal(indices[0], values[0], "the indices and the values must have the same batch size")


def _may_need_rows(facts: Facts, values: Value, indices: Value, rows: Expr | int = 1) -> None:
    starts = indices.contents
    inside = starts is not None and all_of((start >= 0) & (start + rows <= values[1]) for start in starts)
    facts.may_need(inside, "an index must lie within the rows")


@tosa_rule("gather row_gather row_gather_block_scaled", keeps_element)
def gather(op: Op, facts: Facts) -> None:
    """Each result is gathered from the operand in its place. The row count, if any, comes last."""
    indices = op.operands[len(op.results)]
    rows = lift(1) if op.name == "tosa.gather" else facts.scalar(op.operands[-1])
    for values, result in zip(op.operands, op.results, strict=False):
        _indexed(facts, values, indices)
        facts.require((rows >= 1) & (rows <= values[1]), "each index takes at least one row, and at most all")
        _may_need_rows(facts, values, indices, rows)
        facts.equal(result, [values[0], indices[1] * rows, values[2]], "the result has the rows of each index")
    if len(op.results) == 2:
        has_scales(op, facts, op.operand, op.operands[1])


@tosa_rule("scatter", keeps_element)
def scatter(op: Op, facts: Facts) -> None:
    values, indices, updates = op.operands
    _indexed(facts, values, indices)
    facts.equal(updates, [*indices, values[2]], "there must be a row of updates for each index")
    facts.require(indices[1] <= values[1], "no row may be written twice, so there cannot be more indices than rows")
    _may_need_rows(facts, values, indices)
    facts.equal(op.result, values, "the result has the shape of the values")


result_counts("tosa.reshape_block_scaled")(lambda op_key, regions: len(op_key.operand_types) - 1)
result_counts("tosa.row_gather_block_scaled")(lambda op_key, regions: len(op_key.operand_types) - 2)
