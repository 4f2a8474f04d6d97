"""MLIR types, decoded as far as shapes need. Equal texts, read alike, give one object, so types compare by identity."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from dimwise.errors import InputError
from dimwise.ir.dialects import Hook, dialect_of
from dimwise.ir.syntax import MAX_ATTRIBUTE_DEPTH, excerpt, group_end, nesting, split_commas
from dimwise.runtime import Interned

MAX_RANK = 256
Shape = tuple[int | None, ...]

_TENSOR_BODY = re.compile(r"([^<]+)<(\*x|(?:(?:\d{1,19}|\?)x)*)([^\[\d].*)>", re.DOTALL)
_SCALABLE = re.compile(r"\[(\d{1,19})\](?=x)")
_NESTS = re.compile('[("]')
_INTEGER = re.compile(r"([su]?)i(\d{1,8})")
_interned: Interned[object, Type] = Interned()


class Decoded(NamedTuple):
    """What a model reads from the text of a type. `Type` says what the fields mean."""

    kind: str
    shape: Shape | None = ()
    element: str = ""
    encoding: str = ""
    parts: tuple[Type, ...] = ()
    item: Type | None = None
    mutable: bool = False  # Its elements may be changed in place, so they are not followed: its `width` is 0.


class TypeModel:
    """How one family of types is read and written. This base serves types that have no shape, such as tokens.

    `is_users` marks a model that no dialect registers. Only the types that were read with it carry it, so it
    bears on no other program.
    """

    is_users = False

    def read(self, text: str) -> Decoded | None:
        """None for a text that it does not understand, which makes the type opaque."""
        return Decoded("scalar")

    def write(self, declared: Type, shape: Sequence[int | None] | None, encoding: str) -> str:
        """The text of the same type at another shape. A type that cannot hold that shape stays as it is."""
        return declared.text

    def write_member(self, member: Type) -> str:
        return member.text


@dataclass(frozen=True)
class TensorLike(TypeModel):
    """Types whose body is written like a tensor's: `NAME<4x?xf32, ENCODING>`."""

    kind: str

    def read(self, text: str) -> Decoded | None:
        if not (found := _TENSOR_BODY.fullmatch(text)):
            return None
        _, sizes, rest = found.groups()
        shape = None if sizes == "*x" else tuple(None if s == "?" else int(s) for s in sizes.split("x")[:-1])
        element, *tail = split_commas(rest) or [""]
        return Decoded(self.kind, shape, element, ", ".join(tail))

    def write(self, declared: Type, shape: Sequence[int | None] | None, encoding: str) -> str:
        return _tensor_text(declared.text.partition("<")[0], shape, declared.element, encoding)


class _Vector(TensorLike):
    """A scalable size, as in `vector<[4]xf32>`, is read as `?`. It stays as it is written."""

    def read(self, text: str) -> Decoded | None:
        return super().read(_SCALABLE.sub("?", text))

    def write(self, declared: Type, shape: Sequence[int | None] | None, encoding: str) -> str:
        return declared.text if declared.dynamic else super().write(declared, shape, encoding)


def scalable_factors(declared: Type) -> list[int]:
    """For each `?` of a vector, the number in its brackets."""
    return list(map(int, _SCALABLE.findall(declared.text)))


@dataclass(frozen=True)
class TupleLike(TypeModel):
    """Types whose body lists other types: `NAME<tensor<?xf32>, i32>`."""

    kind: str

    def read(self, text: str) -> Decoded | None:
        members = split_commas(text.partition("<")[2][:-1])
        return Decoded(self.kind, parts=tuple(map(parse_type, members))) if text.endswith(">") else None


@dataclass(frozen=True)
class _UsersTuple(TypeModel):
    """A tuple with a member that a user's model reads. Its text alone would give an opaque member."""

    is_users = True
    parts: tuple[Type, ...]

    def read(self, text: str) -> Decoded | None:
        return Decoded("tuple", parts=self.parts)


# By the name of the type without its `!`, such as `torch.vtensor`.
type_models = Hook[TypeModel]("types")
SHAPELESS = TypeModel()
TOKEN = TypeModel()  # It has no shape either, and orders effects.
STORAGE = TypeModel()  # It has no shape either, but takes memory, of a size that is not known.
type_models("dimwise.open")(SHAPELESS)  # The element type of a result that the single-op interface has yet to infer.
_BUILTIN: dict[str, TypeModel] = {kind: TensorLike(kind) for kind in ("tensor", "memref")}
_BUILTIN["vector"] = _Vector("vector")
_BUILTIN["tuple"] = TupleLike("tuple")
_OPAQUE = Decoded("opaque", None)


