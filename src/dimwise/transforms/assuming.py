"""Writes the range and the multiple of each dynamic size into a function, for a compiler to use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import gcd
from typing import NamedTuple

from dimwise.algebra import Expr, Symbol
from dimwise.ir.dialects import Hook
from dimwise.ir.functions import Function
from dimwise.ir.graph import Operation
from dimwise.ir.structure import substituted
from dimwise.ir.types import Type
from dimwise.results.solution import Solution
from dimwise.transforms.building import Builder, OpBuilder, Slot, native_dialect

_ANY_INDEX = (1 << 63) - 1  # As a limit, it says nothing.


class SizeRange(NamedTuple):
    low: int = 0
    high: int | None = None
    multiple: int = 1


# By the dialect that has ops for this. Gives the same value with the ranges of its `?`, or None for a type it cannot.
# An integer's own range is under 0.
assumers = Hook[Callable[[Builder, Slot, Mapping[int, SizeRange]], Slot | None]]("refine")
# By the same dialect: the tensors whose `?` an op spells out, each with the integers that give them.
stated_sizes = Hook[Callable[[Operation], Iterable[tuple[str, Sequence[str]]]]]("refine")


def with_assumptions(early: Solution, full: Solution, dialect: str) -> tuple[Operation, int]:
    """The function with its assumptions, and how many sizes got one. `early` rests on nothing that the program says.

    A compiler would drop a check on the word of an assumption that came from that check. So what the program itself
    implies is assumed only after its last check.
    """
    function, assume = full.frame.function, assumers.find(dialect)
    assert assume is not None
    # A function that has been through this before has more ops now, so its new names differ.
    native = native_dialect(op_key.name for op_key in full.problem.table.op_keys)
    entry, builder = function.body[0], OpBuilder(native, f"%assumed.{len(function.positions)}.")
    sources: dict[str, Type] = {}
    renamed: dict[str, str] = {}
    written: dict[str, dict[int, SizeRange]] = {}
    targets = _targets(function, full, dialect)
    values: Iterable[tuple[str, Type]] = zip(entry.arguments, entry.types, strict=True)
    for position, op in enumerate(entry.ops):
        defined = {name: declared for name, declared in values if name in targets}
        values = zip(op.results, op.key.result_types, strict=True)
        sources |= defined
        solution = early if position < early.checked_until else full
        for name in sources if position == early.checked_until else defined:
            ranges = _ranges(solution, name, sources[name])
            if ranges != written.get(name) and set(ranges.values()) - {SizeRange()}:
                value = builder.use(renamed.get(name, name), sources[name])
                if (assumed := assume(builder, value, ranges)) is not None:
                    renamed[name], written[name] = builder.name_of(assumed), ranges
        builder.ops.append(_renaming(op, renamed))
    later = [replace(block, ops=[_renaming(op, renamed) for op in block.ops]) for block in function.body[1:]]
    body, old = [replace(entry, ops=builder.ops), *later], function.op
    count = sum(known != SizeRange() for ranges in written.values() for known in ranges.values())
    return Operation(old.key, old.operands, old.results, old.location, [body, *old.regions[1:]]), count


def _targets(function: Function, full: Solution, dialect: str) -> set[str]:
    """The sources, or the integers that give their sizes where the program spells those out: a compiler that has come
    so far reads only them, and can no longer ask a tensor for its sizes."""
    read, stated = stated_sizes.find(dialect), dict[str, Sequence[str]]()
    for tensor, sizes in (pair for op in function.positions if read for pair in read(op)):
        if not any(tensor in function.makers[size].operands for size in sizes if size in function.makers):
            stated.setdefault(tensor, sizes)
    return {name for source in _sources(function, full) for name in stated.get(source, [source])}


def _sources(function: Function, full: Solution) -> Iterator[str]:
    """The tensors of the first block whose sizes a compiler cannot trace any further: arguments, what is unwrapped
    from one, and whatever first has a size that data decides."""
    entry, seen = function.body[0], set[Symbol]()
    handles = {name for name, declared in zip(entry.arguments, entry.types, strict=True) if declared.shape is None}
    defined, is_input = zip(entry.arguments, entry.types, strict=True), True
    for op in entry.ops:
        for name, declared in defined:
            if declared.kind == "tensor" and None in (declared.shape or ()) and name in full.frame.values:
                symbols = {s for size in full.normal(full.frame.values[name]).dims or () for s in size.symbols}
                if is_input or not symbols <= seen:
                    yield name
                seen |= symbols
        defined, is_input = zip(op.results, op.key.result_types, strict=True), not handles.isdisjoint(op.operands)


def _ranges(solution: Solution, name: str, declared: Type) -> dict[int, SizeRange]:
    value = solution.normal(solution.frame.values[name])
    if declared.kind == "tensor":
        pairs = enumerate(zip(value.dims or (), declared.shape or (), strict=False))
        return {axis: _range(solution, size) for axis, (size, written) in pairs if written is None}
    # Until the op that takes it as a size, an integer may be negative, and a check may be there to say so.
    if not value.contents or not solution.store.proves(value.contents[0] >= 0):
        return {}
    return {0: _range(solution, value.contents[0])}


def _range(solution: Solution, size: Expr) -> SizeRange:
    low, high = solution.store.bounds(size)
    multiple = gcd(size.offset, *(times for _, times in size.terms)) or 1
    return SizeRange(max(low or 0, 0), None if high is None or high >= _ANY_INDEX else high, multiple)


def _renaming(op: Operation, renamed: Mapping[str, str]) -> Operation:
    return substituted(op, lambda name: renamed.get(name, name))
