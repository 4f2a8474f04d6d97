"""The state of one analysis: the store, the scopes, and the making of new symbols."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from math import inf
from random import Random
from typing import TYPE_CHECKING

from dimwise.algebra import FALSE, TRUE, Cond, Contradiction, Expr, Fact, Store, Symbol, SymbolKind
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import Operation, OpKey
from dimwise.results.inputs import Inputs
from dimwise.results.records import Check, Conflict, Frame, Mode, Origin, Unknown, Watcher
from dimwise.rules.facts import Kind, Options, Statement
from dimwise.rules.registry import BUILT_IN, Registry, Rule
from dimwise.rules.values import AbstractValue, UnknownRank, known

if TYPE_CHECKING:
    from dimwise.engine.control.recursion import Summary


class State:
    """Everything that the parts of the engine share.

    Attributes:
        memo: results by `(form, *operands)`, valid for one state of the store in one scope.
        stuck: counts the times that a rule gave less than it might with more facts.
        open_checks: counts the places where the program may stop, so far as is known. `last_checking` is the
            outermost op around the latest.
        active: how many calls of each function are under way; `active_depth` has the scope of the latest.
        summaries: what calls of these functions are taken to give, while that is being proved.
        unrolled: counts the ops of the iterations and recursive calls that were followed one by one.
        varying: by the place of a loop, what has been seen to change from iteration to iteration.
        trusts_checks: in FORWARD mode, whether what a check tests is known after it.
        asked: by place and purpose, how many symbols a rule asked for on its first run, and whether it was stuck.
        hidden: the names that a module inside a function defines, where they hide those around it.
        scoped_facts: what code that may not run asks for, without the condition for getting there.
        alternatives: for a size that data picks among branches, the sizes that it may be, from all visits.
        trace: in TRACE mode, the facts that were met.
    """

    def __init__(
        self,
        table: SymbolTable,
        inputs: Inputs,
        registry: Registry,
        options: Options,
        mode: Mode,
        shuffle: Random | None = None,
    ) -> None:
        self.table, self.inputs, self.registry, self.options = table, inputs, registry, options
        self.mode, self.shuffle = mode, shuffle
        self.store = Store()
        self.ranks: dict[UnknownRank, int] = {}
        self.scoped_sizes: dict[UnknownRank, list[Expr]] = {}
        self.indices: Sequence[Expr] = ()
        self.stuck = self.open_checks = self.minted = self.scopes_entered = self.steps = self.unrolled = 0
        self.last_checking: Operation | None = None
        self.keep_basis = False
        self.trusts_checks = True
        self.watcher: Watcher | None = None
        self.taken_to_fit: set[tuple[Expr, tuple[int, int]]] = set()
        self.trace: list[Fact] = []
        self.scoped_facts: set[Cond] = set()
        self.unknown_ops: dict[str, Operation] = {}
        self.names: dict[str, tuple[int, Expr]] = {}
        self.overflows: list[tuple[Operation, int, int]] = []
        self.alternatives: dict[Expr, set[Expr]] = {}
        self.varying: dict[tuple[int, ...], set[object]] = {}
        self.asked: dict[tuple[object, ...], tuple[int, bool]] = {}
        self.hidden: set[tuple[Function, str]] = set()
        self.active: dict[Function, int] = {inputs.function: 1}
        self.active_depth: dict[Function, int] = {inputs.function: 0}
        self.wraps: dict[Symbol, tuple[Expr, int]] = {}
        self.summaries: dict[Function, Summary] = {}
        self._memo: dict[tuple[object, ...], list[AbstractValue]] = {}
        self._frames: dict[tuple[object, ...], Frame] = {}
        self._normal: dict[AbstractValue, AbstractValue] = {}
        self._version = self.store.version
        self._rules: dict[OpKey, Rule | None] = {}
        self._inert: dict[OpKey, bool] = {}
        self._symbols: dict[tuple[object, ...], Expr] = {}
        self._unranked: dict[tuple[object, ...], UnknownRank] = {}

    @cached_property
    def op_count(self) -> int:
        return sum(1 for function in self.table.functions.values() for _ in function.op.walk())

    @property
    def assumed_no_overflow(self) -> bool:
        """False if all that was taken to fit its type has since turned out to be a constant that does."""
        settled = ((self.store.simplify(value).value, within) for value, within in self.taken_to_fit)
        return any(value is None or not low <= value <= high for value, (low, high) in settled)

    def rule(self, op_key: OpKey) -> Rule | None:
        if op_key not in self._rules:
            self._rules[op_key] = self.registry.lookup(op_key)
        return self._rules[op_key]

    def inert(self, op_key: OpKey) -> bool:
        """Whether ops of this form have no bearing on shapes by themselves: they are static, and check nothing."""
        found = self._inert.get(op_key)
        if found is None:
            rule = self.rule(op_key)
            plain = rule is not None and rule.pure and rule.flow is None and rule.source == BUILT_IN
            static = not any(declared.dynamic for declared in op_key.operand_types + op_key.result_types)
            found = self._inert[op_key] = plain and static and not self.options.strict_scalars
        return found

    # What is remembered

    def _refresh(self) -> None:
        if self._version != self.store.version:
            self._version, self._memo, self._frames, self._normal = self.store.version, {}, {}, {}

    @property
    def memo(self) -> dict[tuple[object, ...], list[AbstractValue]]:
        self._refresh()
        return self._memo

    @property
    def frames(self) -> dict[tuple[object, ...], Frame]:
        self._refresh()
        return self._frames

    def sizes_at(self, unranked: UnknownRank, rank: int) -> tuple[Expr, ...]:
        scoped = self.scoped_sizes.get(unranked)
        return tuple(scoped) if scoped is not None and len(scoped) == rank else unranked.dims(rank)

    def normal(self, value: AbstractValue) -> AbstractValue:
        """The value in the light of all facts now in force."""
        self._refresh()
        found = self._normal.get(value)
        if found is None:
            found = value
            if value.unranked is not None and value.unranked in self.ranks:
                found = known(self.sizes_at(value.unranked, self.ranks[value.unranked]))
            elif value.parts:
                found = known(parts=map(self.normal, value.parts))
            if found.dims is None or None in (found.static_shape or ()) or found.contents or found.parts:
                found = found.map(self.store.simplify)
            self._normal[value] = found
        return found

    @contextmanager
    def scope(self) -> Iterator[None]:
        self._refresh()
        self.scopes_entered += 1
        outer = self._version, self._memo, self._frames, self._normal, self.indices
        self._memo, self._frames, self._normal = {}, {}, {}
        traced = len(self.trace)
        try:
            with self.store.scope():
                yield
        finally:
            self._version, self._memo, self._frames, self._normal, self.indices = outer
            del self.trace[traced:]

    @contextmanager
    def unwatched(self) -> Iterator[None]:
        """For visits that are not the ones to count."""
        watcher, self.watcher = self.watcher, None
        try:
            yield
        finally:
            self.watcher = watcher

    # Facts

    def assume(self, condition: Cond, origin: Origin) -> None:
        try:
            self.store.assume(condition, origin)
        except Contradiction:
            raise Conflict(condition, origin) from None

    def give_rank(self, unranked: UnknownRank, rank: int, argument: int) -> None:
        if self.ranks.get(unranked, rank) != rank:
            reason = f"argument {argument} is given rank {rank}, but must have rank {self.ranks[unranked]}"
            raise Conflict(FALSE, Origin(Kind.GIVEN, reason))
        self.store.put(self.ranks, unranked, rank)

    def learn(self, condition: Cond, origin: Origin) -> None:
        """Takes in a fact as far as the mode allows."""
        if self.mode is Mode.FULL or origin.kind is Kind.GIVEN:
            self.assume(condition, origin)
        elif self.store.simplify_cond(condition) is FALSE:
            raise Conflict(condition, origin)
        elif self.mode is Mode.FORWARD and origin.kind is Kind.CHECK and self.trusts_checks:
            self.assume(condition, origin)
        elif self.mode is Mode.TRACE and self.store.simplify_cond(condition) is not TRUE:
            self.trace.append(Fact(condition, origin))

    def commit(self, statements: Sequence[Statement], op: Operation, frame: Frame) -> None:
        for kind, condition, reason, sides in statements:
            if kind is Kind.CONSTRAINT:
                kind = Kind.CHECK
                if self.mode is Mode.FORWARD and self.store.simplify_cond(condition) is not FALSE:
                    self.open_checks += not self.store.proves(condition)
                    continue
            if kind is Kind.CHECK and self.mode is Mode.FORWARD:
                proved = self.store.proves(condition)
                basis = tuple(self.store.log) if self.keep_basis else ()
                frame.checks[op] = Check(condition, reason, proved, basis)
                if proved:
                    continue
                self.open_checks += 1
            self.learn(condition, Origin(kind, reason, op, frame, sides))

    # Symbols

    def place(self, frame: Frame, op: Operation) -> tuple[int, ...]:
        """The op's position in the program with all calls inlined. It does not depend on the order of visits."""
        unplaced = []
        outer = frame
        while outer.place is None and outer.caller is not None:
            unplaced.append(outer)
            outer = outer.caller
        for inner in reversed(unplaced):
            assert inner.caller is not None and inner.call is not None
            inner.place = (*(inner.caller.place or ()), inner.caller.function.positions[inner.call])
        return (*(frame.place or ()), frame.function.positions[op])

    def fresh(self, frame: Frame, op: Operation, slot: object, why: str, low: float = 0, high: float = inf) -> Expr:
        """A symbol for something that this op makes. Asking again for the same thing gives the same symbol."""
        self.minted += 1
        place = self.place(frame, op)
        key = (place, slot, why, low, high)
        if key not in self._symbols:
            self._symbols[key] = Symbol("data", SymbolKind.DATA, place, low, high, Unknown(why, op, frame)).expr
        return self._symbols[key]

    def share_symbols(self, other: State) -> None:
        """Gives run-time data the symbols that it has in another analysis of the same program."""
        self._symbols, self.asked = other._symbols, other.asked

    def fresh_rank(self, frame: Frame, op: Operation, slot: object, why: str) -> UnknownRank:
        self.minted += 1
        key = (self.place(frame, op), slot)
        if key not in self._unranked:
            self._unranked[key] = UnknownRank(
                lambda rank: tuple(self.fresh(frame, op, (slot, rank, axis), why) for axis in range(rank))
            )
        return self._unranked[key]


def is_local(formula: Expr | Cond, place: tuple[int, ...]) -> bool:
    """Whether it mentions a symbol made at or after `place`."""
    return any(symbol.kind == SymbolKind.DATA and symbol.place >= place for symbol in formula.symbols)
