"""What is known of every element of an integer tensor, for the index checks inside `linalg.generic`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from dimwise.algebra import TRUE, Cond, Symbol, SymbolKind, TooLarge, all_of, lift, substitute
from dimwise.algebra.expr import by_key
from dimwise.dialects.linalg.simplify.copies import GENERIC, is_permutation
from dimwise.ir.attributes import Dense
from dimwise.ir.graph import Block, Operation
from dimwise.results.records import Frame, Origin
from dimwise.results.symbols import place_of
from dimwise.rules.facts import Kind
from dimwise.rules.integers import held_as
from dimwise.transforms.simplify.body import DialectSimplifier, simplifiers
from dimwise.transforms.simplify.observer import Observer, integer

_MAX_CONDITION = 200  # atoms; a chain of ops would otherwise drag all its history along
_ELEMENT = Symbol("element", SymbolKind.DATA)
_CONSTANTS = {"arith.constant", "stablehlo.constant"}
_FILLS = {"linalg.fill", "tensor.splat"}
# Each element of the result is an element of the first operand.
_MOVES = {
    *("tensor.cast", "tensor.collapse_shape", "tensor.expand_shape", "tensor.reshape", "tensor.extract_slice"),
    *("linalg.transpose", "linalg.broadcast"),
}
_SOURCES = frozenset({*_CONSTANTS, *_FILLS, *_MOVES, "tensor.extract", "linalg.yield"})


class Elements(NamedTuple):
    """For each element there are values of `hidden` that make `condition` true, with `_ELEMENT` as that element."""

    condition: Cond
    hidden: Sequence[Symbol] = ()


def _between(low: int | None, high: int | None) -> Elements:
    return Elements((TRUE if low is None else _ELEMENT.expr >= low) & (TRUE if high is None else _ELEMENT.expr <= high))


@simplifiers("linalg.yield")
class _ElementFacts(DialectSimplifier):
    """Describes tensors where they are made, and tells the store of an element where it is read."""

    def __init__(self) -> None:
        self._known: dict[tuple[Frame, str], Elements] = {}
        self._bodies: dict[Operation, tuple[Operation, int]] = {}

    def started(self, observer: Observer) -> None:
        has_checks = {GENERIC, "cf.assert"}.issubset(op_key.name for op_key in observer.problem.table.op_keys)
        self._vantage, self._is_on = observer.vantage, has_checks and observer.trusts_checks

    def follows(self, op: Operation) -> bool:
        return self._is_on and op.name == GENERIC and any(declared.width >= 32 for declared in op.key.result_types)

    def entered(self, frame: Frame, op: Operation, block: Block) -> None:
        if not self._is_on or op.name != GENERIC:
            return
        log = self._vantage.store.log
        has_guard = bool(log) and log[-1].origin.op is op and log[-1].origin.frame is frame
        self._bodies[block.ops[-1]] = op, len(log) - has_guard
        for name in op.results:
            self._known.pop((frame, name), None)
        # A destination may hold what an earlier iteration wrote, so only the inputs count.
        inputs = op.operands[: op.key.get("operandSegmentSizes")[0]]
        for operand, argument in zip(inputs, block.arguments, strict=False):
            self._read(frame, op, operand, argument)

    def visited(self, frame: Frame, op: Operation) -> None:
        if not self._is_on or op.name not in _SOURCES:
            return
        if op.name == "linalg.yield":
            if op in self._bodies:
                self._yielded(frame, op, *self._bodies[op])
        elif op.name == "tensor.extract":
            # An access that is out of bounds may have been hoisted above its guard, and must then tell nothing.
            if (frame, op.operands[0]) in self._known and self._in_bounds(frame, op):
                self._read(frame, op, op.operands[0], op.results[0])
        elif op.results and op.key.result_types[0].kind == "tensor" and op.key.result_types[0].width > 1:
            self._set(frame, op.results[0], self._made(frame, op))

    def _set(self, frame: Frame, name: str, elements: Elements | None) -> None:
        if elements is None or elements.condition is TRUE:
            self._known.pop((frame, name), None)
        else:
            self._known[frame, name] = elements

    def _made(self, frame: Frame, op: Operation) -> Elements | None:
        declared = op.key.result_types[0]
        if op.name in _CONSTANTS:
            dense = op.key.get("value")
            if not isinstance(dense, Dense):
                return None
            written = dense.values or ([] if dense.splat is None else [dense.splat])
            held = [held_as(int(number), declared) for number in written]
            return _between(min(held), max(held)) if held else None
        if op.key.operand_types[0].element != declared.element:
            return None
        if op.name in _MOVES:
            return self._known.get((frame, op.operands[0]))
        value = integer(frame.values.get(op.operands[0]))
        return None if value is None else Elements(_ELEMENT.expr == value)

    def _yielded(self, frame: Frame, last: Operation, generic: Operation, logged: int) -> None:
        """An element exists only if the body ran to its end, so all that the body learnt holds of it."""
        vantage, count = self._vantage, len(generic.results)
        place = place_of(frame, generic)
        maps = generic.key.get("indexing_maps")[-count:] if count else []
        for name, yielded, indexing in zip(generic.results, last.operands, maps, strict=False):
            value = integer(frame.values.get(yielded))
            if value is None or not is_permutation(indexing):
                continue
            facts = [_ELEMENT.expr == value, *(fact.condition for fact in vantage.store.log[logged:])]
            if sum(fact.size for fact in facts) > _MAX_CONDITION:
                self._set(frame, name, _between(*vantage.store.bounds(value)))
                continue
            condition = all_of(facts)
            own = [s for s in condition.symbols if s.kind == SymbolKind.DATA and s.place >= place]
            self._set(frame, name, Elements(condition, sorted(own, key=by_key)))

    def _in_bounds(self, frame: Frame, op: Operation) -> bool:
        sizes = frame.values[op.operands[0]].dims
        indices = [integer(frame.values.get(name)) for name in op.operands[1:]]
        return sizes is not None and all(
            index is not None and self._vantage.store.proves((index >= lift(0)) & (index < size))
            for index, size in zip(indices, sizes, strict=True)
        )

    def _read(self, frame: Frame, op: Operation, tensor: str, name: str) -> None:
        elements, value = self._known.get((frame, tensor)), integer(frame.values.get(name))
        if elements is None or value is None:
            return
        why = "it tells which element was read"
        renaming = {
            symbol: self._vantage.fresh(frame, op, ("hidden", name, i), why, symbol.low, symbol.high)
            for i, symbol in enumerate(elements.hidden)
        }
        try:
            condition = substitute(elements.condition, {**renaming, _ELEMENT: value})
        except TooLarge:
            return
        self._vantage.assume(condition, Origin(Kind.GIVEN, "of each element that it reads", op, frame))
