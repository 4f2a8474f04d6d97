"""The types of the torch dialect. An optional is read as a list that has at most one item."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from dimwise.ir.syntax import split_commas
from dimwise.ir.types import SHAPELESS, Decoded, Type, TypeModel, parse_type, type_models

UNKNOWN_DTYPE = "unk"

_TENSOR = re.compile(r"[^<]+(?:<(?:\*|\[((?:(?:\d{1,19}|\?),?)*)\]),(.+)>)?", re.DOTALL)


class _TorchTensor(TypeModel):
    """`!torch.vtensor<[?,3],f32>`, `!torch.vtensor<*,f32>`, or `!torch.vtensor` with neither sizes nor dtype."""

    def read(self, text: str) -> Decoded | None:
        if not (found := _TENSOR.fullmatch(text)):
            return None
        sizes, rest = found.groups()
        shape = None if sizes is None else tuple(None if s == "?" else int(s) for s in sizes.split(",") if s)
        element, *sparsity = split_commas(rest or UNKNOWN_DTYPE)
        return Decoded("tensor", shape, element, ",".join(sparsity), mutable=text.startswith("!torch.tensor"))

    def write(self, declared: Type, shape: Sequence[int | None] | None, encoding: str) -> str:
        name = declared.text.partition("<")[0]
        if shape is None and declared.element == UNKNOWN_DTYPE:
            return name
        sizes = "*" if shape is None else f"[{','.join('?' if size is None else str(size) for size in shape)}]"
        return f"{name}<{sizes},{declared.element}{',' if encoding else ''}{encoding}>"


@dataclass(frozen=True)
class _Number(TypeModel):
    """`element` is the builtin type that it acts as."""

    element: str

    def read(self, text: str) -> Decoded | None:
        return Decoded("scalar", element=self.element)


class _List(TypeModel):
    def read(self, text: str) -> Decoded | None:
        members = _members(text)
        return Decoded("list", item=members[0]) if len(members) == 1 else None


class _Tuple(TypeModel):
    def read(self, text: str) -> Decoded | None:
        return Decoded("tuple", parts=_members(text))

    def write_member(self, member: Type) -> str:
        return member.text.removeprefix("!torch.")


def _members(text: str) -> tuple[Type, ...]:
    """Inside another of its types, the dialect leaves out its own name: `!torch.list<vtensor>`."""
    members = split_commas(text.partition("<")[2][:-1])
    return tuple(parse_type(member if member.startswith("!") else f"!torch.{member}") for member in members)


def is_mutable_tensor(declared: Type) -> bool:
    return declared.text.partition("<")[0] == "!torch.tensor"


def is_optional(declared: Type) -> bool:
    return declared.text.startswith("!torch.optional<")


type_models("torch.vtensor", "torch.tensor")(_TorchTensor())
type_models("torch.int")(_Number("i64"))
type_models("torch.bool")(_Number("i1"))
type_models("torch.float")(_Number("f64"))
type_models("torch.list", "torch.optional")(_List())
type_models("torch.tuple")(_Tuple())
type_models("torch.none", "torch.number", "torch.str", "torch.Device", "torch.Generator")(SHAPELESS)
type_models("torch.qint8", "torch.quint8", "torch.qint16", "torch.qint32")(SHAPELESS)
