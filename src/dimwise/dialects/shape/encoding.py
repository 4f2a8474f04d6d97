"""How the values of the shape dialect are held.

The contents of a shape are its extents, and those of a size its one number. `!shape.value_shape` holds the extents
of its value. These three types may hold an error instead, and then every element is -1. An extent tensor or an
`index` cannot, so an op that would put an error there is undefined.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations

from dimwise.algebra import TRUE, Cond, Expr, all_of, broadcastable, choice
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, RankUnknown, Value
from dimwise.rules.registry import ShapeRule, combine, rule

SHAPE, SIZE, VALUE_SHAPE, WITNESS = "!shape.shape", "!shape.size", "!shape.value_shape", "!shape.witness"
Extents = Sequence[Expr]


def may_be_error(value: Value) -> bool:
    return value.element in (SHAPE, SIZE, VALUE_SHAPE)


def read(facts: Facts, *values: Value) -> tuple[list[Extents], Cond]:
    """The elements of each operand, and the condition that none holds an error. The rule waits if one is unknown."""
    if any(may_be_error(value) and value.contents is None for value in values):
        raise RankUnknown
    rows: list[Extents] = [facts.elements(value) for value in values]
    return rows, all_of(row[0] >= 0 for value, row in zip(values, rows, strict=True) if row and may_be_error(value))


def gives(usual_type: ShapeRule, *names: str, pure: bool = True) -> Callable[[ShapeRule], ShapeRule]:
    """As `rule`. `usual_type` first gives a type to each result that has none declared, as in `infer_op`."""
    return lambda shapes: rule(*names, pure=pure)(combine(usual_type, shapes))


def typed(element: str, rank: int = 0) -> ShapeRule:
    def usual_type(op: Op, facts: Facts) -> None:
        for result in op.results:
            if result.type is None:
                facts.element(result, element)
                facts.rank(result, rank)

    return usual_type


def a_shape(op: Op, facts: Facts) -> None:
    """An extent tensor, unless an operand may hold an error."""
    (typed(SHAPE) if any(map(may_be_error, op.operands)) else typed("index", 1))(op, facts)


def a_size(op: Op, facts: Facts) -> None:
    typed(SIZE if any(map(may_be_error, op.operands)) else "index")(op, facts)


def give_length(facts: Facts, result: Value, length: Expr | int) -> None:
    if not may_be_error(result):
        facts.equal(result, [length], "an extent tensor has one element for each dimension")


def give_shape(
    facts: Facts, result: Value, extents: Extents, valid: Cond = TRUE, reason: str = "the shape cannot be an error"
) -> None:
    give_length(facts, result, len(extents))
    _write(facts, result, extents, valid, reason)


def give_size(
    facts: Facts, result: Value, size: Expr, valid: Cond = TRUE, reason: str = "the size cannot be an error"
) -> None:
    _write(facts, result, [size], valid, reason)


def _write(facts: Facts, result: Value, elements: Extents, valid: Cond, reason: str) -> None:
    if not may_be_error(result):
        facts.require(valid, reason)
        facts.contents(result, elements)
    elif facts.decide(~valid | all_of(element >= 0 for element in elements)) and (elements or facts.decide(valid)):
        facts.contents(result, [choice(valid, element, -1) for element in elements])


def aligned_extents(shapes: Sequence[Extents]) -> list[list[Expr]]:
    """The extents that meet on each axis when shapes are aligned at their ends."""
    rank = max(map(len, shapes), default=0)
    return [[shape[axis] for shape in shapes if -axis <= len(shape)] for axis in range(-rank, 0)]


def all_broadcastable(shapes: Sequence[Extents]) -> Cond:
    """Every pair must be compared, as broadcastability is not transitive."""
    return all_of(broadcastable(a, b) for column in aligned_extents(shapes) for a, b in combinations(column, 2))


def all_equal(shapes: Sequence[Extents]) -> Cond:
    same_rank = len(set(map(len, shapes))) <= 1
    return all_of([same_rank, *(a == b for shape in shapes[1:] for a, b in zip(shapes[0], shape, strict=False))])
