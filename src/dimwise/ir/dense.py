"""The numbers in `dense<...>` attributes and in scalar literals."""

from __future__ import annotations

import math
import re
import struct
from dataclasses import dataclass, field

from dimwise.ir.types import Type, element_count

MAX_ELEMENTS = 1024
# Under these names, a larger tensor is a weight. Under any other, such as `case_values`, a rule may need its integers.
WEIGHT_ATTRIBUTES = ("value", "values", "initial_value")
_MAX_SPLAT = 1 << 20

_FLOAT_FORMATS = {"f16": "<e", "f32": "<f", "f64": "<d"}
_LITERAL = re.compile(r"[^\s,\[\]]+")


@dataclass(frozen=True, slots=True)
class Dense:
    """A tensor of constants.

    Attributes:
        values: the elements in row-major order, with `i1` as 0 or 1. None where there are more than
            `MAX_ELEMENTS`, where the data is elsewhere, and for complex numbers and strings.
        splat: the one value of a tensor that is written as a single value, whatever its size.
        body: the text inside `dense<...>`.
    """

    type: Type
    values: list[int | float] | None
    splat: int | float | None = None
    body: str = field(default="", repr=False, compare=False)

    def elements(self) -> list[int | float]:
        """`values`, however many there are. Raises LookupError where they cannot be read."""
        values = self.values
        if values is None and self.body:
            values = parse_dense(self.body, self.type, max(len(self.body), _MAX_SPLAT)).values
        if values is None:
            raise LookupError(f"the elements of a {self.type} are not available")
        return values


def parse_dense(body: str, tensor: Type, limit: int = MAX_ELEMENTS) -> Dense:
    """The attribute `dense<body> : tensor`."""
    count = element_count(tensor.shape)
    if count is None or (count > limit and body.startswith("[")):
        return Dense(tensor, None, body=body)
    try:
        if body.startswith('"0x'):
            values = _unpack(bytes.fromhex(body[3:-1]), tensor, count, limit)
        else:
            values = [parse_number(literal, tensor) for literal in _LITERAL.findall(body)]
    except ValueError:
        return Dense(tensor, None, body=body)
    if len(values) == 1:
        return Dense(tensor, values * count if count <= limit else None, values[0], body)
    return Dense(tensor, values if len(values) == count <= limit else None, body=body)


def parse_number(literal: str, of: Type) -> int | float:
    """The value of one element of type `of`. Raises ValueError for what is not a real number that we can read."""
    if literal in ("true", "false"):
        return int(literal == "true")
    if of.width:
        return int(literal, 16 if "x" in literal else 10)
    if literal.startswith("0x"):
        return _from_bits(int(literal, 16), of)
    return _round(float(literal), of.element)


def _round(value: float, element: str) -> float:
    """MLIR prints just enough digits to tell a float from its neighbours; this recovers the exact value."""
    try:
        if element == "bf16":
            bits = int.from_bytes(struct.pack("<f", value), "little")
            return float(struct.unpack("<f", ((bits + 0x8000) & 0xFFFF0000).to_bytes(4, "little"))[0])
        layout = _FLOAT_FORMATS.get(element, "<d")
        return float(struct.unpack(layout, struct.pack(layout, value))[0])
    except OverflowError:
        return math.copysign(math.inf, value)


def _from_bits(bits: int, of: Type) -> int | float:
    if of.width:
        bits &= (1 << of.width) - 1
        return bits if of.unsigned or not bits >> (of.width - 1) else bits - (1 << of.width)
    layout, bits = ("<f", bits << 16) if of.element == "bf16" else (_FLOAT_FORMATS.get(of.element, ""), bits)
    if not layout or bits >> 8 * struct.calcsize(layout):
        raise ValueError(of.element)
    return float(struct.unpack(layout, bits.to_bytes(struct.calcsize(layout), "little"))[0])


def _unpack(data: bytes, tensor: Type, count: int, limit: int) -> list[int | float]:
    """The elements in MLIR's little-endian storage."""
    size = (tensor.width + 7) // 8 or {"bf16": 2, "f16": 2, "f32": 4, "f64": 8}.get(tensor.element, 0)
    if not size or len(data) > size * limit:
        raise ValueError(tensor.element)
    if tensor.width == 1 and len(data) == (count + 7) // 8 < count <= limit and data != b"\xff":
        # Older versions of MLIR pack eight booleans into a byte; newer ones give each its own.
        return [data[index // 8] >> index % 8 & 1 for index in range(count)]
    return [_from_bits(int.from_bytes(data[at : at + size], "little"), tensor) for at in range(0, len(data), size)]
