"""The ops that build shapes and sizes, and take them apart."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce

from dimwise.algebra import ONE, Cond, Expr, choice, floordiv_nonzero, lift, maximum, minimum, product
from dimwise.dialects.shape.encoding import (
    SHAPE,
    SIZE,
    VALUE_SHAPE,
    Extents,
    a_shape,
    a_size,
    aligned_extents,
    all_broadcastable,
    all_equal,
    give_length,
    give_shape,
    give_size,
    gives,
    may_be_error,
    read,
    typed,
)
from dimwise.ir.types import parse_type
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.integers import wrap
from dimwise.rules.op import Op, RankUnknown, Value
from dimwise.rules.ranges import take_results
from dimwise.rules.registry import declare, flow_rule, rule, terminators
from dimwise.rules.results import as_yielded, result_counts
from dimwise.rules.signless import require_of_sizes
from dimwise.rules.tables import pick
from dimwise.rules.values import scalar

_FOLDS: dict[str, Callable[[Expr, Expr], Expr]] = {
    **dict.fromkeys(("shape.add", "arith.addi", "index.add"), operator.add),
    **dict.fromkeys(("shape.mul", "arith.muli", "index.mul"), operator.mul),
    **dict.fromkeys(("shape.max", "arith.maxsi", "index.maxs"), maximum),
    **dict.fromkeys(("shape.min", "arith.minsi", "index.mins"), minimum),
}

terminators("shape.yield", "shape.return", "shape.assuming_yield")
result_counts("shape.func", "shape.function_library")(0)
result_counts("shape.split_at")(2)
result_counts("shape.assuming", "shape.reduce")(as_yielded)
declare(["shape.func", "shape.function_library"], pure=False)
declare(["shape.const_size"], typed(SIZE), lambda op, facts: give_size(facts, op.result, lift(op.int("value"))))


@gives(a_shape, "shape.const_shape")
def const_shape(op: Op, facts: Facts) -> None:
    give_shape(facts, op.result, [lift(extent) for extent in op.ints("shape")])


def _sizes(value: Value) -> Extents:
    """A dialect's own shaped type has a shape that cannot be read."""
    if not value.shaped:
        raise RankUnknown
    return value.shape


@gives(a_shape, "shape.shape_of")
def shape_of(op: Op, facts: Facts) -> None:
    if op.operand.element == VALUE_SHAPE:
        [extents], valid = read(facts, op.operand)
        give_shape(facts, op.result, extents, valid)
        return
    if not op.operand.ranked and not may_be_error(op.result) and (rank := op.result[0].value) is not None:
        facts.rank(op.operand, rank)
    give_shape(facts, op.result, _sizes(op.operand))


@gives(a_size, "shape.dim", "shape.get_extent")
def extent(op: Op, facts: Facts) -> None:
    if op.name == "shape.dim":
        extents = _sizes(op.operand)
        [[index]], valid = read(facts, op.operands[1])
    else:
        [extents, [index]], valid = read(facts, *op.operands)
    inside = valid & (index >= 0) & (index < len(extents))
    give_size(facts, op.result, pick(extents or [ONE], index), inside, "the index must be less than the rank")


@gives(a_size, "shape.rank")
def rank(op: Op, facts: Facts) -> None:
    if may_be_error(op.operand):
        [extents], valid = read(facts, op.operand)
        give_size(facts, op.result, lift(len(extents)), valid)
    else:
        give_size(facts, op.result, op.operand[0])


@gives(a_size, "shape.num_elements")
def num_elements(op: Op, facts: Facts) -> None:
    [extents], valid = read(facts, op.operand)
    _give_computed(facts, op.result, product(extents), valid)


@gives(typed(SHAPE), "shape.from_extents")
def from_extents(op: Op, facts: Facts) -> None:
    sizes, valid = read(facts, *op.operands)
    give_shape(facts, op.result, [size for [size] in sizes], valid)


@gives(typed(SHAPE), "shape.from_extent_tensor", "shape.value_as_shape")
def from_tensor(op: Op, facts: Facts) -> None:
    if op.operand.shaped and op.operand.rank == 1 and op.operand.type is not None and op.operand.type.width:
        give_length(facts, op.result, op.operand[0])
        give_shape(facts, op.result, facts.elements(op.operand))


@gives(typed("index", 1), "shape.to_extent_tensor")
def to_extent_tensor(op: Op, facts: Facts) -> None:
    if not may_be_error(op.operand):
        give_length(facts, op.result, op.operand[0])
    [extents], valid = read(facts, op.operand)
    give_shape(facts, op.result, extents, valid)


@gives(typed(SIZE), "shape.index_to_size")
def index_to_size(op: Op, facts: Facts) -> None:
    size = facts.scalar(op.operand)
    facts.require(size >= 0, "a size cannot be negative")
    facts.contents(op.result, [size])


@gives(typed("index"), "shape.size_to_index")
def size_to_index(op: Op, facts: Facts) -> None:
    [[size]], valid = read(facts, op.operand)
    give_size(facts, op.result, size, valid)


@rule("shape.debug_print", pure=False)
def debug_print(op: Op, facts: Facts) -> None:
    if op.result.type in (None, op.operand.type):
        facts.copy(op.result, op.operand)


def _is_size(value: Value) -> bool:
    return value.element == SIZE or (value.element == "index" and value.ranked and value.rank == 0)


