"""Where a value comes from, through calls and regions."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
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
        jumps = [end for other in op.blocks for end in other.ops[-1:] if block.label in end.successors]
        return [found for user in jumps or [op] for found in operands(frame, user)]
    if is_plain_call(frame, op):
        callee = frame.callees[op]
        return [found for passed in _exits(callee, callee.function.op) for found in passed[position : position + 1]]
    return [found for passed in (*_exits(frame, op), operands(frame, op)) for found in passed]


def _exits(frame: Frame, owner: Operation) -> Iterator[list[ValueRef]]:
    """What each way out of the op's regions yields."""
    return (operands(frame, end) for block in owner.blocks for end in block.ops[-1:] if not end.successors)


def sizes_in(value: AbstractValue | None) -> list[Expr]:
    """Its sizes, its members', and its elements where those are integers."""
    return [] if value is None or value.denominators is not None else list(value.leaves())


def open_sizes(value: ValueRef, known: AbstractValue) -> list[Expr]:
    """The sizes that its type leaves open, and its elements unless it is a constant."""
    op, _, _, declared = value.definition
    sizes = [size for axis, size in enumerate(known.dims or ()) if not declared.shape or declared.shape[axis] is None]
    sizes += [size for part in known.parts for size in sizes_in(part)]
    is_computed = op.operands or op.regions
    return [*sizes, *(known.contents or ())] if is_computed and known.denominators is None else sizes


def first_holder(value: ValueRef, size: Expr, known: Callable[[ValueRef], AbstractValue | None]) -> ValueRef:
    """Follows a size of the value back to an argument that has it, or else to the nearest op that makes it."""
    pending, seen, makers = deque([value]), {value}, []
    while pending and len(seen) < _MAX_FOLLOWED:
        current = pending.popleft()
        if current.is_parameter and current.frame.caller is None:
            return current
        earlier = {source: found for source in sources(current) if (found := known(source)) is not None}
        # An exporter's own arithmetic on sizes says less than the tensors that it follows.
        holders = [source for source, found in earlier.items() if size in set(found.sizes())]
        holders = holders or [source for source, found in earlier.items() if size in set(sizes_in(found))]
        if size.value is not None:
            # Many sizes are 4 by chance. One is handed on where it is a `?`, or with the whole shape.
            holders = [h for h in holders if size in set(open_sizes(h, earlier[h])) or earlier[h] is known(current)]
        if not holders:
            makers.append(current)
            if size.symbols and not isinstance(size.atom, Symbol):
                break
        pending += [holder for holder in holders if holder not in seen]
        seen.update(holders)
    return makers[0] if makers else value
