"""Operands and results as callers describe them: type texts, shape tuples and components."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from math import prod

from dimwise.algebra import Cond, Expr, Symbol, SymbolKind, lift
from dimwise.algebra.parsing import parse_formula
from dimwise.api.shapes import read_integer, read_shape
from dimwise.api.single_op.call import OPEN, Declared
from dimwise.errors import InputError
from dimwise.ir.syntax import MAX_ATTRIBUTE_DEPTH, excerpt, open_brackets
from dimwise.ir.types import TOKEN, Type, parse_type, shaped_type, tuple_type
from dimwise.rules.values import AbstractValue, UnknownRank, known, value_range

Size = int | str | None

_ELEMENT = re.compile(r"[su]?i\d+|[bt]?f\d+\w*|index|none|!.+|(?:complex|vector|memref|tuple)<.+>", re.DOTALL)
_MAX_RESULTS = 1 << 16


@dataclass(frozen=True)
class Components:
    """What is known of a value. None always means "not known".

    Attributes:
        shape: each size is an integer, a formula over the names in the call, or None.
        element: the element type; for a scalar or a token, its type.
        encoding: "" where it is known that there is none.
        contents: the elements of a small integer value, in row-major order.
        parts: the members of a tuple.
        requires: what the op needs of the names in the call. The rest holds where these do.
    """

    shape: tuple[Size, ...] | None = None
    element: str | None = None
    encoding: str | None = None
    contents: tuple[Size, ...] | None = None
    parts: tuple[Components, ...] = ()
    requires: tuple[str, ...] = field(default=(), compare=False)


Described = str | Sequence[Size] | Components | None


class Reader:
    """Gives symbols to what one call describes. `given` collects what holds of them."""

    def __init__(self) -> None:
        self.names: dict[str, Symbol] = {}
        self.given: list[tuple[Cond, str]] = []
        self._unnamed = 0

    def operand(self, described: object, label: str, contents: object = None) -> tuple[Type, AbstractValue]:
        try:
            declared, value = self._value(described, label)
            if contents is None and isinstance(described, Components):
                contents = described.contents
            return declared, value if contents is None else self._with_contents(declared, value, contents)
        except InputError as error:
            raise InputError(f"{label}: {error}") from None

    def results(self, results: object) -> list[Declared] | None:
        if results is None:
            return None
        if isinstance(results, int):
            if read_integer(results, "the number of results", least=0) > _MAX_RESULTS:
                raise InputError(f"an op has at most {_MAX_RESULTS} results")
            return [Declared()] * results
        found = []
        for index, described in enumerate(listed(results, "results")):
            declared, value = self.operand(described, f"result {index}")
            sizes = value.dims or ()
            named = [size if all(s.kind == SymbolKind.NAMED for s in size.symbols) else None for size in sizes]
            found.append(Declared(declared, named))
        return found

    def _value(self, described: object, label: str) -> tuple[Type, AbstractValue]:
        if described is None or isinstance(described, list | tuple):
            described = Components(None if described is None else tuple(described))
        if isinstance(described, Components):
            return self._from_components(described, label)
        if not isinstance(described, str) and not is_host_type(described):
            kind = type(described).__name__
            raise InputError(f"expected a type such as 'tensor<?x4xf32>' or a shape such as ('n', 4), not {kind}")
        declared = read_type(str(described))
        return declared, self._of_type(declared, label)

    def _from_components(self, given: Components, label: str) -> tuple[Type, AbstractValue]:
        if given.parts:
            parts = [self.operand(part, f"member {index}") for index, part in enumerate(listed(given.parts, "parts"))]
            return tuple_type([declared for declared, _ in parts]), known(parts=[value for _, value in parts])
        element = OPEN if given.element is None else read_type(str(given.element)).text
        if given.shape is None:
            declared = shaped_type(None, element)
            return declared, self._of_type(declared, label)
        dims = [self._size(size, f"{label}, dimension {axis}") for axis, size in enumerate(read_shape(given.shape)[0])]
        if not dims and (element == "index" or parse_type(element).model is TOKEN):
            return parse_type(element), known()
        return shaped_type([size.value for size in dims], element, given.encoding or ""), known(dims)

    def _of_type(self, declared: Type, label: str) -> AbstractValue:
        if declared.shape is None:

            @cache
            def dims(rank: int) -> tuple[Expr, ...]:
                return tuple(self._size(None, f"{label}, dimension {axis}") for axis in range(rank))

            return known(None, unranked=UnknownRank(dims))
        sizes = [self._size(size, f"{label}, dimension {axis}") for axis, size in enumerate(declared.shape)]
        return known(sizes, parts=[self._of_type(part, label) for part in declared.parts])

    def _size(self, size: Size, label: str) -> Expr:
        if size is None:
            return self._new(f"({label})", SymbolKind.DIMENSION, 0, float("inf"))
        formula = self._formula(size)
        read_integer(formula.value or 0, "a size", least=0)
        self.given.append((formula >= 0, f"{label} cannot be negative"))
        return formula

    def _formula(self, size: int | str) -> Expr:
        def symbol(name: str) -> Expr:
            return self.names.setdefault(name, Symbol(name, SymbolKind.NAMED, (len(self.names),))).expr

        return parse_formula(size, symbol) if isinstance(size, str) else lift(read_integer(size, "an element"))

    def _new(self, name: str, kind: SymbolKind, low: float, high: float) -> Expr:
        self._unnamed += 1
        return Symbol(name, kind, (-1, self._unnamed), low, high).expr

    def _with_contents(self, declared: Type, value: AbstractValue, contents: object) -> AbstractValue:
        if not declared.width and declared.element != OPEN:
            raise InputError(f"only integers have contents, and this holds {declared.element}")
        low, high = value_range(declared if declared.width else parse_type("i64"))
        elements = [
            self._new("?", SymbolKind.DATA, low, high) if item in (None, "_", "?") else self._formula(item)
            for item in _flattened(contents, 0)
        ]
        for element in elements:
            if element.value is not None and not low <= element.value <= high:
                raise InputError(f"{element.value} does not fit in {declared.element}")
        if value.dims is None:
            raise InputError("a value with contents needs a rank")
        if len(value.dims) == 1 and value.dims[0].value is None:
            self.given.append((value.dims[0] == len(elements), "a vector is as long as its contents"))
            return known([lift(len(elements))], elements)
        shape = value.static_shape or ()
        if None in shape:
            raise InputError("a value with contents needs a static shape, unless it is a vector")
        if (count := prod(size or 0 for size in shape)) != len(elements):
            raise InputError(f"it has {count} elements, but its contents have {len(elements)}")
        return known(value.dims, elements)


def _flattened(contents: object, depth: int) -> Iterator[int | str]:
    contents = contents.tolist() if hasattr(contents, "tolist") else contents
    if isinstance(contents, list | tuple | range) and depth < MAX_ATTRIBUTE_DEPTH:
        for item in contents:
            yield from _flattened(item, depth + 1)
    elif contents is None or isinstance(contents, str):
        yield "_" if contents is None else contents
    else:
        yield int(contents) if isinstance(contents, bool) else read_integer(contents, "an element")


def is_host_type(value: object) -> bool:
    return any(kind.__name__ in ("Type", "TypeAttribute") for kind in type(value).__mro__)


def read_type(text: str) -> Type:
    """No host checks this text, so it is checked here as far as shapes go."""
    declared = parse_type(re.sub(r"(?<=[\d?*<x])\s+(?=[\w?*!])", "", text.strip()) if '"' not in text else text.strip())
    if open_brackets(text) or not _is_sound(declared):
        raise InputError(f"{excerpt(text)!r} is not a type such as tensor<?x4xf32>; a shape is a tuple, as in ('n', 4)")
    return declared


def _is_sound(declared: Type) -> bool:
    if declared.kind == "tuple":
        return all(map(_is_sound, declared.parts))
    return bool(_ELEMENT.fullmatch(declared.element))


def listed(items: object, what: str) -> Sequence[object]:
    if isinstance(items, str | bytes) or not hasattr(items, "__len__") or not hasattr(items, "__getitem__"):
        raise InputError(f"{what} must be a list, not {type(items).__name__}")
    if isinstance(items, dict):
        raise InputError(f"{what} must be a list, not a dict")
    return [items[index] for index in range(len(items))]
