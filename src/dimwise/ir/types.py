"""MLIR types, decoded as far as shapes need. Equal texts give one object, so types compare by identity."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

from dimwise.errors import InputError
from dimwise.ir.syntax import excerpt, group_end, split_commas

MAX_RANK = 256

_SHAPED = re.compile(r"(tensor|memref|vector)<(\*x|(?:(?:\d{1,19}|\?)x)*)([^\[\d].*)>", re.DOTALL)
_INTEGER = re.compile(r"([su]?)i(\d{1,8})")
_WITH_PARTS = ("tuple<", "!stablehlo.future<")
_LOOKS_SHAPED = re.compile(r"vector<|![\w.]*(?:tensor|vector|memref|buffer|array|matrix)|!.*(?:[\d?*]x|\[\?)", re.I)
_UNDERSTOOD = ("!stablehlo.", "!mhlo.", "!stencil.")
_interned: WeakValueDictionary[str, Type] = WeakValueDictionary()


class Type:
    """A type. Anything that is not a tensor, memref, fixed vector or tuple is a "scalar" with shape `()`.

    Attributes:
        kind: "tensor", "memref", "vector", "tuple" or "scalar".
        shape: the sizes, with None for `?`; None itself for an unknown rank.
        element: the element type's text; for a scalar, its own text.
        encoding: what follows the element type: a tensor's encoding, a memref's layout and space.
        parts: a tuple's member types, or those that a future will give.
        width: the bits of an integer or `index` element, else 0.
        dynamic: whether a `?` or an unknown rank occurs anywhere in it.
    """

    __slots__ = ("__weakref__", "dynamic", "element", "encoding", "kind", "parts", "shape", "text", "width")

    def __init__(self, text: str) -> None:
        self.text = text
        self.kind = "scalar"
        self.shape: tuple[int | None, ...] | None = ()
        self.element = text
        self.encoding = ""
        self.parts: tuple[Type, ...] = ()
        if shaped := _SHAPED.fullmatch(text):
            self.kind, sizes, rest = shaped.groups()
            self.shape = None if sizes == "*x" else tuple(None if s == "?" else int(s) for s in sizes.split("x")[:-1])
            self.element, *tail = split_commas(rest) or [""]
            self.encoding = ", ".join(tail)
            if len(self.shape or ()) > MAX_RANK:
                raise InputError(f"a type has rank {len(self.shape or ())}; the limit is {MAX_RANK}")
        elif text.startswith("tuple<") and text.endswith(">"):
            self.kind = "tuple"
        if text.startswith(_WITH_PARTS) and text.endswith(">"):
            self.parts = tuple(parse_type(part) for part in split_commas(text.partition("<")[2][:-1]))
        integer = _INTEGER.fullmatch(self.element)
        self.width: int = int(integer[2]) if integer else 64 if self.element == "index" else 0
        self.dynamic: bool = self.shape is None or None in self.shape or any(p.dynamic for p in self.parts)

    @property
    def shaped(self) -> bool:
        return self.kind not in ("scalar", "tuple")

    @property
    def hides_shape(self) -> bool:
        """Whether it seems to have a shape that is not read, as `!torch.vtensor` and a scalable vector do."""
        return self.kind == "scalar" and bool(_LOOKS_SHAPED.match(self.text)) and not self.text.startswith(_UNDERSTOOD)

    @property
    def unsigned(self) -> bool:
        """Whether values are held as non-negative numbers: `uiN`, and `i1` as 0 or 1."""
        return self.element.startswith("ui") or self.width == 1

    def with_shape(self, shape: Sequence[int | None] | None, encoding: str | None = None) -> Type:
        """The same container and element with other sizes, and another encoding if one is given."""
        return shaped_type(shape, self.element, self.encoding if encoding is None else encoding, self.kind)

    def with_parts(self, parts: Sequence[Type]) -> Type:
        """The same kind of tuple or future, with other members."""
        return parse_type(f"{self.text.partition('<')[0]}<{', '.join(part.text for part in parts)}>")

    def __repr__(self) -> str:
        return self.text


def parse_type(text: str) -> Type:
    """The type that MLIR prints as `text`."""
    found = _interned.get(text)
    if found is None:
        found = _interned[text] = Type(text)
    return found


def shaped_type(shape: Sequence[int | None] | None, element: str, encoding: str = "", kind: str = "tensor") -> Type:
    if (largest := max(filter(None, shape or ()), default=0)) >> 63 > 0:
        raise InputError(f"a size would be {largest}, which does not fit in MLIR's 64 bits")
    sizes = "*x" if shape is None else "".join("?x" if size is None else f"{size}x" for size in shape)
    return parse_type(f"{kind}<{sizes}{element}{', ' if encoding else ''}{encoding}>")


def tuple_type(parts: Sequence[Type]) -> Type:
    return parse_type(f"tuple<{', '.join(part.text for part in parts)}>")


@dataclass(frozen=True, slots=True)
class FunctionType:
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    @property
    def text(self) -> str:
        results = ", ".join([result.text for result in self.results])
        if len(self.results) != 1 or results.startswith("("):
            results = f"({results})"
        return f"({', '.join([argument.text for argument in self.inputs])}) -> {results}"


def parse_function_type(text: str) -> FunctionType:
    """The type that MLIR prints as `(a, b) -> c`."""
    end = group_end(text, 0) if text.startswith("(") else -1
    arrow, results = text[end : end + 4], text[end + 4 :]
    if end < 0 or arrow != " -> " or not results:
        raise InputError(f"expected a function type, found `{excerpt(text)}`")
    if results.startswith("("):
        results = results[1:-1]
    return FunctionType(
        tuple(map(parse_type, split_commas(text[1 : end - 1]))), tuple(map(parse_type, split_commas(results)))
    )
