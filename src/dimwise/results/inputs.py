"""Symbols for the arguments of an entry function, and the user's assumptions about them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from dimwise.algebra import Cond, Expr, Symbol, SymbolKind, lift
from dimwise.errors import InputError
from dimwise.ir.functions import Function
from dimwise.ir.names import Names
from dimwise.ir.types import Type, element_count
from dimwise.results.records import Unknown
from dimwise.results.scalable import is_scalable, lanes
from dimwise.rules.values import AbstractValue, UnknownRank, known, names_its_elements, value_range

Path = tuple[int, ...]  # an argument's position, and then positions within tuples
INPUT_NAME = re.compile(r"\barg([0-9]{1,9})\.shape\[([0-9]{1,9})\]|\bint\(arg([0-9]{1,9})\)")


class _Place(NamedTuple):
    argument: int
    axis: int | None


class Input(_Place):
    """The source of a symbol that is a size of an argument, or with no axis, its integer value."""

    name: str | None = None  # the argument's, for messages; it takes no part in comparisons


def argument_label(position: int, name: str | None, noun: str = "argument") -> str:
    return f"{noun} {position}" + (f" ({name if len(name) <= 60 else f'...{name[-57:]}'})" if name else "")


@dataclass(frozen=True)
class Assumptions:
    """`named` holds the user's own symbols, each with its definition from the inputs."""

    ranks: dict[int, int] = field(default_factory=dict)
    facts: tuple[tuple[Cond, str], ...] = ()
    named: dict[Symbol, Expr] = field(default_factory=dict)


class Inputs:
    """Shared by all analyses of one function, so that their formulas can be compared.

    `members` holds the sizes inside tuple arguments, by path and axis. No argument's shape shows them, so they count
    as run-time data, but the user may give them.
    """

    def __init__(self, function: Function, names: Names) -> None:
        self.function, self.names = function, names
        self.members: dict[tuple[Path, int], Symbol] = {}
        self.types = function.interface.inputs
        self.symbols: dict[Input, Symbol] = {}
        self.unranked: dict[UnknownRank, int] = {}
        for argument, declared in enumerate(self.types):
            for axis, size in enumerate(declared.shape or ()):
                if size is None and not is_scalable(declared):
                    self._dimension(argument, axis, f"s{len(self.symbols)}")
        self.arguments = [self._argument(argument, declared) for argument, declared in enumerate(self.types)]

    def dims(self, argument: int, rank: int) -> tuple[Expr, ...]:
        """The sizes of an argument, which has the given rank if its type leaves that open."""
        if is_scalable(self.types[argument]):
            return lanes(self.types[argument])
        shape = self.types[argument].shape or (None,) * rank
        return tuple(
            self._dimension(argument, axis, f"s{argument}_{axis}") if size is None else lift(size)
            for axis, size in enumerate(shape)
        )

    def label(self, argument: int, *members: int) -> str:
        """For messages: `argument 2 (past)`."""
        return ", ".join([argument_label(argument, self.names.arguments[argument]), *(f"member {i}" for i in members)])

    def result_label(self, result: int, *members: int) -> str:
        name = self.names.results[result] if result < len(self.names.results) else None
        # JAX calls a single result just that.
        label = argument_label(result, None if name == "result" else name, "result")
        return ", ".join([label, *(f"member {i}" for i in members)])

    def type_at(self, path: Path) -> Type:
        declared = self.types[path[0]]
        for depth, index in enumerate(path[1:], start=1):
            if index >= len(declared.parts):
                raise InputError(f"{self.label(*path[:depth])} has no member {index}: its type is {declared}")
            declared = declared.parts[index]
        return declared

    def _source(self, argument: int, axis: int | None) -> Input:
        source = Input(argument, axis)
        source.name = self.names.arguments[argument]
        return source

    def _dimension(self, argument: int, axis: int, name: str) -> Expr:
        source = self._source(argument, axis)
        if source not in self.symbols:
            self.symbols[source] = Symbol(name, SymbolKind.DIMENSION, (argument, axis), low=0, source=source)
        return self.symbols[source].expr

    def _argument(self, argument: int, declared: Type) -> AbstractValue:
        if declared.parts:
            return self._member(declared, (argument,))
        if declared.shape is None:
            unranked = UnknownRank(partial(self.dims, argument))
            self.unranked[unranked] = argument
            return known(None, unranked=unranked)
        if declared.shape == () and declared.width > 1 and declared.kind in ("scalar", "tensor"):
            source = self._source(argument, None)
            low, high = value_range(declared)
            symbol = self.symbols[source] = Symbol(f"n{argument}", SymbolKind.SCALAR, (argument,), source=source)
            # The ends of a wide type are left out: sizes are taken to stay far from them.
            if declared.width < 32 or declared.unsigned:
                symbol.low = low
            if declared.width < 32:
                symbol.high = high
            return known((), [symbol.expr])
        contents = None
        if names_its_elements(declared, declared.shape):
            count, ends = element_count(declared.shape) or 0, value_range(declared)
            why = Unknown(f"it is data in {self.label(argument)}")
            contents = [Symbol("data", SymbolKind.DATA, (-1, argument, i), *ends, why).expr for i in range(count)]
        return known(self.dims(argument, len(declared.shape)), contents)

    def _member(self, declared: Type, path: tuple[int, ...]) -> AbstractValue:
        def size(axis: int) -> Expr:
            if (path, axis) not in self.members:
                name = f"arg{path[0]}{''.join(f'[{i}]' for i in path[1:])}.shape[{axis}]"
                why = Unknown(f"it is a size inside the tuple {self.label(path[0])}, {name}")
                self.members[path, axis] = Symbol(name, SymbolKind.DATA, (-1, *path, axis), low=0, source=why)
            return self.members[path, axis].expr

        if declared.shape is None:
            return known(None, unranked=UnknownRank(lambda rank: tuple(map(size, range(rank)))))
        dims = [size(axis) if n is None else lift(n) for axis, n in enumerate(declared.shape)]
        return known(dims, parts=[self._member(part, (*path, i)) for i, part in enumerate(declared.parts)])
