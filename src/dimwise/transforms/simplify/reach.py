"""Which functions may be edited: those whose every call was analysed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import Module, Operation, reachable
from dimwise.ir.references import named_by, outsiders, references, refers
from dimwise.results import walk
from dimwise.results.records import Frame
from dimwise.transforms.simplify.observer import Observer


class View(NamedTuple):
    """A function as one analysis saw it for one set of arguments."""

    observer: Observer
    frame: Frame


class Reference(NamedTuple):
    """`user` is None for an op that is in no function."""

    user: Function | None
    op: Operation
    target: Function


def all_references(module: Module, table: SymbolTable) -> Iterator[Reference]:
    for function in table.functions.values():
        for op in function.op.walk():
            if refers(op.key):
                targets = (table.resolve(function, reference) for reference in references(op.key))
                yield from (Reference(function, op, target) for target in targets if target is not None)
    for op, _, _ in outsiders(module, table):
        yield from (Reference(None, op, function) for function in named_by(op, table))


def reached_from(roots: Sequence[Function], found: Sequence[Reference]) -> Set[Function]:
    targets: dict[Function | None, set[Function]] = {}
    for user, _, target in found:
        targets.setdefault(user, set()).add(target)
    return reachable(roots, lambda function: targets.get(function, ()))


def editable(observers: Sequence[Observer], found: Sequence[Reference]) -> dict[Function, list[View]]:
    """An edit to one of these is right if it is right in each of its views."""
    views: dict[Function, list[View]] = {}
    for observer in observers:
        for frame in walk.frames(observer.solution.frame):
            if not frame.function.public:
                views.setdefault(frame.function, []).append(View(observer, frame))
    # An entry's own analysis covers all its callers: one that has assumptions is called by nothing.
    entries = {observer.solution.frame.function: [View(observer, observer.solution.frame)] for observer in observers}
    views |= entries

    def is_analysed(user: Function | None, op: Operation, target: Function) -> bool:
        if user is None or user not in views:
            return False
        return all(op in frame.callees and frame.callees[op].function is target for _, frame in views[user])

    while exposed := {r.target for r in found if r.target in views and r.target not in entries and not is_analysed(*r)}:
        views = {function: seen for function, seen in views.items() if function not in exposed}
    return views
