"""Strided layouts, in which None is a stride or offset that only the running program knows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from dimwise.ir.syntax import split_commas
from dimwise.ir.types import Type

_STRIDED = re.compile(r"strided<\[(.*)\](?:, offset: (.+))?>")


class Strided(NamedTuple):
    strides: list[int | None]
    offset: int | None

    @property
    def text(self) -> str:
        strides = ", ".join("?" if stride is None else str(stride) for stride in self.strides)
        offset = "" if self.offset == 0 else f", offset: {'?' if self.offset is None else self.offset}"
        return f"strided<[{strides}]{offset}>"


def times(a: int | None, b: int | None) -> int | None:
    return 0 if 0 in (a, b) else None if a is None or b is None else a * b


def _split(declared: Type) -> tuple[str, list[str]]:
    """The text of its layout, and what follows that: its memory space."""
    parts = split_commas(declared.encoding)
    return (parts[0], parts[1:]) if parts and parts[0].startswith(("strided<", "affine_map<")) else ("", parts)


def layout_of(declared: Type) -> Strided | None:
    """None if it has no rank, or its layout is an affine map."""
    text, _ = _split(declared)
    if found := _STRIDED.fullmatch(text):
        *strides, offset = (None if n == "?" else int(n) for n in [*split_commas(found[1]), found[2] or "0"])
        return Strided(strides, offset)
    if text or declared.shape is None:
        return None
    steps: list[int | None] = [1]
    for size in reversed(declared.shape):
        steps.insert(0, times(steps[0], size or None))  # MLIR gives no static stride outside an empty dimension.
    return Strided(steps[1:], 0)


def is_identity(declared: Type) -> bool:
    return _split(declared)[0] in ("", "strided<[]>", "strided<[1]>")


def with_layout(declared: Type, shape: Sequence[int | None], layout: Strided | None) -> Type:
    """The same element and memory space. A layout of None is the identity."""
    return declared.with_shape(shape, ", ".join(([layout.text] if layout else []) + _split(declared)[1]))


def castable(source: Type, target: Type) -> bool:
    """Whether the static strides and offsets of two types of compatible shape agree."""
    ours, theirs = layout_of(source), layout_of(target)
    if ours is None or theirs is None or _split(source)[0] == _split(target)[0]:
        return True
    pairs = zip([*ours.strides, ours.offset], [*theirs.strides, theirs.offset], strict=True)
    return all(a is None or b is None or a == b for a, b in pairs)
