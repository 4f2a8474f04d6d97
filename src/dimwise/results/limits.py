"""The limits that a program's lookups put on its inputs, such as a language model's context length."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from dimwise.algebra import (
    ZERO,
    Cond,
    Expr,
    Symbol,
    SymbolKind,
    TooLarge,
    all_of,
    implies,
    substitute,
    substitute_cond,
)
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import Block, Operation
from dimwise.ir.types import Type
from dimwise.results import walk
from dimwise.results.records import Frame
from dimwise.rules.arithmetic.lookups import Overrun, lookup_rule, reaches
from dimwise.rules.arithmetic.positions import Budget, NotCounted, Point, Tracer
from dimwise.rules.op import RankUnknown
from dimwise.rules.values import AbstractValue, value_range

_STEPS = 200  # ops looked at for one lookup
_MAX_CALLS = 5000  # a function is searched once for each call, since its positions may be the caller's

Normal = Callable[[AbstractValue], AbstractValue]


class Limit(NamedTuple):
    """On inputs for which `when` holds, `op` uses the rows before `end`, of `rows`. No run-time data is in them."""

    when: Cond
    end: Expr
    rows: Expr
    overrun: Overrun
    op: Operation
    frame: Frame

    @property
    def condition(self) -> Cond:
        return implies(self.when, self.end <= self.rows)


def find_limits(table: SymbolTable, root: Frame, normal: Normal, overruns: Collection[Overrun]) -> list[Limit]:
    """`normal` gives a value of a frame its present form. Many of the limits always hold."""
    keys = {key for key in table.op_keys if (rule := lookup_rule(key)) and rule.overrun in overruns}
    if not keys:
        return []
    searched: dict[Frame, bool] = {}
    holding: dict[Function, bool] = {}
    calls = iter(range(1, _MAX_CALLS))

    def has_lookups(frame: Frame) -> bool:
        if frame.function not in holding:
            holding[frame.function] = any(op.key in keys for op in frame.function.op.walk())
        if frame not in searched:
            searched[frame] = holding[frame.function] or any(has_lookups(callee) for callee in frame.callees.values())
        return searched[frame]

    def within(tracer: _FrameTracer, block: Block) -> Iterator[Limit]:
        frame = tracer.frame
        for op in block.ops:
            if op.key in keys and (rule := lookup_rule(op.key)):
                tracer.budget.left = _STEPS
                with suppress(NotCounted, RankUnknown, TooLarge):
                    yield from (Limit(*reach, rule.overrun, op, frame) for reach in reaches(tracer, op, rule))
            elif walk.is_plain_call(frame, op) and has_lookups(frame.callees[op]) and next(calls, False):
                yield from within(tracer.callee(op), frame.callees[op].function.body[0])
            for region in op.regions:
                if region and (runs := frame.runs.get(region[0])):
                    for limit in within(tracer, region[0]):
                        with suppress(TooLarge):
                            yield from _at_both_ends(limit, *runs)

    found: dict[tuple[object, ...], Limit] = {}
    for limit in within(_FrameTracer(root, normal), root.function.body[0]):
        if all(s.kind != SymbolKind.DATA for s in limit.when.symbols | limit.end.symbols | limit.rows.symbols):
            found.setdefault((limit.when, limit.end.key, limit.rows.key), limit)
    return list(found.values())


def _at_both_ends(limit: Limit, guard: Cond, indices: Point, counts: Point) -> Iterator[Limit]:
    """For a lookup in a region: in its first iteration and in its last."""
    runs = guard & all_of(count >= 1 for count in counts)
    for ends in [[ZERO] * len(counts), [count - 1 for count in counts]][: 1 + bool(counts)]:
        moment = {index.atom: end for index, end in zip(indices, ends, strict=True) if isinstance(index.atom, Symbol)}
        when = runs & substitute_cond(limit.when, moment)
        yield limit._replace(when=when, end=substitute(limit.end, moment), rows=substitute(limit.rows, moment))


def _fit(value: Expr, declared: Type) -> Expr | None:
    """Sizes are taken not to overflow, but a large constant in the formula shows that it is meant to wrap."""
    high = value_range(declared)[1]
    return value if all(abs(n) <= high // 2 for n in (value.offset, *(times for _, times in value.terms))) else None


class _FrameTracer(Tracer):
    """Traces into calls and out of them. One frame may serve several calls, so each call has a tracer of its own."""

    def __init__(self, frame: Frame, normal: Normal, caller: tuple[_FrameTracer, Operation] | None = None) -> None:
        super().__init__(self._trace, _fit, caller[0].budget if caller else Budget(_STEPS))
        self.frame, self._normal, self._caller = frame, normal, caller

    def callee(self, call: Operation) -> _FrameTracer:
        return _FrameTracer(self.frame.callees[call], self._normal, (self, call))

    def _trace(self, name: str) -> tuple[AbstractValue | None, Operation | None]:
        value = self.frame.values.get(name)
        return value and self._normal(value), self.frame.function.makers.get(name)

    def computed(self, name: str, declared: Type, point: Point) -> Expr:
        function = self.frame.function
        maker, arguments = function.makers.get(name), function.body[0].arguments
        if maker is None and self._caller is not None and name in arguments:
            caller, call = self._caller
            return caller.element(call.operands[arguments.index(name)], declared, point)
        if maker is not None and walk.is_plain_call(self.frame, maker):
            self.budget.spend()
            block, *others = self.frame.callees[maker].function.body
            if not others and len(block.ops[-1].operands) == len(maker.results):
                return self.callee(maker).element(block.ops[-1].operands[maker.results.index(name)], declared, point)
        return super().computed(name, declared, point)