class Type:
    """A type, as its model reads it. One that no model reads is "opaque": it may have any shape.

    Attributes:
        kind: "tensor", "memref", "vector", "tuple", "list", "scalar" or "opaque".
        dialect: "builtin", or the dialect that owns the type. `!torch.vtensor` is a "tensor" of the "torch" dialect.
        shape: the sizes, with None for `?`; None itself for an unknown rank; `()` for a type that has no shape.
        element: the element type's text; for a scalar, its own text or that of the builtin type that it acts as.
        encoding: what follows the element type: a tensor's encoding, a memref's layout and space.
        parts: a tuple's member types, or those that a future will give.
        item: the type of a list's items.
        width: the bits of an integer or `index` element, else 0.
        dynamic: whether a `?` or an unknown rank occurs anywhere in it.
    """

    __slots__ = (
        *("__weakref__", "dialect", "dynamic", "element", "encoding"),
        *("item", "kind", "model", "parts", "shape", "text", "width"),
    )

    def __init__(self, text: str, model: TypeModel | None = None) -> None:
        if len(text) > 2 * MAX_ATTRIBUTE_DEPTH and nesting(text) > MAX_ATTRIBUTE_DEPTH:
            raise InputError(f"a type is nested more than {MAX_ATTRIBUTE_DEPTH} deep")
        name = text.partition("<")[0]
        builtin = not name.startswith("!")
        model = model or (_BUILTIN.get(name, SHAPELESS) if builtin else type_models.find(name[1:]))
        decoded = (model and model.read(text)) or _OPAQUE
        self.text, self.dialect = text, "builtin" if builtin else dialect_of(name[1:])
        self.model: TypeModel = model if model and decoded is not _OPAQUE else SHAPELESS
        self.kind, self.shape, self.element = decoded.kind, decoded.shape, decoded.element or text
        self.encoding, self.parts, self.item = decoded.encoding, decoded.parts, decoded.item
        if len(self.shape or ()) > MAX_RANK:
            raise InputError(f"a type has rank {len(self.shape or ())}; the limit is {MAX_RANK}")
        integer = _INTEGER.fullmatch(self.element)
        bits = int(integer[2]) if integer else 64 if self.element == "index" else 0
        self.width: int = 0 if decoded.mutable else bits
        self.dynamic: bool = self.shape is None or None in self.shape or any(p.dynamic for p in self.parts)

    @property
    def shaped(self) -> bool:
        """Whether its values may have a shape. Those of an opaque type may."""
        return self.kind not in ("scalar", "tuple", "list")

    @property
    def has_element(self) -> bool:
        """False where a type may hold elements, and does not tell of what type."""
        return not self.shaped or self.element != self.text

    @property
    def leaves(self) -> list[Type]:
        """For a tuple or a list, the types in it that are neither; for any other, itself."""
        inner = self.parts or ((self.item,) if self.item else ())
        return [leaf for member in inner for leaf in member.leaves] or [self]

    @property
    def unsigned(self) -> bool:
        """Whether values are held as non-negative numbers: `uiN`, and `i1` as 0 or 1."""
        return self.element.startswith("ui") or self.width == 1

    def with_shape(self, shape: Sequence[int | None] | None, encoding: str | None = None) -> Type:
        """The same container and element with other sizes, and another encoding if one is given."""
        _check_sizes(shape)
        text = self.model.write(self, shape, self.encoding if encoding is None else encoding)
        return parse_type(text, self.model if self.model.is_users else None)

    def with_parts(self, parts: Sequence[Type]) -> Type:
        """The same kind of tuple or future, with other members."""
        if self.dialect == "builtin":
            return tuple_type(parts)
        return parse_type(f"{self.text.partition('<')[0]}<{', '.join(map(self.model.write_member, parts))}>")

    def __repr__(self) -> str:
        return self.text


def parse_type(text: str, model: TypeModel | None = None) -> Type:
    """The type that MLIR prints as `text`, read by a user's `model` or else by its dialect's."""
    key = text if model is None else (text, model)
    return _interned.get(key) or _interned.add(key, Type(text, model))


def element_count(shape: Shape | None) -> int | None:
    """None unless the shape is static."""
    return None if shape is None or None in shape else prod(size or 0 for size in shape)


def compatible(a: Shape | None, b: Shape | None) -> bool:
    """Whether one value can have both shapes."""
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(m == n or None in (m, n) for m, n in zip(a, b, strict=True))


def shaped_type(shape: Sequence[int | None] | None, element: str, encoding: str = "", kind: str = "tensor") -> Type:
    """A builtin tensor, memref or vector type."""
    _check_sizes(shape)
    return parse_type(_tensor_text(kind, shape, element, encoding))


def _check_sizes(shape: Sequence[int | None] | None) -> None:
    if (largest := max(filter(None, shape or ()), default=0)) >> 63 > 0:
        raise InputError(f"a size would be {largest}, which does not fit in MLIR's 64 bits")


def sizes_text(shape: Sequence[int | None] | None) -> str:
    return "*x" if shape is None else "".join("?x" if size is None else f"{size}x" for size in shape)


def _tensor_text(name: str, shape: Sequence[int | None] | None, element: str, encoding: str) -> str:
    return f"{name}<{sizes_text(shape)}{element}{', ' if encoding else ''}{encoding}>"


def tuple_type(parts: Sequence[Type]) -> Type:
    model = _UsersTuple(tuple(parts)) if any(part.model.is_users for part in parts) else None
    return parse_type(f"tuple<{', '.join(part.text for part in parts)}>", model)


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
    inputs, arrow, results = text.partition(") -> ")
    if _NESTS.search(inputs, 1):
        end = max(group_end(text, 0), 1)
        inputs, arrow, results = text[: end - 1], text[end - 1 : end + 4], text[end + 4 :]
    if not inputs.startswith("(") or arrow != ") -> " or not results:
        raise InputError(f"expected a function type, found `{excerpt(text)}`")
    return FunctionType(_parse_types(inputs[1:]), _parse_types(results[1:-1] if results[0] == "(" else results))


def _parse_types(text: str) -> tuple[Type, ...]:
    """A function may take thousands of tensors, of a few types."""
    texts = split_commas(text)
    return tuple(map({each: parse_type(each) for each in dict.fromkeys(texts)}.__getitem__, texts))
