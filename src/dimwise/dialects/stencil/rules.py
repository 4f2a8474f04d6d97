"""The stencil dialect. Demands run backward, from what is stored to what must be loaded."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import chain, repeat

from dimwise.ir.types import Type, parse_type
from dimwise.rules.bounded import Bounded, bounded, bounded_stores, bounded_types
from dimwise.rules.demands import HIGH, LOW, Argument, Box, Cut, Domain, Shift, Transfer, box_text
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import body_rule, declare, rule, terminators
from dimwise.rules.results import any_number, result_counts

_TYPE = re.compile(r"!stencil\.(temp|field)<((?:\?x)+|(?:\[-?\d+, ?-?\d+\]x)+)(.+)>", re.DOTALL)
_INTEGER = re.compile(r"-?\d+")


def _read_type(declared: Type) -> Bounded | None:
    found = _TYPE.fullmatch(declared.text)
    if found is None:
        return None
    noun, axes, element = found.groups()
    ends = list(map(int, _INTEGER.findall(axes)))

    def resized(box: Box) -> Type:
        return parse_type(f"!stencil.temp<{box_text(box)}x{element}>")

    box = tuple(zip(ends[::2], ends[1::2], strict=True)) or None
    return Bounded(noun, axes.count("x"), box, resized if noun == "temp" else None)


bounded_types("stencil.temp", "stencil.field")(_read_type)


def _integers(op: Op, name: str) -> tuple[int, ...]:
    return _integers_in(op.key.texts[name])


@lru_cache(maxsize=1024)
def _integers_in(text: str) -> tuple[int, ...]:
    return tuple(map(int, _INTEGER.findall(text)))


def box_of(text: str) -> Box:
    """The box that `#stencil.bounds<[0, 0], [64, 32]>` stands for."""
    ends = _integers_in(text)
    return tuple(zip(ends[: len(ends) // 2], ends[len(ends) // 2 :], strict=True))


def _bounds(value: Value) -> Bounded | None:
    return None if value.type is None else bounded(value.type)


terminators("stencil.return", "stencil.yield")
result_counts("stencil.external_store", "stencil.store")(0)
result_counts("stencil.apply", "stencil.combine")(any_number)
declare(["stencil.index", "stencil.store_result"])
declare(["stencil.alloc", "stencil.external_load", "stencil.external_store", "stencil.reduce"], pure=False)
declare(["stencil.cast"], lambda op, facts: facts.demands.carry(op.result, op.operand))
declare(["stencil.buffer"], lambda op, facts: facts.demands.share(op.result, op.operand))
declare(["stencil.store"], lambda op, facts: facts.demands.need(op.operand, box_of(op.key.texts["bounds"])), pure=False)


class _Leading(Transfer):
    """The first axes. The others of a field may have gone into the elements of its temp."""

    def __init__(self, count: int) -> None:
        self._count = count

    def apply(self, box: Box) -> Box:
        return box[: self._count]


@rule("stencil.load", pure=False)
def load(op: Op, facts: Facts) -> None:
    if (field := _bounds(op.operand)) is None:
        raise TypeError(f"{op.operand.type} is neither a temp nor a field")
    facts.demands.carry(op.result, op.operand, _Leading(field.rank))


class _Unrolled(Transfer):
    """The points at which an unrolled body starts. Its accesses have offsets that reach the points in between.

    A box that grows downward moves the starts, so the hull may then hold a few more than the final ones.
    """

    def __init__(self, factors: tuple[int, ...]) -> None:
        self._factors = factors

    def apply(self, box: Box) -> Box:
        steps = chain(self._factors, repeat(1))
        return tuple(
            (low, high - (high - low - 1) % max(step, 1)) for (low, high), step in zip(box, steps, strict=False)
        )

    def centred(self, box: Box) -> Box:
        return box

    @property
    def text(self) -> str:
        return f"runs in steps of {list(self._factors)}"


def _unroll_factors(op: Op) -> tuple[int, ...]:
    terminators = [last.key for region in op.regions for block in region for last in block.ops[-1:]]
    return _integers_in(terminators[-1].texts.get("unroll", "")) if terminators else ()


@rule("stencil.apply", pure=False)
def apply(op: Op, facts: Facts) -> None:
    factors = _unroll_factors(op)
    computed = Domain.COVERED if factors else Domain.OWN
    if op.results:
        facts.demands.share(computed, *op.results)
    else:
        facts.demands.need(computed, box_of(op.key.texts["bounds"]))
    if factors:
        facts.demands.carry(computed, Domain.OWN, _Unrolled(factors))
    for position, operand in enumerate(op.segments()[0]):
        if (found := _bounds(operand)) is not None and found.resized:
            facts.demands.share(Argument(position), operand)
        elif found is not None:
            facts.demands.carry(Argument(position), operand)


@body_rule("stencil.apply")
def apply_body(op: Op, facts: Facts, flow: Flow) -> None:
    flow.repeat(op.regions[0], None, lambda indices: op.segments()[0])


@rule("stencil.access")
def access(op: Op, facts: Facts) -> None:
    offset = _integers(op, "offset")
    axes = _integers(op, "offset_mapping") if op.has("offset_mapping") else tuple(range(len(offset)))
    facts.demands.carry(Domain.ENCLOSING, op.operand, Shift(axes, offset, offset))


@rule("stencil.dyn_access")
def dyn_access(op: Op, facts: Facts) -> None:
    ranges = list(zip(_integers(op, "lb"), _integers(op, "ub"), strict=False))
    reach = Shift(tuple(range(len(ranges))), tuple(map(min, ranges)), tuple(map(max, ranges)))
    facts.demands.carry(Domain.ENCLOSING, op.operand, reach)


@rule("stencil.combine")
def combine(op: Op, facts: Facts) -> None:
    lower, upper, lower_only, upper_only = op.segments()
    if len(lower) != len(upper) or len(op.results) != len(lower) + len(lower_only) + len(upper_only):
        raise ValueError("it must have a result for each pair of lower and upper operands, and for each extra one")
    below, above = (Cut(op.int("dim"), side, op.int("index")) for side in (HIGH, LOW))
    for result, operand in zip(op.results, lower + lower_only, strict=False):
        facts.demands.carry(result, operand, below)
    for result, operand in zip(op.results[: len(upper)], upper, strict=True):
        facts.demands.carry(result, operand, above)
    for result, operand in zip(reversed(op.results), reversed(upper_only), strict=False):
        facts.demands.carry(result, operand, above)


bounded_stores("stencil.store")(lambda op_key: (1, box_of(op_key.texts["bounds"])))
