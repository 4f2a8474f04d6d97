"""The limits that a program's lookups put on its inputs, such as a language model's context length."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from dimwise.algebra import (
    TRUE,
    ZERO,
    Cond,
    Expr,
    Prover,
    Store,
    Symbol,
    SymbolKind,
    TooLarge,
    all_of,
    implies,
    map_exprs,
    substitute,
)
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import Block, Operation
from dimwise.ir.types import Type
from dimwise.results import walk
from dimwise.results.records import Frame, Runs
from dimwise.rules.arithmetic.lookups import Overrun, body_ends, lookup_rule, reaches
from dimwise.rules.arithmetic.positions import Budget, NotCounted, Point, Tracer
from dimwise.rules.op import RankUnknown
from dimwise.rules.values import AbstractValue, value_range

_STEPS = 200  # ops looked at for one lookup
_MAX_CALLS = 5000  # a function is searched once for each call, since its positions may be the caller's
_MAX_KEPT = 256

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

    @property
    def stated(self) -> Cond:
        """The condition as people put it, for tensors that are not empty."""
        sizes = Store()
        for symbol in self.when.symbols:
            if symbol.kind != SymbolKind.SCALAR:
                sizes.assume(symbol.expr >= 1)
        return self.end <= self.rows if sizes.proves(self.when) else self.condition


def find_limits(table: SymbolTable, root: Frame, normal: Normal, overruns: Collection[Overrun]) -> list[Limit]:
    """`normal` gives a value of a frame its present form. Many of the limits always hold."""
    keys = {key: rule for key in table.op_keys if (rule := lookup_rule(key)) and rule.overrun in overruns}
    if not keys:
        return []
    searched: dict[Frame, bool] = {}
    holding: dict[Function, bool] = {}
    calls = iter(range(1, _MAX_CALLS))

    def has_lookups(frame: Frame) -> bool:
        if frame.function not in holding:
            holding[frame.function] = any(op.key in keys for op in frame.function.positions)
        if frame not in searched:
            searched[frame] = holding[frame.function] or True in [has_lookups(to) for to in frame.callees.values()]
        return searched[frame]

    def of_lookup(tracer: Tracer, op: Operation, frame: Frame, runs: Cond) -> Iterator[Limit]:
        tracer.budget.left = _STEPS
        with suppress(NotCounted, RankUnknown, TooLarge):
            for when, end, rows in reaches(tracer, op, keys[op.key]):
                yield Limit(runs & when, end, rows, keys[op.key].overrun, op, frame)

    def within(tracer: _FrameTracer, block: Block) -> list[Limit]:
        frame, limits = tracer.frame, list[Limit]()
        for op in block.ops:
            if op.key in keys:
                limits += of_lookup(tracer, op, frame, TRUE)
            elif op.regions and (ends := body_ends.find(op.name)):
                for inner in (inner for inner in op.regions[0][0].ops if inner.key in keys):
                    with suppress(NotCounted, RankUnknown, TooLarge):
                        for runs_at_all, iteration in ends(tracer, op):
                            limits += of_lookup(iteration, inner, frame, runs_at_all)
            elif (to := frame.callees.get(op)) and walk.is_plain_call(frame, op) and has_lookups(to) and next(calls, 0):
                limits += within(tracer.callee(op), to.function.body[0])
            for region in op.regions:
                if region and (runs := frame.runs.get(region[0])):
                    for limit in within(tracer, region[0]):
                        with suppress(TooLarge):
                            limits += _at_both_ends(limit, runs)
        return limits

    found: dict[tuple[object, ...], Limit] = {}
    for limit in within(_FrameTracer(root, normal), root.function.body[0]):
        if all(s.kind != SymbolKind.DATA for s in limit.when.symbols | limit.end.symbols | limit.rows.symbols):
            found.setdefault((limit.when, limit.end.key, limit.rows.key), limit)
    return list(found.values())


def binding(limits: Iterable[Limit], store: Prover, formula: Callable[[Expr], Expr]) -> list[Limit]:
    """In their final form, without those that legal inputs always keep, or that follow from another."""
    kept: list[Limit] = []

    def follows(limit: Limit, other: Limit) -> bool:
        if limit.rows is not other.rows:
            return False
        return store.proves(implies(limit.when, other.when & (limit.end <= other.end)))

    for limit in limits:
        with suppress(TooLarge):
            when = map_exprs(store.simplify_cond(limit.when), formula)
            limit = limit._replace(when=when, end=formula(limit.end), rows=formula(limit.rows))
            if not store.proves(limit.condition) and not any(follows(limit, other) for other in kept):
                kept = [*(other for other in kept if not follows(other, limit)), limit]
        if len(kept) == _MAX_KEPT:
            break
    return kept


def _at_both_ends(limit: Limit, runs: Runs) -> Iterator[Limit]:
    """For a lookup in a region: in its first iteration and in its last."""
    runs_at_all = runs.guard & all_of(count >= 1 for count in runs.counts)
    points = [[ZERO] * len(runs.counts), [count - 1 for count in runs.counts]][: 1 + bool(runs.counts)]
    for moment in runs.ends or [
        {index.atom: end for index, end in zip(runs.indices, point, strict=True) if isinstance(index.atom, Symbol)}
        for point in points
    ]:
        when = runs_at_all & substitute(limit.when, moment)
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
