"""The values that a loop carries, as slots that stay the same or vary."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from math import inf
from typing import TypeVar

from dimwise.algebra import Expr, lift
from dimwise.engine.context import OpContext, Values
from dimwise.ir.types import Type
from dimwise.results.inputs import Path
from dimwise.rules.integers import held_as, may_overflow
from dimwise.rules.values import AbstractValue, known, names_its_elements, value_range

# A slot is one thing that may change from iteration to iteration: (path of the value, what, position).
Slot = tuple[Path, str, int]
Formula = Callable[[Slot], Expr | None]
_RANK, SIZE, ELEMENT, _CONTENTS = "rank", "size", "element", "contents"
_LARGEST_STEP = 1 << 20  # a larger one is more likely a hash than a size
_T = TypeVar("_T")


def fixed_point(varying: Collection[set[object]], one_pass: Callable[[], _T]) -> _T:
    """The outcome of the first pass that finds no more slots to vary. Each earlier pass took too much for granted."""
    while True:
        count, outcome = sum(map(len, varying)), one_pass()
        if count == sum(map(len, varying)):
            return outcome


class IterArgs:
    """The values that a loop carries, and which of their slots are known to vary."""

    def __init__(self, context: OpContext, initial: Values, types: Sequence[Type], varying: set[object]) -> None:
        self.context, self.initial, self.types, self.varying = context, initial, types, varying
        self.start = dict(slots(initial))

    @property
    def iteration(self) -> Expr:
        """The symbol for the number of any one iteration, from 0."""
        return self.counter("iteration")

    def counter(self, slot: object) -> Expr:
        return self.context.fresh(slot, f"it counts the iterations of {self.context.op.name}")

    def expect_elements_to_vary(self, but: Callable[[int], bool]) -> None:
        """Counters nearly always vary, and saying so up front saves a pass for each level of nesting."""
        self.varying.update(slot for slot in self.start if slot[1] == ELEMENT and not but(slot[0][0]))

    def symbol(self, slot: Slot, when: str) -> Expr:
        why = f"it changes from iteration to iteration of {self.context.op.name}"
        return self.context.fresh((when, slot), why, 0 if slot[1] == SIZE else -inf)

    def wraps(self, slot: Slot, total: Expr) -> bool:
        """Whether an integer is known to have left its type's range once the iterations have added up to `total`."""
        (first, *members), what, _ = slot
        declared = self.types[first]
        for member in members:
            declared = declared.parts[member]
        if what != ELEMENT or not declared.width or total.value is None:
            return False
        low, high = value_range(declared)
        return not low <= total.value <= high

    def at(self, when: str, formula: Formula = lambda slot: None) -> list[AbstractValue]:
        """The values with each varying slot replaced by its formula, or by a symbol for that moment."""
        pairs = enumerate(zip(self.initial, self.types, strict=True))
        return [self._at(when, formula, (i,), *pair) for i, pair in pairs]

    def _at(self, when: str, formula: Formula, path: Path, value: AbstractValue, declared: Type) -> AbstractValue:
        def leaves(what: str, row: tuple[Expr, ...]) -> Iterator[Expr]:
            for i, start in enumerate(row):
                slot = (path, what, i)
                found = formula(slot) if slot in self.varying else start
                if found is not None and what == ELEMENT and slot in self.varying:
                    found = _as_held(found, declared)
                yield self.symbol(slot, when) if found is None else found

        if (path, _RANK, 0) in self.varying:
            why = "its rank changes from iteration to iteration"
            return known(None, unranked=self.context.fresh_rank((when, path), why))
        members = enumerate(zip(value.parts, declared.parts, strict=False))
        parts = [self._at(when, formula, (*path, i), *pair) for i, pair in members]
        dims = None if value.dims is None else list(leaves(SIZE, value.dims))
        changing = any((path, ELEMENT, i) in self.varying for i in range(len(value.contents or ())))
        untracked = changing and (declared.width < 32 or not names_its_elements(declared, value.static_shape))
        if value.contents is None or value.denominators or untracked or (path, _CONTENTS, 0) in self.varying:
            return known(dims, unranked=value.unranked, parts=parts)
        return known(dims, leaves(ELEMENT, value.contents))

    def survive(self, yielded: Values) -> bool:
        """Whether all that was taken to stay the same did so. What did not is marked as varying."""
        count = len(self.varying)
        for i, (start, end) in enumerate(zip(self.initial, yielded, strict=False)):
            self._compare((i,), start, end)
        self.varying.update(((i,), _RANK, 0) for i in range(len(yielded), len(self.initial)))
        return len(self.varying) == count

    def _compare(self, path: Path, start: AbstractValue, end: AbstractValue) -> None:
        start = self.context.knowledge.normal(start) if start.dims is not None else start
        if start.dims is None:
            if self.context.knowledge.normal(start) is not self.context.knowledge.normal(end):
                self.varying.add((path, _RANK, 0))
        elif end.dims is None or len(start.dims) != len(end.dims):
            self.varying.add((path, _RANK, 0))
        if start.contents is not None and (end.contents is None or len(start.contents) != len(end.contents)):
            self.varying.add((path, _CONTENTS, 0))
        for what, before, after in ((SIZE, start.dims, end.dims), (ELEMENT, start.contents, end.contents)):
            for i, (a, b) in enumerate(zip(before or (), after or (), strict=False)):
                if (path, what, i) not in self.varying and self.context.store.decide(a == b) is not True:
                    self.varying.add((path, what, i))
        for i, (first, last) in enumerate(zip(start.parts, end.parts, strict=False)):
            self._compare((*path, i), first, last)


def _as_held(total: Expr, declared: Type) -> Expr | None:
    """What an integer holds after the iterations have added up to `total`. None if it may well have wrapped around."""
    if total.value is not None:
        return lift(held_as(total.value, declared)) if declared.width else total
    return None if may_overflow(total, declared) or any(abs(c) > _LARGEST_STEP for _, c in total.terms) else total


def slots(values: Values, prefix: Path = ()) -> Iterator[tuple[Slot, Expr]]:
    for index, value in enumerate(values):
        path = (*prefix, index)
        for what, row in ((SIZE, value.dims), (ELEMENT, None if value.denominators else value.contents)):
            yield from (((path, what, i), leaf) for i, leaf in enumerate(row or ()))
        yield from slots(value.parts, path)