def _give_computed(facts: Facts, result: Value, size: Expr, valid: Cond) -> None:
    """A sum or a product has the width of an `index`."""
    if (held := wrap(facts, size, parse_type("index"))) is not None:
        give_size(facts, result, held, valid)


@rule("shape.add", "shape.mul", "shape.max", "shape.min", "shape.meet")
def pairwise(op: Op, facts: Facts) -> None:
    """For two sizes, or extent by extent for two shapes."""
    kinds = {_is_size(value) for value in (*op.operands, *op.results) if value.type is not None}
    (a_size if _is_size(op.operand) else a_shape)(op, facts)
    (left, right), valid = read(facts, *op.operands)
    if len(kinds) > 1:
        return
    combined = list(map(_FOLDS.get(op.name, lambda a, b: a), left, right))
    if op.name == "shape.meet":
        valid &= all_equal([left, right])
    if op.name in ("shape.add", "shape.mul"):
        _give_computed(facts, op.result, combined[0], valid)
    elif _is_size(op.operand):
        give_size(facts, op.result, combined[0], valid, "the sizes must match")
    else:
        give_shape(facts, op.result, combined, valid & (len(left) == len(right)), "the shapes must match")


@gives(a_size, "shape.div")
def div(op: Op, facts: Facts) -> None:
    [[above], [below]], valid = read(facts, *op.operands)
    require_of_sizes(facts, ~valid | (below != 0), "a divisor cannot be zero")
    give_size(facts, op.result, floordiv_nonzero(above, below), valid)


@gives(a_shape, "shape.any")
def any_(op: Op, facts: Facts) -> None:
    """Shapes that differ give an undefined result, but the program goes on."""
    shapes, valid = read(facts, *op.operands)
    if not shapes or len(set(map(len, shapes))) > 1 or not facts.decide(valid):
        return
    agree = all_equal(shapes)
    if facts.decide(agree):
        give_shape(facts, op.result, shapes[0])
    else:
        why = "the shapes that shape.any is given may differ"
        give_shape(facts, op.result, [choice(agree, extent, facts.unknown(why)) for extent in shapes[0]])


@gives(a_shape, "shape.broadcast")
def broadcast(op: Op, facts: Facts) -> None:
    if op.operands and not any(map(may_be_error, op.operands)):
        give_length(facts, op.result, maximum(*(operand[0] for operand in op.operands)))
    shapes, valid = read(facts, *op.operands)
    compatible = valid & all_broadcastable(shapes)
    if may_be_error(op.result) and not facts.surely(compatible):
        common = [reduce(lambda a, b: choice(a == 1, b, a), column) for column in aligned_extents(shapes)]
        give_shape(facts, op.result, common, compatible)
    else:
        give_shape(facts, op.result, facts.broadcast_shapes(*shapes), valid)


@gives(a_shape, "shape.concat")
def concat(op: Op, facts: Facts) -> None:
    if not any(map(may_be_error, op.operands)):
        give_length(facts, op.result, op.operands[0][0] + op.operands[1][0])
    (left, right), valid = read(facts, *op.operands)
    give_shape(facts, op.result, [*left, *right], valid)


@gives(a_shape, "shape.split_at")
def split_at(op: Op, facts: Facts) -> None:
    [extents, [index]], valid = read(facts, *op.operands)
    inside = (index >= -len(extents)) & (index <= len(extents))
    if not all(map(may_be_error, op.results)):
        facts.require(inside, "the index must be within the rank")
    if (position := facts.constant(index)) is not None:
        for result, part in zip(op.results, (extents[:position], extents[position:]), strict=True):
            give_shape(facts, result, part, valid & inside)


@gives(typed(VALUE_SHAPE), "shape.with_shape")
def with_shape(op: Op, facts: Facts) -> None:
    source, shape = op.operands
    if source.element == VALUE_SHAPE and not source.shaped:
        shapes, valid = read(facts, source, shape)
    elif shape.contents is None:
        raise RankUnknown
    else:
        shapes, valid = read(facts, shape)
        shapes.append(_sizes(source))
    give_shape(facts, op.result, shapes[0], valid & all_equal(shapes))


@rule("shape.value_of")
def value_of(op: Op, facts: Facts) -> None:
    [extents], valid = read(facts, op.operand)
    facts.require(valid, "a value must have the shape that was attached to it")
    if op.result.shaped:
        facts.equal(op.result, extents, "a value must have the shape that was attached to it")


@flow_rule("shape.reduce")
def reduce_extents(op: Op, facts: Facts, flow: Flow) -> None:
    shape, *initial = op.operands
    extents = shape.contents
    if extents is None or not facts.decide(read(facts, shape)[1]):
        flow.repeat(op.regions[0])
        return
    final = flow.counted_loop(
        op.regions[0],
        initial,
        lift(len(extents)),
        lambda iteration: [scalar(iteration), scalar(pick(extents or [ONE], iteration))],
    )
    # A body of one op on the extent and the running value has a closed form.
    step = op.regions[0][0].sole_step(op.regions[0][0].arguments[1:]) if len(op.results) == 1 else None
    if step is None or (fold := _FOLDS.get(step.name)) is None:
        take_results(op, facts, final)
    else:
        [[start]], valid = read(facts, *initial)
        _give_computed(facts, op.result, reduce(fold, extents, start), valid)
