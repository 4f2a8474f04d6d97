"""The facts in force where the analysis stands, and what has been worked out from them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from dimwise.algebra import FALSE, TRUE, Cond, Contradiction, Expr, Fact, Store, Symbol
from dimwise.engine.effects import Effect, Effects
from dimwise.ir.graph import Operation
from dimwise.results.inputs import Inputs
from dimwise.results.records import Check, Conflict, Frame, Mode, Origin
from dimwise.results.solution import Watch
from dimwise.rules.facts import Kind, Statement
from dimwise.rules.values import AbstractValue, UnknownRank, known


class Memo(NamedTuple):
    """Valid for one version of the store, in one scope. An op or a function, then its operands, make a key.

    `results` lasts for a whole epoch. A symbol in it that has been replaced meanwhile goes when the value is used.
    """

    version: int
    epoch: int
    normal: dict[AbstractValue, AbstractValue]
    results: dict[tuple[object, ...], list[AbstractValue]]
    frames: dict[tuple[object, ...], Frame]


class Knowledge:
    """`indices` are those of the innermost loop. `scoped_sizes` are those of a shape whose rank only a scope knows."""

    def __init__(self, mode: Mode, watch: Watch) -> None:
        self.mode, self._watch = mode, watch
        self.store, self.effects = Store(), Effects()
        self.ranks: dict[UnknownRank, int] = {}
        self.scoped_sizes: dict[UnknownRank, list[Expr]] = {}
        self.wraps: dict[Symbol, tuple[Expr, int]] = {}
        self.indices: Sequence[Expr] = ()
        self.trace: list[Fact] = []
        self._memo = self._new_memo({})

    def _new_memo(self, results: dict[tuple[object, ...], list[AbstractValue]]) -> Memo:
        return Memo(self.store.version, self.store.epoch, {}, results, {})

    @property
    def memo(self) -> Memo:
        if self._memo.version != self.store.version:
            self._memo = self._new_memo(self._memo.results if self._memo.epoch == self.store.epoch else {})
        return self._memo

    def sizes_at(self, unranked: UnknownRank, rank: int) -> tuple[Expr, ...]:
        scoped = self.scoped_sizes.get(unranked)
        return tuple(scoped) if scoped is not None and len(scoped) == rank else unranked.dims(rank)

    def normal(self, value: AbstractValue) -> AbstractValue:
        """The value in the light of all facts now in force."""
        if value.is_settled:
            return value
        memo = self.memo.normal
        found = memo.get(value)
        if found is None:
            found = value
            if value.unranked is not None and value.unranked in self.ranks:
                found = known(self.sizes_at(value.unranked, self.ranks[value.unranked]))
            elif value.parts:
                found = known(parts=map(self.normal, value.parts))
            if found.dims is None or None in (found.static_shape or ()) or found.contents or found.parts or found.items:
                found = found.map(self.store.simplify)
            memo[value] = found
        return found

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Whatever is learnt inside is forgotten at the end."""
        self.effects.note(Effect.SCOPE)
        outer, traced = (self.memo, self.indices), len(self.trace)
        self._memo = self._new_memo({})
        try:
            with self.store.scope():
                yield
        finally:
            self._memo, self.indices = outer
            del self.trace[traced:]

    def assume(self, condition: Cond, origin: Origin) -> None:
        try:
            if self._watch.conflicts is not None and not self.store.depth:
                with self.store.scope():  # A contradiction spoils the store, and this analysis must outlive one.
                    self.store.assume(condition)
            # The user's assumptions have no op. They also come with later questions, which must leave no trace.
            (self.store.assume if origin.op is None else self.store.assume_thriftily)(condition, origin)
        except Contradiction:
            raise Conflict(condition, origin) from None

    def assume_ranks(self, inputs: Inputs, ranks: dict[int, int]) -> None:
        for unranked, argument in inputs.unranked.items():
            if (rank := ranks.get(argument)) is not None:
                if self.ranks.get(unranked, rank) != rank:
                    reason = f"{inputs.label(argument)} is given rank {rank}, but must have rank {self.ranks[unranked]}"
                    raise Conflict(FALSE, Origin(Kind.GIVEN, reason))
                self.store.put(self.ranks, unranked, rank)

    def assume_given(self, facts: Sequence[tuple[Cond, str]]) -> None:
        for condition, text in facts:
            self.assume(condition, Origin(Kind.GIVEN, text))

    def learn(self, condition: Cond, origin: Origin) -> None:
        """Takes in a fact as far as the mode allows."""
        if self.mode is Mode.FULL or origin.kind is Kind.GIVEN:
            self.assume(condition, origin)
        elif self.store.simplify_cond(condition) is FALSE:
            raise Conflict(condition, origin)
        elif self.mode is Mode.FORWARD and origin.kind is Kind.CHECK and self._watch.trusts_checks:
            self.assume(condition, origin)
        elif self.mode is Mode.TRACE and self.store.simplify_cond(condition) is not TRUE:
            self.trace.append(Fact(condition, origin))

    def commit(self, statements: Sequence[Statement], op: Operation, frame: Frame) -> None:
        """Takes in what the op's rule stated."""
        for kind, condition, reason, sides in statements:
            if kind is Kind.CONSTRAINT:
                kind = Kind.CHECK
                if self.mode is Mode.FORWARD and self.store.simplify_cond(condition) is not FALSE:
                    self.effects.note(Effect.MAY_STOP, not self.store.proves(condition))
                    continue
            if kind is Kind.CHECK and self.mode is Mode.FORWARD:
                proved = self.store.proves(condition)
                basis = tuple(self.store.log) if self._watch.watcher else ()
                frame.checks[op] = Check(condition, proved, basis)
                if proved:
                    continue
                self.effects.note(Effect.MAY_STOP)
            origin = Origin(kind, reason, op, frame, sides)
            if self._watch.auditor is not None and kind is not Kind.GIVEN:
                self._watch.auditor(self.store, Fact(condition, origin))
            self.learn(condition, origin)
