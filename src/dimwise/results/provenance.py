"""Where a value comes from, through calls and regions."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from dimwise.algebra import Expr, Symbol
from dimwise.ir.functions import Definition
from dimwise.ir.graph import Operation
from dimwise.results.records import Frame
from dimwise.results.walk import is_plain_call, value_of
from dimwise.rules.values import AbstractValue

_MAX_FOLLOWED = 100_000  # values, for one size


class ValueRef(NamedTuple):
    """A value in one call of its function."""

    frame: Frame
    name: str

    @property
    def definition(self) -> Definition:
        return self.frame.function.definitions[self.name]

    @property
    def known(self) -> AbstractValue | None:
        """As it was when its op was visited. None for a dynamic value in a region that never runs."""
        return value_of(self.frame, self.name, self.definition.type)

    @property
    def is_parameter(self) -> bool:
        return self.definition.block is self.frame.function.body[0]


def operands(frame: Frame, op: Operation) -> list[ValueRef]:
    """Without those that are defined outside the function."""
    return [ValueRef(frame, name) for name in op.operands if name in frame.function.definitions]


def sources(value: ValueRef) -> list[ValueRef]:
    """The values that it is directly computed from. An argument of the entry function has none."""
    frame, (op, block, position, _) = value.frame, value.definition
    if value.is_parameter:
        if frame.caller is None or frame.call is None:
            return []
        passed = operands(frame.caller, frame.call)
        return passed[position : position + 1] if is_plain_call(frame.caller, frame.call) else passed
    if block is not None:
        jumps = [end for region in op.regions for other in region for end in other.ops[-1:]]
        jumps = [end for end in jumps if block.label in end.successors]
        return [found for user in jumps or [op] for found in operands(frame, user)]
    if is_plain_call(frame, op):
        return [
            found
            for passed in _exits(frame.callees[op], frame.callees[op].function.op)
            for found in passed[position : position + 1]
        ]
    return [found for passed in (*_exits(frame, op), operands(frame, op)) for found in passed]


def _exits(frame: Frame, owner: Operation) -> Iterator[list[ValueRef]]:
    """What each way out of the op's regions yields."""
    for region in owner.regions:
        yield from (operands(frame, end) for block in region for end in block.ops[-1:] if not end.successors)


def sizes_in(value: AbstractValue | None) -> list[Expr]:
    """Its sizes, its members', and its elements where those are integers."""
    return [] if value is None or value.denominators is not None else list(value.leaves())


def first_holder(value: ValueRef, size: Expr, sizes: Callable[[ValueRef], Sequence[Expr]]) -> ValueRef:
    """Follows a size of the value back to an argument that has it, or else to the nearest op that makes it."""
    pending, seen, makers = deque([value]), {value}, []
    while pending and len(seen) < _MAX_FOLLOWED:
        current = pending.popleft()
        holders = [source for source in sources(current) if any(other is size for other in sizes(source))]
        if not holders:
            if current.is_parameter and current.frame.caller is None:
                return current
            makers.append(current)
        pending += [holder for holder in dict.fromkeys(holders) if holder not in seen]
        seen.update(holders)
        # An argument can only be found for a lone symbol; a constant may stand there by chance.
        if makers and not isinstance(size.atom, Symbol):
            break
    return makers[0] if makers else value
