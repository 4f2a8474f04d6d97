"""The limit that counted positions put on a table: `wpe[arange(s) + past]` has rows only while `past + s <= 1024`.

A dialect's `lookups` part says which ops look up, and gives `positions.position_rules` for those that count.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from itertools import product
from typing import NamedTuple

from dimwise.algebra import ONE, TRUE, ZERO, Cond, Expr, all_of, lift
from dimwise.ir.dialects import Hook
from dimwise.ir.graph import Operation, OpKey
from dimwise.rules.arithmetic.positions import Point, Tracer
from dimwise.rules.op import Op
from dimwise.rules.registry import target_of


class Overrun(Enum):
    """What an op does with a position past the end. Only FAILS makes such an input illegal."""

    FAILS = "fails"
    CLAMPS = "clamps the positions to the last one"
    SKIPS = "leaves the positions out"
    UNCHECKED = "reads out of bounds, with no check"


class Lookup(NamedTuple):
    """Each element of an operand is where `width` rows start, in a dimension that has `rows`.

    Attributes:
        operand: the position of that operand, a tensor or a scalar.
        column: where the operand holds coordinates for several dimensions, the axis along which they lie and the
            index of this one.
        item: where the operand is a list, the position in it of the tensor that is meant.
        unclamped: the positions that count are those that went into the `clamps` op which made the operand, if any.
    """

    operand: int
    rows: Expr
    width: Expr = ONE
    column: tuple[int, int] | None = None
    item: int | None = None
    unclamped: bool = False


class LookupRule(NamedTuple):
    overrun: Overrun
    lookups: Callable[[Op], Iterable[Lookup]]


_rules = Hook[LookupRule]("lookups")
clamps = Hook[int]("lookups")  # the position of the operand that the op keeps between two limits
_MAX_CORNER_AXES = 3


# For an op whose body runs on scalars: its first and its last iteration, each with the condition for running at all.
# The analysis skips a body that has no bearing on shapes, so its values are traced instead.
body_ends = Hook[Callable[[Tracer, Operation], Iterable[tuple[Cond, Tracer]]]]("lookups")


def looks_up(*names: str, overrun: Overrun) -> Callable[[Callable[[Op], Iterable[Lookup]]], LookupRule]:
    """Registers a function that lists an op's lookups. The op's values have their shapes."""
    return lambda lookups: _rules(*names)(LookupRule(overrun, lookups))


def lookup_rule(op_key: OpKey) -> LookupRule | None:
    return _rules.find(op_key.name, target_of(op_key))


class Reach(NamedTuple):
    """Where `when` holds, the op uses the rows before `end`, of `rows`."""

    when: Cond
    end: Expr
    rows: Expr


def reaches(tracer: Tracer, op: Operation, rule: LookupRule) -> Iterator[Reach]:
    """For the corners of each lookup's positions. Those between may reach further, so this may miss a limit."""
    view = tracer.view(op)
    for lookup in rule.lookups(view):
        user, place = (
            (op, lookup.operand) if lookup.item is None else (tracer.list_maker(op, lookup.operand), lookup.item)
        )
        positions = tracer.view(user).operands[place]
        if lookup.unclamped:
            maker = tracer.trace(user.operands[place])[1]
            if maker is None or (clamped := clamps.find(maker.name)) is None:
                continue
            user, place = maker, clamped
        sizes = [*positions, *(size for result in view.results for size in result.dims or ())]
        when = all_of(size >= 1 for size in (*sizes, lookup.width))
        for point in _corners(positions.shape, lookup.column):
            start = tracer.find(user.operands[place], user.key.operand_types[place], point)
            if start is not None and (start + lookup.width <= lookup.rows) is not TRUE:
                yield Reach(when, start + lookup.width, lookup.rows)


def _corners(shape: Sequence[Expr], column: tuple[int, int] | None) -> Iterable[Point]:
    """A table of relative positions, `i - j + 511`, is reached furthest where `i` is last and `j` first."""
    ends = [[ZERO] if size is ONE else [size - 1, ZERO] for size in shape]
    if column is not None:
        ends[column[0]] = [lift(column[1])]
    if sum(len(both) - 1 for both in ends) > _MAX_CORNER_AXES:
        return [both[0] for both in ends], [both[-1] for both in ends]
    return product(*ends)
