"""Going over the values of a finished analysis."""

from __future__ import annotations

from collections.abc import Iterator, Set

from dimwise.algebra import lift
from dimwise.ir.graph import Operation, reachable
from dimwise.ir.types import Type
from dimwise.results.records import Frame
from dimwise.rules.registry import target_of
from dimwise.rules.values import AbstractValue, known


def frames(root: Frame, deeper: bool = False) -> Iterator[Frame]:
    """The frame and all that it calls, each once, in the order of the calls.

    `deeper` adds those of indirect calls and of the rest of a recursion, so that each value of a run is in one.
    """
    pending, seen = [root], {root}
    while pending:
        frame = pending.pop()
        yield frame
        callees = frame.callees | frame.deeper if deeper else frame.callees
        ordered = [callees[op] for op in sorted(callees, key=frame.function.positions.__getitem__)] if callees else []
        fresh = [callee for callee in dict.fromkeys(ordered) if callee not in seen]
        seen.update(fresh)
        pending += reversed(fresh)


def is_plain_call(frame: Frame, op: Operation) -> bool:
    """Whether the op hands its operands to a function that was followed, and gives that function's results."""
    callee = frame.callees.get(op)
    if callee is None or target_of(op.key):
        return False
    return (len(op.operands), len(op.results)) == (len(callee.function.type.inputs), len(callee.results))


def side_by_side(first: Frame, second: Frame) -> Set[tuple[Frame, Frame]]:
    """The frames that two analyses of one function made for the same calls."""

    def callees(ours: Frame, theirs: Frame) -> list[tuple[Frame, Frame]]:
        return [(frame, theirs.callees[op]) for op, frame in ours.callees.items() if op in theirs.callees]

    return reachable([(first, second)], lambda pair: callees(*pair))


def distinct(root: Frame) -> set[AbstractValue]:
    """What is known of the values of the frame and of all that it calls."""
    called = reachable([root], lambda frame: frame.callees.values())
    return {value for frame in called for value in set(frame.values.values())}


def value_of(frame: Frame, name: str, declared: Type) -> AbstractValue | None:
    """None for a dynamic value in a region that never runs."""
    found = frame.values.get(name)
    if found is None and not declared.dynamic:
        found = known([lift(size or 0) for size in declared.shape or ()])
    return found


def results(frame: Frame) -> Iterator[tuple[Operation, str, Type, AbstractValue]]:
    """Each result of each op in the function, in the order of the text."""
    for op in frame.function.op.walk():
        for name, declared in zip(op.results, op.key.result_types, strict=True):
            if (value := value_of(frame, name, declared)) is not None:
                yield op, name, declared, value
