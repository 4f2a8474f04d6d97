"""Shapes as people type them."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from numbers import Number
from typing import Any, Protocol, SupportsIndex

from dimwise.errors import InputError
from dimwise.ir.types import MAX_RANK, parse_type


class HasShape(Protocol):
    """An array of any framework, or a `jax.ShapeDtypeStruct`."""

    @property
    def shape(self) -> Any: ...


ShapeLike = str | Sequence[int | str | None] | HasShape
MAX_SIZE = (1 << 63) - 1

_MOST_BRACKETS = 4  # pairs around a whole shape
_OPEN = ("_", "?", "None")
_CROSSED = re.compile(r"(?:\d+|[?_])(?:\s*[xX\u00d7]\s*(?:\d+|[?_]))+")


def read_shape(shape: ShapeLike) -> tuple[list[int | str | None], str | None]:
    """The sizes, each a number, a formula's text or None for "as it is", and the element type if one is named."""
    element = None
    sizes: Sequence[object]
    if isinstance(shape, str):
        text = shape.strip()
        if text.startswith(("tensor<", "memref<", "vector<")):
            declared = parse_type("".join(text.split()))
            if not declared.shaped or declared.shape is None:
                raise InputError(f"{text[:80]!r} is not a type with a rank, such as tensor<8x128xf32>")
            sizes, element = declared.shape, declared.element
        else:
            sizes = re.split(r"[xX\u00d7]", text) if _CROSSED.fullmatch(text) else split_list(text)
    elif isinstance(shape, Sequence) and not isinstance(shape, bytes):
        sizes = shape
    elif hasattr(shape, "shape"):
        # A symbolic size of JAX or PyTorch prints as its formula.
        sizes = [size if size is None or isinstance(size, int) else str(size) for size in shape.shape]
    else:
        raise InputError(f"a shape is a text, a sequence of sizes or an array, not {type(shape).__name__}")
    if len(sizes) > MAX_RANK:
        raise InputError(f"a shape has rank {len(sizes)}; the limit is {MAX_RANK}")
    return [_size(size) for size in sizes], element


def is_shape(value: object) -> bool:
    """As opposed to a pytree of shapes. What is neither counts as a shape, for `read_shape` to refuse."""
    if isinstance(value, str | bytes | int | float | None) or hasattr(value, "shape"):
        return True
    return isinstance(value, Sequence) and all(map(_is_size, value))


def _is_size(item: object) -> bool:
    if isinstance(item, str):
        return len(split_list(item)) <= 1
    # A NumPy integer has a shape too, but unlike an array of rank 0 it is a number.
    return item is None or isinstance(item, Number)


def members_of(shape: object) -> Sequence[Any] | None:
    """The shapes in that of a tuple, as in `(5), ((3, 2), _)`. None stands for one that is left as it is."""
    if not isinstance(shape, str):
        return shape if isinstance(shape, Sequence) else None
    text = shape.strip()
    if text.startswith("tuple<"):
        return [part.text if part.shaped or part.parts else None for part in parse_type(text).parts]
    return [None if piece.strip() in _OPEN else piece for piece in split_list(text)]


def split_list(text: str) -> list[str]:
    """At the commas outside brackets, without the brackets around the whole."""
    for _ in range(_MOST_BRACKETS):
        if text.endswith((")", "]")) and len(text) > 1 and _encloses(text):
            text = text[1:-1].strip()
    pieces, depth, start = [], 0, 0
    for position, mark in enumerate(text):
        depth += (mark in "([") - (mark in ")]")
        if mark == "," and depth == 0:
            pieces.append(text[start:position])
            start = position + 1
    return [*pieces, text[start:]] if text[start:].strip() else pieces


def _encloses(text: str) -> bool:
    """Whether the first bracket is closed by the last, unlike in `(a + 1)*(b + 1)`."""
    depth = 0
    for mark in text[:-1]:
        depth += (mark in "([") - (mark in ")]")
        if depth == 0:
            return False
    return depth == 1


def _size(size: object) -> int | str | None:
    if isinstance(size, str):
        size = size.strip()
        if size in _OPEN:
            return None
        if not size:
            raise InputError("a size is missing between two commas")
        if not re.fullmatch(r"-?[0-9]{1,30}", size):
            return size
        size = int(size)
    return None if size is None else read_integer(size, "a size", least=0)


def read_integer(value: object, what: str, least: int = -MAX_SIZE - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise InputError(f"{what} must be an integer, not {str(value)[:40]!r}")
    number = operator.index(value)
    if number < least:
        raise InputError(f"{what} cannot be {number}" + ("; write _ to leave it open" if number == -1 else ""))
    if number > MAX_SIZE:
        raise InputError(f"{what} must fit in 64 bits")
    return number
