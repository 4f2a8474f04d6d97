"""Ops that read or write elements, ask for sizes, or change only the type."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import Cond, Expr, all_of, any_of
from dimwise.dialects.tensor.rules.contents import holds_elements_like, is_known_number
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import declare, rule, terminators
from dimwise.rules.results import result_counts
from dimwise.rules.tables import MAX_TABULATED, pick, read_slice, small_shape, table, write_slice

terminators("tensor.yield")
result_counts("tensor.parallel_insert_slice")(0)
result_counts("tensor.*")(1)
declare(["tensor.cast"], lambda op, facts: facts.copy(op.result, op.operand, "a cast cannot change a size"))
declare(["tensor.bitcast"], lambda op, facts: facts.equal(op.result, op.operand, "a cast cannot change a size"))


def bounds_checks(value: Value, indices: Sequence[Value], facts: Facts) -> list[Cond]:
    """For each index, that it lies within its dimension."""
    facts.rank(value, len(indices), "there must be one index for each dimension")
    return [(index >= 0) & (index < size) for index, size in zip(map(facts.scalar, indices), value, strict=True)]


def may_need_bounds(value: Value, indices: Sequence[Value], facts: Facts) -> None:
    if facts.options.audited:  # Reading an index may make a symbol.
        facts.may_need(all_of(bounds_checks(value, indices, facts)), "an index must lie within its dimension")


def _point(value: Value, indices: Sequence[Value], facts: Facts) -> list[Expr] | None:
    """The indices of an element, if it is known to exist.

    That is not required: an access to a tensor may be hoisted above its guard, and its result then goes unused.
    """
    point = [index.contents[0] for index in indices if index.contents]
    return point if len(point) == len(indices) and facts.decide(all_of(bounds_checks(value, indices, facts))) else None


@rule("tensor.extract")
def extract(op: Op, facts: Facts) -> None:
    source, *indices = op.operands
    facts.rank(source, len(indices), "there must be one index for each dimension")
    may_need_bounds(source, indices, facts)
    if op.result.type is None:
        facts.single(op.result, source)
    holds_elements_like(facts, source, op.result)
    if (cells := table(facts, source)) and (point := _point(source, indices, facts)) is not None:  # noqa: SIM102
        if len(cells.cells) <= MAX_TABULATED or all(index.value is not None for index in point):
            read_slice(facts, op.result, source, point, (), ())


@rule("tensor.insert")
def insert(op: Op, facts: Facts) -> None:
    element, destination, *indices = op.operands
    facts.rank(destination, len(indices), "there must be one index for each dimension")
    may_need_bounds(destination, indices, facts)
    like_destination(op.result, destination, facts)
    if not is_known_number(element) or small_shape(facts, destination) is None:
        return
    if (point := _point(destination, indices, facts)) is not None:
        write_slice(facts, op.result, destination, element, point, (), ())


def like_destination(result: Value, destination: Value, facts: Facts) -> None:
    facts.alike(result, destination, "the result must have the shape of its destination")
    if result.type is None:
        result.encoding = destination.encoding


@rule("tensor.dim")
def dim(op: Op, facts: Facts) -> None:
    source, axis = op.operand, facts.scalar(op.operands[1])
    facts.single(op.result, "index")
    if not source.ranked:
        facts.contents(op.result, [facts.unknown("it is a size of a value of unknown rank")])
    facts.require((axis >= 0) & (axis < source.rank), "the dimension must exist")
    if source.rank:
        facts.contents(op.result, [pick(source.shape, axis)])


@rule("tensor.rank")
def rank(op: Op, facts: Facts) -> None:
    facts.single(op.result, "index")
    if not op.operand.ranked:
        facts.contents(op.result, [facts.unknown("it is the rank of a value of unknown rank")])
    facts.contents(op.result, [op.operand.rank])


def _gathered(op: Op, facts: Facts, whole: Value, indices: Value, slices: Value, attribute: str) -> None:
    """`slices` holds one slice of `whole` for each tuple of coordinates. The indexed axes are 1, or left out."""
    axes = op.ints(attribute)
    facts.equal(indices[-1], len(axes), "there must be one coordinate for each indexed dimension")
    batch = indices[:-1]
    no_indices = any_of(size == 0 for size in batch)
    for axis in axes:
        facts.require(no_indices | (whole[axis] >= 1), f"dimension {axis} is indexed, so it cannot be empty")
    reduced = slices.ranked and slices.rank < len(batch) + whole.rank
    rest = whole.without(*axes) if reduced else [1 if axis in axes else size for axis, size in enumerate(whole)]
    facts.equal(slices, [*batch, *rest], "there must be one whole slice for each tuple of coordinates")


@rule("tensor.gather")
def gather(op: Op, facts: Facts) -> None:
    facts.element(op.result, op.operand)
    _gathered(op, facts, op.operand, op.operands[1], op.result, "gather_dims")


@rule("tensor.scatter")
def scatter(op: Op, facts: Facts) -> None:
    source, destination, indices = op.operands
    like_destination(op.result, destination, facts)
    _gathered(op, facts, destination, indices, source, "scatter_dims")
