"""ONNX's attributes and small tensors as MLIR's attributes, and back."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from math import prod

from dimwise.errors import InputError
from dimwise.hosts.onnx import protos
from dimwise.hosts.onnx.elements import data_type_of, element_of
from dimwise.hosts.onnx.protos import Proto
from dimwise.hosts.onnx.weights import ModelWeights
from dimwise.ir.attributes import quote
from dimwise.ir.types import Type, shaped_type

# The most elements of a tensor that may be a shape, and of one that may be the scales of a resize.
_MOST_INTEGERS, _MOST_FLOATS = 64, 8
# By element type: its code for `struct`, and the field that holds it where there is no raw data.
_STORAGE = {
    **{"i1": ("B", "int32_data"), "i8": ("b", "int32_data"), "i16": ("h", "int32_data"), "i32": ("i", "int32_data")},
    **{"ui8": ("B", "int32_data"), "ui16": ("H", "int32_data"), "ui32": ("I", "uint64_data")},
    **{
        "i64": ("q", "int64_data"),
        "ui64": ("Q", "uint64_data"),
        "f32": ("f", "float_data"),
        "f64": ("d", "double_data"),
    },
    **{"f16": ("H", "int32_data"), "bf16": ("H", "int32_data")},
}
STORED = frozenset(_STORAGE) - {"f16", "bf16"}


def tensor_type(tensor: Proto, dims: Sequence[int]) -> Type:
    if min(dims, default=0) < 0:
        raise InputError(f"the tensor {tensor.name!r} has a negative size")
    return shaped_type(list(dims), element_of(tensor.data_type))


def dense(tensor: Proto, declared: Type, weights: ModelWeights) -> str | None:
    """None for a weight, whose elements no rule reads."""
    weights.check(tensor)
    count = prod(tensor.dims)
    if declared.element not in _STORAGE or count > (_MOST_INTEGERS if declared.width else _MOST_FLOATS):
        return None
    code, field = _STORAGE[declared.element]
    try:
        data = weights.raw_data(tensor) or struct.pack(f"<{count}{code}", *getattr(tensor, field))
        elements = struct.unpack(f"<{count}{code}", data)
    except struct.error:
        raise InputError(f"the data of the tensor {tensor.name!r} does not fit its type, {declared}") from None
    return f'dense<"0x{(bytes(map(bool, elements)) if declared.width == 1 else data).hex()}"> : {declared.text}'


def tensor_with(elements: Sequence[int | float], shape: Sequence[int], element: str) -> Proto:
    data = struct.pack(f"<{len(elements)}{_STORAGE[element][0]}", *elements)
    return protos.new("TensorProto", dims=shape, data_type=data_type_of(element), raw_data=data)


def _float(number: float) -> str:
    return f"0x{struct.pack('>f', number).hex()} : f32"


def attribute_text(attribute: Proto) -> str | None:
    """None for a tensor, a graph or a type."""
    match attribute.type:
        case protos.INT:
            return str(attribute.i)
        case protos.INTS:
            return str(list(attribute.ints))
        case protos.FLOAT:
            return _float(attribute.f)
        case protos.FLOATS:
            return f"[{', '.join(map(_float, attribute.floats))}]"
        case protos.STRING:
            return quote(attribute.s.decode(errors="surrogateescape"))
        case protos.STRINGS:
            return f"[{', '.join(quote(text.decode(errors='surrogateescape')) for text in attribute.strings)}]"
    return None
