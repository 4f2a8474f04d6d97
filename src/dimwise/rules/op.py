"""An op and its values, as a rule sees them."""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from math import inf
from typing import Any, cast, overload

from dimwise.algebra import Expr, Symbol, SymbolKind, lift
from dimwise.ir.attributes import Dense
from dimwise.ir.graph import OpKey, Region
from dimwise.ir.types import Type
from dimwise.rules.values import AbstractValue, Items, UnknownRank

_REQUIRED: Any = object()
_holes: dict[tuple[tuple[int, ...], int], Expr] = {}


class RankUnknown(Exception):
    """A rule needed a rank that is not known yet. What it stated so far stands, and it is run again later."""


def hole(path: tuple[int, ...], axis: int) -> Expr:
    """A stand-in for a size of a result, which never outlives one run of a rule."""
    if (path, axis) not in _holes:
        symbol = Symbol(f"result{path[0]}_{axis}", SymbolKind.DATA, (*path, axis), 0, inf, source=hole)
        _holes.setdefault((path, axis), symbol.expr)  # Another thread may have been first.
    return _holes[path, axis]


@lru_cache(maxsize=1024)
def _declared_dims(shape: tuple[int | None, ...], path: tuple[int, ...]) -> tuple[Expr, ...]:
    return tuple([hole(path, axis) if size is None else lift(size) for axis, size in enumerate(shape)])


class Value:
    """An operand or a result. Index it for a size.

    Attributes:
        type: the declared type. A result has none when its op is not built yet.
        known: what is known of an operand. Results have None.
        contents: its elements as formulas, or None. Only integers have them; for floats see `floats`.
        parts: the members of a tuple.
        items, text: for a list and a string, as in `AbstractValue`.
    """

    # An analysis makes several of these for each op that it visits, so only what differs from these defaults is set.
    dims: tuple[Expr, ...] | None = None
    unranked: UnknownRank | None = None
    contents: tuple[Expr, ...] | None = None
    fractions: tuple[tuple[Expr, ...], tuple[Expr, ...]] | None = None
    items: Items | None = None
    text: str | None = None
    element: str | None = None
    encoding: str | None = None

    def __init__(self, declared: Type | None, given: AbstractValue | None = None, path: tuple[int, ...] = ()) -> None:
        self.type, self.known, self.path = declared, given, path
        self.parts: list[Value] = []
        if declared is not None:
            self.element, self.encoding = declared.element, declared.encoding
            if given is None:
                if declared.shape is not None:
                    self.dims = _declared_dims(declared.shape, path if declared.dynamic else ())
                if declared.parts:
                    self.parts = [Value(member, None, (*path, i)) for i, member in enumerate(declared.parts)]
            elif declared.parts:
                self.parts = [Value(member, part) for member, part in zip(declared.parts, given.parts, strict=False)]
        if given is not None:
            self.dims, self.unranked, self.items, self.text = given.dims, given.unranked, given.items, given.text
            if given.denominators is None:
                self.contents = given.contents
            elif given.contents is not None:
                self.fractions = given.contents, given.denominators

    @property
    def ranked(self) -> bool:
        return self.dims is not None

    @property
    def shaped(self) -> bool:
        """False for scalars, tokens, tuples and the like. A result of no declared type counts as shaped."""
        return self.type is None or self.type.shaped

    @property
    def shape(self) -> tuple[Expr, ...]:
        if self.dims is None:
            raise RankUnknown
        return self.dims

    @property
    def rank(self) -> int:
        return len(self.shape)

    @overload
    def __getitem__(self, axis: int) -> Expr: ...
    @overload
    def __getitem__(self, axis: slice) -> tuple[Expr, ...]: ...
    def __getitem__(self, axis: int | slice) -> Expr | tuple[Expr, ...]:
        return self.shape[axis]

    def __iter__(self) -> Iterator[Expr]:
        return iter(self.shape)

    def without(self, *axes: int) -> tuple[Expr, ...]:
        """The other sizes. Equating them with a shape gives a result of unknown rank its rank."""
        if self.dims is None and self.known is None:
            return cast(tuple[Expr, ...], Remainder(self, axes))
        rank = len(self.shape)
        return tuple([size for axis, size in enumerate(self.shape) if axis not in axes and axis - rank not in axes])

    def at(self, axes: Sequence[int]) -> tuple[Expr, ...]:
        return tuple([self.shape[axis] for axis in axes])


class Remainder:
    """`value.without(*axes)` while the value's rank is unknown. Only `Facts.equal` can use it before that changes."""

    def __init__(self, value: Value, axes: tuple[int, ...]) -> None:
        self.value, self.axes = value, axes

    def _sizes(self) -> tuple[Expr, ...]:
        if not self.value.ranked:
            raise RankUnknown
        return self.value.without(*self.axes)

    def __getitem__(self, axis: Any) -> Any:
        return self._sizes()[axis]

    def __len__(self) -> int:
        return len(self._sizes())

    def __add__(self, other: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return self._sizes() + other

    def __radd__(self, other: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return other + self._sizes()


class Op:
    """What a rule may look at. A rule's outcome is remembered, so it must depend on nothing else.

    `regions` is for rules that are given a `Flow`. Demands may also depend on the keys of their terminators.
    """

    def __init__(
        self, form: OpKey, operands: list[Value], results: list[Value], regions: Sequence[Region] = ()
    ) -> None:
        self.key, self.name = form, form.name
        self.operands, self.results, self.regions = operands, results, regions

    @property
    def form(self) -> OpKey:
        """The name under which version 0.1 gave `key` to users' rules."""
        return self.key

    @property
    def operand(self) -> Value:
        """The first operand."""
        return self.operands[0]

    @property
    def result(self) -> Value:
        """The first result."""
        return self.results[0]

    def has(self, name: str) -> bool:
        return name in self.key.texts

    def attr(self, name: str, default: Any = _REQUIRED) -> Any:
        """An attribute as a Python value."""
        if default is _REQUIRED and not self.has(name):
            raise LookupError(f"it has no attribute {name!r}")
        return self.key.get(name, default)

    def int(self, name: str, default: builtins.int = _REQUIRED) -> builtins.int:
        return int(self.attr(name, default))

    def ints(self, name: str, default: Sequence[builtins.int] = _REQUIRED) -> list[builtins.int]:
        """An array or dense attribute, flattened."""
        value = self.attr(name, default)
        return [int(element) for element in (value.elements() if isinstance(value, Dense) else value)]

    def segments(self) -> list[list[Value]]:
        """The operands in their groups, by `operandSegmentSizes`."""
        ends = list(accumulate(self.ints("operandSegmentSizes")))
        return [self.operands[start:end] for start, end in zip([0, *ends], ends, strict=False)]
