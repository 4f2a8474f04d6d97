"""One visit to one op: what its rule may ask of the engine."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dimwise.algebra import Expr
from dimwise.ir.graph import Operation
from dimwise.ir.types import Type
from dimwise.results.records import Frame, Mode
from dimwise.rules.apply import attempt, conclude
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.values import AbstractValue, UnknownRank, element_count, known, names_its_elements, value_range

if TYPE_CHECKING:
    from dimwise.engine.state import State


class OpContext:
    """Implements `rules.facts.Context`. `purpose` keeps apart the symbols of different things made at one op."""

    def __init__(self, state: State, frame: Frame, op: Operation, purpose: object = None) -> None:
        self.state, self.frame, self.op, self.purpose = state, frame, op, purpose
        self.store, self.options, self.wraps = state.store, state.options, state.wraps

    @property
    def assumes_preconditions(self) -> bool:
        return self.state.mode is not Mode.FORWARD

    @property
    def indices(self) -> Sequence[Expr]:
        return self.state.indices

    @property
    def place(self) -> tuple[int, ...]:
        return self.state.place(self.frame, self.op)

    def fresh(self, slot: object, why: str, low: float = 0, high: float = float("inf")) -> Expr:
        return self.state.fresh(self.frame, self.op, (self.purpose, slot), why, low, high)

    def fresh_rank(self, slot: object, why: str) -> UnknownRank:
        return self.state.fresh_rank(self.frame, self.op, (self.purpose, slot), why)

    def learn_rank(self, unranked: UnknownRank, rank: int) -> tuple[Expr, ...]:
        state = self.state
        if state.mode is Mode.FULL and unranked not in state.ranks:
            self.store.put(state.ranks, unranked, rank)
            if self.store.depth and unranked in state.inputs.unranked:
                # Outside this scope the argument may lack these dimensions, so no answer can be in terms of them.
                why = "it is a size of an argument whose rank is known only here"
                self.store.put(state.scoped_sizes, unranked, [self.fresh((unranked, i), why) for i in range(rank)])
        return state.sizes_at(unranked, rank)

    def wrapped(self, value: int, width: int) -> None:
        self.state.overflows.append((self.op, value, width))

    def assume_no_overflow(self, value: Expr, within: tuple[int, int]) -> None:
        self.state.taken_to_fit.add((value, within))

    def name_elements(self, value: AbstractValue, declared: Type, slot: object) -> AbstractValue:
        """Gives symbols to unknown integers, so that two uses of one are seen to agree."""
        if value.contents is not None or not names_its_elements(declared, value.static_shape):
            return value
        why, ends = "it is computed from run-time data", value_range(declared)
        count = element_count(value.static_shape) or 0
        return known(value.dims, [self.fresh(("element", slot, i), why, *ends) for i in range(count)])

    def conform(self, given: AbstractValue | None, declared: Type, slot: object, why: str) -> AbstractValue:
        """A value as seen through a declared type, such as a block argument's. None stands for any value."""
        if given is not None and declared.shape == given.static_shape and not declared.encoding and not declared.parts:
            return self.name_elements(given, declared, slot)
        context = OpContext(self.state, self.frame, self.op, (self.purpose, slot))
        facts, value = Facts(context), Value(declared, None, (0,))
        if given is not None:
            view = Op(self.op.key, [], [value])
            attempt(lambda: facts.copy(value, given, "a value must fit its declared type"), view, facts)
        outcome = conclude([value], facts, why)
        self.state.commit(outcome.statements, self.op, self.frame)
        return self.name_elements(self.state.normal(outcome.results[0]), declared, slot)
